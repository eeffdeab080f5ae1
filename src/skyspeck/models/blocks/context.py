"""Blocks that give each position a wide view: pyramid pooling and attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skyspeck.models.blocks.conv import Conv, depthwise
from skyspeck.models.blocks.windows import Windowed


class SPPF(Windowed):
    """Mixes a map with its maxima over 5, 9 and 13 cells, which is more than a small crop has."""

    def __init__(
        self, inputs: int, channels: int, activate: bool = True, shortcut: bool = False
    ) -> None:
        super().__init__()
        self.shortcut = shortcut
        self.entry = Conv(inputs, inputs // 2, activate=activate)
        self.exit = Conv(inputs // 2 * 4, channels)

    def whole(self, x: Tensor) -> Tensor:
        pooled = [self.entry(x)]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        mixed = self.exit(torch.cat(pooled, 1))
        return x + mixed if self.shortcut else mixed


class Attention(Windowed):
    """Self-attention within each of `areas` equal runs of positions, taken row by row."""

    def __init__(
        self,
        channels: int,
        head_width: int = 64,
        key_share: float = 0.5,
        kernel: int = 3,
        areas: int = 1,
    ) -> None:
        super().__init__()
        self.channels, self.areas = channels, areas
        self.heads = max(channels // head_width, 1)
        values = channels // self.heads
        self.widths = [int(values * key_share)] * 2 + [values]
        self.project = Conv(channels, self.heads * sum(self.widths), activate=False)
        self.position = depthwise(channels, kernel, activate=False)
        self.exit = Conv(channels, channels, activate=False)

    def whole(self, x: Tensor) -> Tensor:
        channels, (height, width) = self.channels, x.shape[2:]
        cells = self.project(x).permute(0, 2, 3, 1)
        positions = height * width // self.areas
        per_head = cells.reshape(-1, positions, self.heads, sum(self.widths)).transpose(1, 2)
        query, key, value = per_head.split(self.widths, 3)
        weights = (query * self.widths[0] ** -0.5 @ key.transpose(2, 3)).softmax(3)

        def as_map(heads: Tensor) -> Tensor:
            return heads.transpose(1, 2).reshape(-1, height, width, channels).permute(0, 3, 1, 2)

        return self.exit(as_map(weights @ value) + self.position(as_map(value)))


class Transformer(nn.Module):
    """Attention, then two 1x1 convolutions, each step with a shortcut."""

    def __init__(self, attention: Attention, expansion: float = 2) -> None:
        super().__init__()
        width, hidden = attention.channels, int(attention.channels * expansion)
        self.attention = attention
        self.mix = nn.Sequential(Conv(width, hidden), Conv(hidden, width, activate=False))

    def forward(self, x: Tensor) -> Tensor:
        return _transform(x, self.attention, self.mix)


class PSA(nn.Module):
    """Partial self-attention: `repeats` transformer layers on half the channels."""

    def __init__(self, inputs: int, repeats: int = 1) -> None:
        super().__init__()
        half = inputs // 2
        self.widths = [half, half]
        self.entry = Conv(inputs, 2 * half)
        first, *later = (Transformer(Attention(half)) for _ in range(repeats))
        self.attention, self.mix, self.later = first.attention, first.mix, nn.Sequential(*later)
        self.exit = Conv(2 * half, inputs)

    def forward(self, x: Tensor) -> Tensor:
        passed, attended = self.entry(x).split(self.widths, 1)
        attended = self.later(_transform(attended, self.attention, self.mix))
        return self.exit(torch.cat([passed, attended], 1))


def _transform(x: Tensor, attention: nn.Module, mix: nn.Module) -> Tensor:
    x = x + attention(x)
    return x + mix(x)
