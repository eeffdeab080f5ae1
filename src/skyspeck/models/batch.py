"""A training batch. Its shapes depend only on the recipe and on a bucket for the box count."""

from dataclasses import dataclass

from torch import Tensor

IGNORE_CELL = 4
"""The side, in pixels, of a cell of `Batch.ignored`."""


@dataclass(frozen=True)
class Batch:
    images: Tensor
    """(batch, 3, side, side) RGB in 0..1, channels-last."""
    boxes: Tensor
    """(n, 4) corners of every image's boxes in one list, padded at the end."""
    classes: Tensor
    owners: Tensor
    """(n,) the image that each box is in."""
    real: Tensor
    """(n,) false for padding."""
    ignored: Tensor
    """(batch, side / IGNORE_CELL, side / IGNORE_CELL), true where objects are unlabelled."""
