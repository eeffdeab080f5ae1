"""A training batch. Its shapes depend only on the recipe and on a bucket for the box count."""

from dataclasses import dataclass, replace
from typing import Self

import torch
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

    def with_unlabelled(self, images: Tensor) -> Self:
        """Add inputs that the detection loss takes for neither objects nor background."""
        ignored = self.ignored.new_ones(len(images), *self.ignored.shape[1:])
        return replace(
            self,
            images=torch.cat([self.images, images]),
            ignored=torch.cat([self.ignored, ignored]),
        )
