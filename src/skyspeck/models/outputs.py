"""What a network returns, in every mode."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional as F

from skyspeck.core.card import Head

HeadKind: TypeAlias = Literal["dfl", "direct", "anchored"]
"""How a head gives a box: as a distribution for each side, as plain distances (YOLO26), or by
reshaping one of several anchor boxes, with an objectness score (YOLOv5)."""


@dataclass(frozen=True)
class HeadOutputs:
    """Anchors are ordered by level (finest first), then row, then column, then anchor box."""

    logits: Tensor
    """(batch, anchors, classes). With `objectness`, they hold only where there is an object."""
    sides: Tensor
    """(batch, anchors, 4, bins) logits of the distance, in strides, from the cell's centre to each
    side of the box. A single bin holds the distance itself."""
    objectness: Tensor | None = None
    """(batch, anchors) logits, from an anchored head."""
    anchor_boxes: Tensor | None = None
    """(levels, anchors of a cell, 2) widths and heights in pixels, from an anchored head."""

    @property
    def kind(self) -> HeadKind:
        if self.objectness is not None:
            return "anchored"
        return "direct" if self.sides.shape[-1] == 1 else "dfl"

    @property
    def per_cell(self) -> int:
        return 1 if self.anchor_boxes is None else self.anchor_boxes.shape[1]

    def score_logits(self) -> Tensor:
        """(batch, anchors, classes) logits of a detection's score: objectness times class."""
        if self.objectness is None:
            return self.logits
        classes, objectness = self.logits.float(), self.objectness.float()[..., None]
        # o + c - ln(1 + e^o + e^c), arranged so that nothing overflows.
        spread = F.softplus(classes)
        return objectness + classes - spread - F.softplus(objectness - spread)


@dataclass(frozen=True)
class Outputs:
    features: tuple[Tensor, ...]
    """The neck's maps that feed the heads, finest first."""
    strides: tuple[int, ...]
    heads: dict[Head, HeadOutputs]
    """A model with one head has only "nms"."""

    @property
    def grids(self) -> list[tuple[int, int]]:
        """Rows and columns of each level."""
        return [(level.shape[2], level.shape[3]) for level in self.features]

    def finest(self, levels: int) -> "Outputs":
        """Without the levels after these."""
        if levels == len(self.strides):
            return self
        cells, heads = sum(rows * columns for rows, columns in self.grids[:levels]), {}
        for name, head in self.heads.items():
            kept = slice(cells * head.per_cell)
            heads[name] = replace(
                head,
                logits=head.logits[:, kept],
                sides=head.sides[:, kept],
                objectness=None if head.objectness is None else head.objectness[:, kept],
            )
        return Outputs(self.features[:levels], self.strides[:levels], heads)

    def boxes(self, name: Head) -> Tensor:
        """(batch, anchors, 4) corners in pixels, as float32, from a head of any kind."""
        head, levels = self.heads[name], []
        for (rows, columns), stride in zip(self.grids, self.strides, strict=True):
            cell = torch.arange(rows * columns * head.per_cell, device=head.sides.device)
            cell = cell // head.per_cell
            x, y = cell % columns + 0.5, cell // columns + 0.5
            levels.append(torch.stack([x, y, torch.ones_like(x)], 1) * stride)
        centres, strides = torch.cat(levels).split([2, 1], 1)
        return boxes_from(centres, distances(head.sides) * strides)


def distances(sides: Tensor) -> Tensor:
    """(..., 4) expected distances to the left, top, right and bottom, from (..., 4, bins)."""
    if sides.shape[-1] == 1:
        return sides[..., 0].float()
    bins = torch.arange(sides.shape[-1], device=sides.device, dtype=torch.float32)
    return (sides.float().softmax(-1) * bins).sum(-1)


def boxes_from(centres: Tensor, reach: Tensor) -> Tensor:
    """From (..., 2) points and their (..., 4) distances to the left, top, right and bottom."""
    return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
