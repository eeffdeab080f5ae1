"""FGD, focal and global distillation (Yang et al., 2022)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from skyspeck.distill.features import cells
from skyspeck.distill.term import Term, area_ratio
from skyspeck.models.batch import Batch
from skyspeck.models.outputs import Outputs

TEMPERATURE = 0.5
BOXES_AT_ONCE = 1024


class Shares(NamedTuple):
    """The authors' alpha, beta, gamma and lambda."""

    foreground: float
    background: float
    attention: float
    context: float


ANCHOR_BASED = Shares(1e-3, 5e-4, 1e-3, 5e-6)
ANCHOR_FREE = Shares(1.6e-3, 8e-4, 8e-3, 8e-6)


class FocalGlobal(Term):
    """Errors on objects and on background, in attention maps, and after a context block."""

    def __init__(self, channels: tuple[int, ...]) -> None:
        super().__init__(channels)
        self.student_context = nn.ModuleList(map(Context, channels))
        self.teacher_context = nn.ModuleList(map(Context, channels))

    def forward(self, student: Outputs, teacher: Outputs, batch: Batch) -> Tensor:
        shares = ANCHOR_BASED if student.heads["nms"].kind == "anchored" else ANCHOR_FREE
        totals = []
        for level, stride in enumerate(student.strides):
            ours, theirs = (cells(model.features[level]).float() for model in (student, teacher))
            foreground = foreground_mask(batch, *student.grids[level], stride)
            uncovered = foreground == 0
            background = uncovered / uncovered.sum(1, keepdim=True).clamp(min=1)
            focus = shares.foreground * foreground + shares.background * background

            (our_places, our_channels), (places, channels) = attention(ours), attention(theirs)
            difference = ours - theirs
            focal = ((difference.square() * channels[:, None]).sum(2) * places * focus).sum()
            context = self.student_context[level](ours) - self.teacher_context[level](theirs)
            # These two are sums over the map. The rest does not grow with the input.
            summed = shares.attention * (our_places - places).abs().sum()
            summed = summed + shares.context * (difference + context).square().sum()
            by_channel = shares.attention * (our_channels - channels).abs().sum()
            totals.append(focal + by_channel + summed / area_ratio(batch))
        return torch.stack(totals).sum() / len(batch.images)


class Context(nn.Module):
    """GCNet's block: what to add to every cell, as (batch, 1, channels). It starts at zero."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = channels // 2
        last = nn.Linear(hidden, channels)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.pool = nn.Linear(channels, 1, bias=False)
        self.mix = nn.Sequential(nn.Linear(channels, hidden), nn.LayerNorm(hidden), nn.ReLU(), last)

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(self.pool(features).mT.softmax(2) @ features)


def attention(features: Tensor) -> tuple[Tensor, Tensor]:
    """By position and by channel, each with a mean of 1, from (batch, positions, channels)."""
    strength = features.abs()
    places, channels = (strength.mean(axis).div(TEMPERATURE).softmax(1) for axis in (2, 1))
    return places * places.shape[1], channels * channels.shape[1]


def foreground_mask(batch: Batch, rows: int, columns: int, stride: int) -> Tensor:
    """(batch, positions): 1 / n on the n cells that a box covers; the smallest box wins."""
    first, last = (batch.boxes[:, :2] / stride).floor(), (batch.boxes[:, 2:] / stride).ceil()
    across, down = (
        (along >= first[:, axis, None]) & (along <= last[:, axis, None])
        for axis, count in enumerate((columns, rows))
        for along in [torch.arange(count, device=first.device)]
    )
    share = batch.real / (across.sum(1) * down.sum(1)).clamp(min=1)
    down = down * share[:, None]
    mask = down.new_zeros(len(batch.images), rows * columns)
    # A part of the boxes at a time, so that memory does not grow with boxes times cells.
    for start in range(0, len(share), BOXES_AT_ONCE):
        part = slice(start, start + BOXES_AT_ONCE)
        covered = (down[part, :, None] * across[part, None]).flatten(1)
        mask.scatter_reduce_(0, batch.owners[part, None].expand_as(covered), covered, "amax")
    return mask
