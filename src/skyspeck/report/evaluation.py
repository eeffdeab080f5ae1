"""The evaluation page: curves, breakdowns, confusion and the worst mistakes, for one or two."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.evaluate.evaluation import Entry, Evaluation
from skyspeck.evaluate.mistakes import Mistake
from skyspeck.media.palette import css_colour
from skyspeck.media.samples import read_sample
from skyspeck.report import evaluation_tables as tables
from skyspeck.report.charts import Line, line_chart
from skyspeck.report.page import Crop, embedded_crop, write_page

CROPS = 20
"""Of each kind of mistake, for each entry."""
MOST_CLASSES = 24
"""In the curves and the confusion matrix: those with the most objects and detections."""
_COLOURS = (1, 0)
_RECALLS = np.linspace(0, 1, 201)


def write_evaluation_page(path: Path, evaluation: Evaluation) -> Path:
    entries, names = evaluation.entries, evaluation.scores.tables.names
    confusions = [entry.mistakes.confusion() for entry in entries]
    busy = np.sum([counts.sum(0) + counts.sum(1) for counts in confusions], axis=0)[:-1]
    shown = sorted(np.argsort(-busy, kind="stable")[:MOST_CLASSES].tolist())
    grid = np.ix_([*shown, -1], [*shown, -1])
    sides: list[dict[str, Any]] = [
        {
            "letter": letter,
            "entry": entry,
            "colour": css_colour(colour),
            "confusion": list(zip(counts[grid].tolist(), counts.sum(1)[grid[1][0]], strict=True)),
            "misses": entry.mistakes.worst_misses(CROPS),
            "false_alarms": entry.mistakes.worst_false_alarms(CROPS),
        }
        for letter, entry, colour, counts in zip(
            tables.letters(evaluation), entries, _COLOURS, confusions, strict=False
        )
    ]
    mistakes = [mistake for side in sides for mistake in (*side["misses"], *side["false_alarms"])]
    labelled = [index for index in shown if evaluation.scores.classes[index].objects]
    return write_page(
        path,
        "evaluation.html",
        evaluation=evaluation,
        tables=tables,
        sides=sides,
        shown=[names[index] for index in shown],
        curves=[_curve(evaluation, index) for index in labelled],
        threshold_charts=[_threshold_chart(side["letter"], side["entry"]) for side in sides],
        crops=_crops(evaluation.samples, mistakes),
    )


def _curve(evaluation: Evaluation, of_class: int) -> Markup:
    lines = []
    for letter, entry, colour in zip(
        tables.letters(evaluation), evaluation.entries, _COLOURS, strict=False
    ):
        precision = entry.scores.curve(of_class, _RECALLS)
        drawn = np.count_nonzero(precision) + 1  # it ends where it first meets the axis
        lines.append(Line(letter, 100 * _RECALLS[:drawn], 100 * precision[:drawn], colour))
    return line_chart(
        lines,
        title=evaluation.scores.tables.names[of_class],
        x_label="recall, %",
        y_label="precision, %",
        x_range=(0, 100),
        y_range=(0, 100),
    )


def _threshold_chart(letter: str, entry: Entry) -> Markup:
    scores = entry.scores.tables.finds.scores
    levels = np.linspace(scores.min(initial=0), scores.max(initial=0), 61)
    points = [entry.scores.at(level) for level in levels.tolist()]
    precisions = [each.precision if each.hits + each.false_alarms else np.nan for each in points]
    lines = [
        Line("precision", levels, precisions, 2),
        Line("recall", levels, [point.recall for point in points], 3),
        Line("F1", levels, [point.f1 for point in points], 6),
    ]
    title = f"{letter and letter + ': '}by confidence threshold"
    return line_chart(lines, title=title, x_label="confidence", y_label="%", y_range=(0, 100))


def _crops(samples: Sequence[Sample], mistakes: Iterable[Mistake]) -> dict[Mistake, Crop]:
    """Each image is read once, and frames in order. One that cannot be read has no crops."""
    by_image = defaultdict(list)
    for mistake in mistakes:
        by_image[mistake.image].append(mistake)

    def cut(image: int) -> dict[Mistake, Crop] | SkyspeckError:
        try:
            pixels = read_sample(samples[image])
        except SkyspeckError as error:
            return error
        return {each: embedded_crop(pixels, np.array(each.box), 128) for each in by_image[image]}

    crops: dict[Mistake, Crop] = {}
    failures = []
    for result in threaded_map(cut, sorted(by_image)):
        if isinstance(result, SkyspeckError):
            failures.append(result)
        else:
            crops |= result
    if failures:
        log.warning("warning: the page lacks crops of %d images (%s)", len(failures), failures[0])
    return crops
