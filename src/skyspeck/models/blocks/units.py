"""The units that cross-stage blocks repeat. Each keeps the width of its input."""

from collections.abc import Callable

from torch import Tensor, nn

from skyspeck.models.blocks.cbam import CBAM
from skyspeck.models.blocks.conv import Conv, ReluConv, TwoKernels, depthwise
from skyspeck.models.blocks.wavelet import WTConv


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def _compact_inverted(width: int, large_kernel: bool) -> list[nn.Module]:
    """YOLOv10's CIB."""
    wide = 2 * width
    return [
        depthwise(width, 3),
        Conv(width, wide),
        TwoKernels(wide, 7, 3, groups=wide) if large_kernel else depthwise(wide, 3),
        Conv(wide, width),
        depthwise(width, 3),
    ]


UNITS: dict[str, Callable[[int], list[nn.Module]]] = {
    "bottleneck": lambda width: [Conv(width, width, 3), Conv(width, width, 3)],
    "pointwise": lambda width: [Conv(width, width), Conv(width, width, 3)],
    "squeezed": lambda width: [Conv(width, width // 2, 3), Conv(width // 2, width, 3)],
    "rep": lambda width: [TwoKernels(width, 3, 1), Conv(width, width, 3)],
    "cib": lambda width: _compact_inverted(width, large_kernel=False),
    "cib7": lambda width: _compact_inverted(width, large_kernel=True),
    "wavelet": lambda width: [Conv(width, width, 3), WTConv(width)],
    "pointwise_wavelet": lambda width: [Conv(width, width), WTConv(width)],
    "rep_wavelet": lambda width: [TwoKernels(width, 3, 1), WTConv(width)],
    "plain": lambda width: [ReluConv(width, width, 3)],
    "cbam": lambda width: [CBAM(width)],
}


def build_unit(name: str, width: int, shortcut: bool) -> nn.Module:
    return (Residual if shortcut else nn.Sequential)(*UNITS[name](width))


class Stack(nn.Sequential):
    """Units with shortcuts, one after another, after a 1x1 convolution if the width changes."""

    def __init__(self, inputs: int, channels: int, repeats: int, unit: str = "plain") -> None:
        entry = [ReluConv(inputs, channels)] if inputs != channels else []
        super().__init__(*entry, *(build_unit(unit, channels, True) for _ in range(repeats)))
