"""Task-aligned assignment (Feng et al., 2021) over only the anchors around each box.

Memory grows with the number of boxes, never with boxes times anchors. Shapes are fixed and
nothing is read back to the host.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from skyspeck.losses.geometry import iou
from skyspeck.models.batch import Batch
from skyspeck.models.outputs import HeadOutputs, Outputs, boxes_from, distances

REACH = 2
"""Candidates lie within this many cells of a box's centre, at each level."""
SCORE_POWER, IOU_POWER = 0.5, 6.0
MIN_HALF_SIDE = 0.75
"""In finest strides. A smaller box is widened to this to find the anchors inside it."""
MIN_QUALITY = 0.05
ROUNDS = 4
OUTSIDE = 1e3
"""The handicap of an anchor outside a box: more than any difference in log alignment."""


@dataclass(frozen=True)
class Candidates:
    """(boxes, candidates) tables."""

    anchors: Tensor
    """Indices into the batch's anchors, flattened."""
    centres: Tensor
    strides: Tensor
    exists: Tensor
    inside: Tensor


@dataclass(frozen=True)
class Positives:
    """(boxes, k) tables. A weight is the class target too, and is 0 in an unused slot."""

    anchors: Tensor
    centres: Tensor
    strides: Tensor
    weights: Tensor


def candidates_for(batch: Batch, outputs: Outputs) -> Candidates:
    middle = (batch.boxes[:, None, :2] + batch.boxes[:, None, 2:]) / 2
    steps = torch.arange(-REACH, REACH + 1, device=middle.device)
    around = torch.cartesian_prod(steps, steps)
    levels, first = [], 0
    for (rows, columns), stride in zip(outputs.grids, outputs.strides, strict=True):
        cells = (middle / stride).long() + around
        x, y = cells.unbind(2)
        exists = (x >= 0) & (x < columns) & (y >= 0) & (y < rows) & batch.real[:, None]
        index = (first + y * columns + x) * exists
        levels.append((index, (cells + 0.5) * stride, torch.full_like(x, stride), exists))
        first += rows * columns
    index, centres, strides, exists = (torch.cat(parts, 1) for parts in zip(*levels, strict=True))
    half = (batch.boxes[:, None, 2:] - middle).clamp(min=MIN_HALF_SIDE * outputs.strides[0])
    inside = exists & ((centres - middle).abs() < half).all(2)
    return Candidates(index + batch.owners[:, None] * first, centres, strides, exists, inside)


@torch.no_grad()
def assign(head: HeadOutputs, batch: Batch, near: Candidates, per_box: int) -> Positives:
    """Give each box up to `per_box` anchors, and always at least one."""
    logits, sides = head.logits.flatten(0, 1), head.sides.flatten(0, 1)
    reach = distances(sides[near.anchors]) * near.strides[..., None]
    overlap = (
        iou(boxes_from(near.centres, reach), batch.boxes[:, None]).nan_to_num().clamp(min=1e-6)
    )
    scores = (
        F.logsigmoid(logits[near.anchors, batch.classes[:, None]].float())
        .nan_to_num()
        .clamp(min=-100)
    )
    # In logs, since a tiny box's IoU to the sixth power underflows.
    alignment = SCORE_POWER * scores + IOU_POWER * overlap.log()
    rank = alignment - OUTSIDE * ~near.inside - 4 * OUTSIDE * ~near.exists

    chosen, taken = _reserve(near.anchors, rank, overlap, batch.real, len(logits))
    used = batch.real[:, None]
    if per_box > 1:
        free = near.inside & ~taken[near.anchors]
        extra = rank.masked_fill(~free, -torch.inf).topk(per_box - 1, 1).indices
        bids = (near.anchors.gather(1, extra), overlap.gather(1, extra), free.gather(1, extra))
        chosen, used = (
            torch.cat([chosen, extra], 1),
            torch.cat([used, _wins(*bids, len(logits))], 1),
        )

    alignment = alignment.gather(1, chosen).masked_fill(~used, -OUTSIDE)
    quality = (overlap.gather(1, chosen) * used).amax(1, keepdim=True).clamp(min=MIN_QUALITY)
    return Positives(
        near.anchors.gather(1, chosen),
        near.centres.gather(1, chosen[..., None].expand(-1, -1, 2)),
        near.strides.gather(1, chosen),
        (alignment - alignment.amax(1, keepdim=True)).exp() * quality * used,
    )


def _reserve(
    anchors: Tensor, rank: Tensor, overlap: Tensor, real: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Each box's own best candidate, as (boxes, 1), and a mask of the anchors so taken.

    A box that loses its choice to a neighbour tries its next. One still without an anchor after
    the last round shares its final choice.
    """
    taken = torch.zeros(count, dtype=torch.int32, device=anchors.device)
    waiting = real[:, None]
    chosen = torch.zeros_like(anchors[:, :1])
    for _ in range(ROUNDS):
        best = (rank - 2 * OUTSIDE * taken[anchors]).argmax(1, keepdim=True)
        chosen = torch.where(waiting, best, chosen)
        wanted = anchors.gather(1, best)
        won = _wins(wanted, overlap.gather(1, best), waiting, count)
        taken.scatter_reduce_(0, wanted[:, 0], won[:, 0].int(), "amax")
        waiting = waiting & ~won
    return chosen, taken.bool()


def _wins(anchors: Tensor, overlap: Tensor, bidding: Tensor, count: int) -> Tensor:
    """Which bids have the highest overlap for their anchor. Position settles a tie."""
    position = torch.arange(anchors.numel(), device=anchors.device).view_as(anchors)
    bids = (((overlap * 2**20).long() << 32) + position + 1) * bidding
    highest = bids.new_zeros(count).scatter_reduce_(0, anchors.flatten(), bids.flatten(), "amax")
    return bidding & (bids == highest[anchors])
