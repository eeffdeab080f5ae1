"""Cross-stage blocks: part of the channels runs through repeated units, and the rest passes by."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from skyspeck.models.blocks.context import Attention, Transformer
from skyspeck.models.blocks.conv import Conv
from skyspeck.models.blocks.units import build_unit


class C3(nn.Module):
    """YOLOv5's block: only the last unit's output is kept."""

    def __init__(self, inputs: int, channels: int, repeats: int, shortcut: bool, unit: str) -> None:
        super().__init__()
        half = channels // 2
        self.entry = Conv(inputs, half)
        self.units = nn.Sequential(*(build_unit(unit, half, shortcut) for _ in range(repeats)))
        self.bypass = Conv(inputs, half)
        self.exit = Conv(2 * half, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.exit(torch.cat([self.units(self.entry(x)), self.bypass(x)], 1))


class Chain(nn.Module):
    """Runs `width` channels through a chain of links, and mixes every link's output.

    With `bypass`, as many channels again go straight to the mix.
    """

    def __init__(
        self,
        inputs: int,
        channels: int,
        width: int,
        links: int,
        link: Callable[[], nn.Module],
        bypass: bool = True,
    ) -> None:
        super().__init__()
        self.widths = [width] * (1 + bypass)
        self.entry = Conv(inputs, sum(self.widths))
        self.units = nn.ModuleList(link() for _ in range(links))
        self.exit = Conv(sum(self.widths) + links * width, channels)

    def forward(self, x: Tensor) -> Tensor:
        entered = self.entry(x)
        parts = list(entered.split(self.widths, 1)) if len(self.widths) > 1 else [entered]
        for unit in self.units:
            parts.append(unit(parts[-1]))
        return self.exit(torch.cat(parts, 1))


class C2f(Chain):
    """YOLOv8's block, and its descendants.

    `nested` makes each link a C3 of two units (YOLO11's C3k2, and without `bypass` YOLO12's neck).
    `attend` ends each link with a transformer layer (YOLO26).
    """

    def __init__(
        self,
        inputs: int,
        channels: int,
        repeats: int,
        shortcut: bool,
        unit: str = "bottleneck",
        share: float = 0.5,
        nested: bool = False,
        attend: bool = False,
        bypass: bool = True,
    ) -> None:
        width = int(channels * share)

        def link() -> nn.Module:
            if nested:
                return C3(width, width, 2, shortcut, unit)
            plain = build_unit(unit, width, shortcut)
            return nn.Sequential(plain, Transformer(Attention(width))) if attend else plain

        super().__init__(inputs, channels, width, repeats, link, bypass)


class ELAN(Chain):
    """YOLOv9's block: two links, each a C3 of `repeats` units, if any, and a 3x3 convolution."""

    def __init__(
        self, inputs: int, channels: int, repeats: int, unit: str, share: float = 0.5
    ) -> None:
        width = int(channels * share)

        def link() -> nn.Module:
            inner = [C3(width, width, repeats, True, unit)] if repeats else []
            return nn.Sequential(*inner, Conv(width, width, 3))

        super().__init__(inputs, channels, width, 2, link)


class AreaStage(Chain):
    """YOLO12's backbone block: each link is two transformer layers with area attention.

    With `gated`, the result is scaled channel by channel and added to the input.
    """

    def __init__(
        self,
        inputs: int,
        channels: int,
        repeats: int,
        areas: int,
        expansion: float = 2,
        gated: bool = False,
    ) -> None:
        width = channels // 2

        def layer() -> nn.Module:
            attention = Attention(width, head_width=32, key_share=1, kernel=7, areas=areas)
            return Transformer(attention, expansion)

        super().__init__(
            inputs, channels, width, repeats, lambda: nn.Sequential(layer(), layer()), bypass=False
        )
        self.gain = nn.Parameter(torch.full([channels], 0.01)) if gated else None

    def forward(self, x: Tensor) -> Tensor:
        mixed = super().forward(x)
        return mixed if self.gain is None else x + self.gain[:, None, None].to(x.dtype) * mixed
