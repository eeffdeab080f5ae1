"""An evaluation in words and tables, the same for the terminal and the page."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from skyspeck.evaluate.bootstrap import MEASURES
from skyspeck.evaluate.evaluation import Evaluation
from skyspeck.evaluate.scores import Part, Scores

Table: TypeAlias = list[list[str]]
"""The first row is the header, and each row starts with its name."""

_PART_COLUMNS = {
    "AP": "ap",
    "AP50": "ap50",
    "P": "precision",
    "R": "recall",
    "max R": "max_recall",
}


def letters(evaluation: Evaluation) -> list[str]:
    """Short names for the entries, when there are two to tell apart."""
    return ["A", "B"] if len(evaluation.entries) > 1 else [""]


def _percent(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def heading(evaluation: Evaluation) -> str:
    scores = evaluation.scores
    counts = f"{scores.tables.images:,} images, {scores.best.objects:,} objects"
    ious = scores.protocol.ious
    span = f"{ious[0]}" if len(ious) == 1 else f"{ious[0]} to {ious[-1]}"
    return f"{evaluation.data}, {evaluation.split}: {counts}; {scores.protocol}, AP at IoU {span}"


def headline(evaluation: Evaluation) -> Table:
    header = [""]
    rows = {name: [name] for name in (*MEASURES, *evaluation.scores.extras)}
    for letter, entry in zip(letters(evaluation), evaluation.entries, strict=True):
        header += [letter or "%", "95% interval"]
        for name, each in entry.intervals.items():
            rows[name] += [f"{each.value:.2f}", f"{each.low:.1f} to {each.high:.1f}"]
        for name, value in entry.scores.extras.items():
            rows[name] += [_percent(value, 2), ""]
    if difference := evaluation.difference:
        header += ["A - B", "95% interval"]
        for name, each in difference.items():
            rows[name] += [f"{each.value:+.2f}", f"{each.low:+.2f} to {each.high:+.2f}"]
    return [header, *(row + [""] * (len(header) - len(row)) for row in rows.values())]


def verdict(evaluation: Evaluation) -> str:
    """Whether the difference in AP is more than noise."""
    if not (difference := evaluation.difference):
        return ""
    if evaluation.clips.max() < 4:
        return "There are too few images to tell a difference from noise."
    gain = difference["AP"]
    if not gain.excludes_zero:
        return "The difference in AP is within the noise of this data."
    return f"{'A' if gain.low > 0 else 'B'} has the higher AP, by more than this data's noise."


def thresholds(evaluation: Evaluation) -> Table:
    iou = evaluation.scores.protocol.main_iou
    table = [[f"At IoU {iou}", "conf", "P", "R", "F1", "false alarms an image"]]
    for letter, entry in zip(letters(evaluation), evaluation.entries, strict=True):
        points = {"best F1": entry.scores.best, "model's default": entry.at_own_threshold}
        for name, point in points.items():
            if point:
                rates = map(_percent, (point.precision, point.recall, point.f1))
                alarms = f"{point.false_alarms_per_image:.3f}"
                table.append([f"{letter} {name}".strip(), f"{point.threshold:.3f}", *rates, alarms])
    return table


def by_class(evaluation: Evaluation) -> Table:
    return _breakdown("Class", evaluation, lambda scores: scores.classes)


def by_size(evaluation: Evaluation) -> Table:
    return _breakdown("Size", evaluation, lambda scores: scores.sizes)


def _breakdown(
    title: str, evaluation: Evaluation, parts_of: Callable[[Scores], Sequence[Part]]
) -> Table:
    columns = [f"{name} {each}".strip() for name in _PART_COLUMNS for each in letters(evaluation)]
    table = [[title, "objects", *columns]]
    for parts in zip(*(parts_of(entry.scores) for entry in evaluation.entries), strict=True):
        values = (getattr(part, field) for field in _PART_COLUMNS.values() for part in parts)
        table.append([parts[0].name, f"{parts[0].objects:,}", *map(_percent, values)])
    return table


def aligned(table: Table) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for name, *cells in table:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()


def as_text(evaluation: Evaluation) -> str:
    names = [
        f"{letter and letter + ': '}{entry.name} ({entry.origin})"
        for letter, entry in zip(letters(evaluation), evaluation.entries, strict=True)
    ]
    blocks = [
        [heading(evaluation), *names],
        [*aligned(headline(evaluation)), verdict(evaluation)],
        *(list(aligned(table(evaluation))) for table in (thresholds, by_class, by_size)),
    ]
    return "\n\n".join("\n".join(filter(None, block)) for block in blocks)
