"""Cross-stage blocks, and the units that they repeat."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from skyspeck.models.blocks.conv import Conv, TwoKernelDepthwise, depthwise
from skyspeck.models.blocks.wavelet import WTConv


def bottleneck(channels: int) -> nn.Module:
    return nn.Sequential(Conv(channels, channels, 3), Conv(channels, channels, 3))


def wavelet_bottleneck(channels: int) -> nn.Module:
    return nn.Sequential(Conv(channels, channels, 3), WTConv(channels))


def compact_inverted(channels: int, large_kernel: bool = False) -> nn.Module:
    """YOLOv10's CIB."""
    wide = 2 * channels
    return nn.Sequential(
        depthwise(channels, 3),
        Conv(channels, wide),
        TwoKernelDepthwise(wide) if large_kernel else depthwise(wide, 3),
        Conv(wide, channels),
        depthwise(channels, 3),
    )


UNITS: dict[str, Callable[[int], nn.Module]] = {
    "bottleneck": bottleneck,
    "wavelet": wavelet_bottleneck,
    "cib": compact_inverted,
    "cib7": lambda channels: compact_inverted(channels, large_kernel=True),
}


class C2f(nn.Module):
    """Runs half the channels through a chain of units, and mixes every link's output."""

    def __init__(
        self, inputs: int, channels: int, repeats: int, shortcut: bool, unit: str = "bottleneck"
    ) -> None:
        super().__init__()
        half = channels // 2
        self.shortcut = shortcut
        self.entry = Conv(inputs, 2 * half)
        self.units = nn.ModuleList(UNITS[unit](half) for _ in range(repeats))
        self.exit = Conv((2 + repeats) * half, channels)

    def forward(self, x: Tensor) -> Tensor:
        half = self.entry.conv.out_channels // 2
        parts = list(self.entry(x).split([half, half], 1))
        for unit in self.units:
            link = parts[-1]
            parts.append(link + unit(link) if self.shortcut else unit(link))
        return self.exit(torch.cat(parts, 1))
