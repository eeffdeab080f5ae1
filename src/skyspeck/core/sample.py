"""A labelled image or video frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from skyspeck.core.arrays import Boxes, Ints
from skyspeck.core.boxes import no_boxes

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """Sizes and boxes are in pixels of the upright image."""

    path: Path
    width: int
    height: int
    boxes: Boxes
    classes: Ints
    ignored: Boxes = field(default_factory=no_boxes)
    """Regions whose objects are unlabelled: neither foreground nor background."""
    frame: int | None = None
    """Counted from 0, when `path` is a video."""


def spread(samples: Sequence[Item], most: int) -> list[Item]:
    """At most so many, evenly spaced and in order, since a video decodes only forwards."""
    count = min(len(samples), most)
    return [samples[index * len(samples) // count] for index in range(count)]
