"""What an architecture costs, in parameters and arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from skyspeck.models.archs import graph_for, listed_names
from skyspeck.models.blocks.context import Attention
from skyspeck.models.blocks.omnikernel import OmniKernel
from skyspeck.models.blocks.rfcbam import TAPS, RFCBAMConv
from skyspeck.models.blocks.wavelet import WTConv
from skyspeck.models.network import Network

SIZE = 640


@dataclass(frozen=True)
class Cost:
    name: str
    parameters: int
    """Of the training model: unfused, with every head."""
    gflops: float
    """Twice that model's multiply-adds at 640x640, in its convolutions and attention as published.

    FFTs, Haar transforms and element-wise products are not counted.
    """


def arch_costs(names: Sequence[str] = (), classes: int = 80) -> list[Cost]:
    """Of the named architectures, or of all the listed ones."""
    return [_cost(name.strip().lower(), classes) for name in names or listed_names()]


def _cost(name: str, classes: int) -> Cost:
    network = Network(graph_for(name), classes).eval()
    # Every map's area scales with the input's, so a small probe gives the count at full size.
    side = 2 * max(network.strides)
    counts: list[float] = []

    def count(module: nn.Module, _: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4:
            cells = output[0, 0].numel()
            scaled = cells * (SIZE / side) ** 2 if cells > 1 else 1
            counts.append(scaled * _per_cell(module, scaled))

    for module in network.modules():
        module.register_forward_hook(count)
    with torch.inference_mode():
        network(torch.zeros(1, 3, side, side))
    parameters = sum(weight.numel() for weight in network.parameters())
    return Cost(name, parameters, round(2 * sum(counts) / 1e9, 2))


def _per_cell(module: nn.Module, cells: float) -> float:
    """Multiply-adds for each output position. Fast forms use some weights without calling them."""
    match module:
        case nn.Conv2d():
            return module.weight.numel()
        case WTConv():
            return module.base.weight.numel() + module.bands.weight.numel() / 4
        case RFCBAMConv():
            return module.expand.weight.numel() + module.spatial_gate.weight.numel() * TAPS
        case OmniKernel():
            return sum(weight.numel() for weight in module.kernels.parameters() if weight.ndim > 1)
        case Attention():
            return cells * module.heads * sum(module.widths[1:])
    return 0
