"""The page of a training run: losses, scores, speed and what the model was shown."""

import json
import math
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from markupsafe import Markup

from skyspeck.core.arrays import Boxes, Ints, Pixels
from skyspeck.core.card import ModelCard
from skyspeck.media.draw import draw_boxes
from skyspeck.media.palette import css_colour
from skyspeck.report.charts import Line, line_chart
from skyspeck.report.page import data_uri, write_page

Entry: TypeAlias = dict[str, Any]
"""One line of `log.jsonl`."""
SHORT_LOG = 10
EXAMPLE_SIDE = 320


def write_training_page(
    run_folder: str | Path, card: ModelCard, examples: Sequence[tuple[Pixels, Boxes, Ints]]
) -> Path:
    """Write `report.html` from the run's log and recipe. `examples` are augmented images."""
    folder = Path(run_folder)
    entries = [json.loads(line) for line in (folder / "log.jsonl").read_bytes().splitlines()]
    scored = [entry for entry in entries if entry.get("scores")]
    last = entries[-1] if entries else None
    seconds = last["seconds"] if last else 0
    return write_page(
        folder / "report.html",
        "training.html",
        card=card,
        last=last,
        duration=timedelta(seconds=round(seconds)),
        speed=last["images"] / seconds if last and seconds else None,
        best=max(scored, key=lambda entry: entry["scores"]["AP"], default=None),
        score_charts=_score_charts(scored),
        loss_charts=_loss_charts(entries),
        pace_charts=_pace_charts(entries),
        examples=[_example(*example) for example in examples],
        legend=[(name, css_colour(index)) for index, name in enumerate(card.classes)],
        training=_flatten(card.training | {"recipe": None}),
        recipe=_flatten(json.loads((folder / "recipe.json").read_bytes())),
    )


def _example(pixels: Pixels, boxes: Boxes, classes: Ints) -> str:
    """Small crops are enlarged before drawing, or their outlines would make boxes look loose."""
    factor = math.ceil(EXAMPLE_SIDE / max(pixels.shape[:2]))
    enlarged = pixels.repeat(factor, axis=0).repeat(factor, axis=1)
    return data_uri(draw_boxes(enlarged, boxes * factor, classes), quality=85)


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
    if len(entries) > SHORT_LOG:
        entries = entries[1:]  # The untrained model's loss would flatten the rest of the line.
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
