"""The page of a training run: losses, scores, speed and what the model was shown."""

import json
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from markupsafe import Markup

from skyspeck.core.arrays import Boxes, Ints, Pixels
from skyspeck.core.card import ModelCard
from skyspeck.core.progress import log
from skyspeck.media.draw import draw_boxes
from skyspeck.media.palette import css_colour
from skyspeck.report.charts import Line, line_chart
from skyspeck.report.page import data_uri, write_page

Entry: TypeAlias = dict[str, Any]
"""One line of `log.jsonl`."""


def write_training_page(
    run_folder: str | Path, card: ModelCard, examples: Sequence[tuple[Pixels, Boxes, Ints]]
) -> Path:
    """Write `report.html` from the run's log and recipe. `examples` are augmented images."""
    folder = Path(run_folder)
    entries = _read_log(folder / "log.jsonl")
    scored = [entry for entry in entries if entry.get("scores")]
    last = entries[-1] if entries else None
    return write_page(
        folder / "report.html",
        "training.html",
        card=card,
        last=last,
        duration=timedelta(seconds=round(_elapsed(entries))),
        speed=last["images"] / _elapsed(entries) if last and _elapsed(entries) else None,
        best=max(scored, key=lambda entry: entry["scores"]["AP"], default=None),
        score_charts=_score_charts(scored),
        loss_charts=_loss_charts(entries),
        pace_charts=_pace_charts(entries),
        examples=[data_uri(draw_boxes(*example), quality=85) for example in examples],
        legend=[(name, css_colour(index)) for index, name in enumerate(card.classes)],
        training=_flatten(card.training),
        recipe=_flatten(json.loads((folder / "recipe.json").read_bytes())),
    )


def _read_log(path: Path) -> list[Entry]:
    """The entries in order. Steps that a resumed run took again appear once."""
    entries: list[Entry] = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            entry = json.loads(line)
        except ValueError:
            # A killed run can leave half a line, which must not cost the resumed run its page.
            log.warning("%s:%d: is not JSON, and is left out of the report", path, number)
            continue
        while entries and entries[-1]["step"] > entry["step"]:
            entries.pop()
        entries.append(entry)
    return entries


def _elapsed(entries: list[Entry]) -> float:
    """Seconds in all. The clock starts again when a run is resumed."""
    seconds = np.array([entry["seconds"] for entry in entries], float)
    gaps = np.diff(seconds, prepend=0)
    return float(np.where(gaps < 0, seconds, gaps).sum())


def _score_charts(scored: list[Entry]) -> list[Markup]:
    steps = [entry["step"] for entry in scored]
    groups = {"Average precision": ("AP", "AP50"), "Precision and recall": ("P", "R")}
    return [
        line_chart(
            [Line(name, steps, [entry["scores"].get(name) for entry in scored]) for name in names],
            title=title,
            x_label="step",
            y_label="percent",
        )
        for title, names in groups.items()
        if scored
    ]


def _loss_charts(entries: list[Entry]) -> list[Markup]:
    """A chart for each term, since their sizes differ widely."""
    steps = [entry["step"] for entry in entries]
    terms = dict.fromkeys(term for entry in entries for term in entry["losses"])
    return [
        line_chart(
            [Line(term, steps, [entry["losses"].get(term) for entry in entries], colour=1)],
            title=term,
            x_label="step",
        )
        for term in terms
    ]


def _pace_charts(entries: list[Entry]) -> list[Markup]:
    if not entries:
        return []
    steps, images, seconds, rates = (
        np.array([entry.get(key) for entry in entries], float)
        for key in ("step", "images", "seconds", "lr")
    )
    shown, spent = np.diff(images, prepend=0), np.diff(seconds, prepend=0)
    working = (shown > 0) & (spent > 0)
    speed = Line("images a second", steps[working], shown[working] / spent[working], colour=2)
    return [
        line_chart([speed], title="Images a second", x_label="step"),
        line_chart([Line("lr", steps, rates, colour=6)], title="Learning rate", x_label="step"),
    ]


def _flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested settings as dotted names and their texts. Unset ones are left out."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{name}.")
        elif value is not None:
            flat[prefix + name] = str(value)
    return flat
