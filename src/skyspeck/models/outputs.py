"""What a network returns, in every mode."""

from dataclasses import dataclass

import torch
from torch import Tensor

from skyspeck.core.card import Head


@dataclass(frozen=True)
class HeadOutputs:
    """Anchors are ordered by level (finest first), then row, then column."""

    logits: Tensor
    """(batch, anchors, classes)."""
    sides: Tensor
    """(batch, anchors, 4, bins) logits of the distance, in strides, to each side of the box."""


@dataclass(frozen=True)
class Outputs:
    features: tuple[Tensor, ...]
    """The neck's maps that feed the heads, finest first."""
    strides: tuple[int, ...]
    heads: dict[Head, HeadOutputs]

    @property
    def grids(self) -> list[tuple[int, int]]:
        """Rows and columns of each level."""
        return [(level.shape[2], level.shape[3]) for level in self.features]


def distances(sides: Tensor) -> Tensor:
    """(..., 4) expected distances to the left, top, right and bottom, from (..., 4, bins)."""
    bins = torch.arange(sides.shape[-1], device=sides.device, dtype=torch.float32)
    return (sides.float().softmax(-1) * bins).sum(-1)
