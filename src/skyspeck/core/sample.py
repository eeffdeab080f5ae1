"""A labelled image or video frame."""

from dataclasses import dataclass, field
from pathlib import Path

from skyspeck.core.arrays import Boxes, Ints
from skyspeck.core.boxes import no_boxes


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
