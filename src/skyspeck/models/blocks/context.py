"""Blocks that end a backbone by giving each position a wide view."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skyspeck.models.blocks.conv import Conv, depthwise
from skyspeck.models.blocks.windows import Windowed


class SPPF(Windowed):
    """Mixes a map with its maxima over 5, 9 and 13 cells, which is more than a small crop has."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.entry = Conv(inputs, inputs // 2)
        self.exit = Conv(inputs // 2 * 4, channels)

    def whole(self, x: Tensor) -> Tensor:
        pooled = [self.entry(x)]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        return self.exit(torch.cat(pooled, 1))


class Attention(Windowed):
    """Self-attention over all positions, with keys half as wide as values."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = max(channels // 64, 1)
        values = channels // self.heads
        self.widths = [values // 2, values // 2, values]
        self.project = Conv(channels, self.heads * sum(self.widths), activate=False)
        self.position = depthwise(channels, 3, activate=False)
        self.exit = Conv(channels, channels, activate=False)

    def whole(self, x: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        cells = self.project(x).permute(0, 2, 3, 1)
        per_head = cells.reshape(-1, height * width, self.heads, sum(self.widths)).transpose(1, 2)
        query, key, value = per_head.split(self.widths, 3)
        weights = (query * self.widths[0] ** -0.5 @ key.transpose(2, 3)).softmax(3)

        def as_map(heads: Tensor) -> Tensor:
            return heads.transpose(1, 2).reshape(-1, height, width, channels).permute(0, 3, 1, 2)

        return self.exit(as_map(weights @ value) + self.position(as_map(value)))


class PSA(nn.Module):
    """YOLOv10's partial self-attention: a transformer layer on half the channels."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.half_width = half = inputs // 2
        self.entry = Conv(inputs, 2 * half)
        self.attention = Attention(half)
        self.mix = nn.Sequential(Conv(half, 2 * half), Conv(2 * half, half, activate=False))
        self.exit = Conv(2 * half, inputs)

    def forward(self, x: Tensor) -> Tensor:
        passed, attended = self.entry(x).split([self.half_width] * 2, 1)
        attended = attended + self.attention(attended)
        return self.exit(torch.cat([passed, attended + self.mix(attended)], 1))
