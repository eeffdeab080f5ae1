"""What an architecture costs, in parameters and arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from skyspeck.core.card import Node
from skyspeck.models.archs import graph_for, listed_names, usual_spelling
from skyspeck.models.blocks import BLOCKS
from skyspeck.models.blocks.context import Attention
from skyspeck.models.blocks.omnikernel import OmniKernel
from skyspeck.models.blocks.rfcbam import TAPS, RFCBAMConv
from skyspeck.models.blocks.wavelet import WTConv
from skyspeck.models.graph import HEAD, Shape, joined, shapes
from skyspeck.models.heads import Heads

SIZE = 640
PROBE = 128
"""Every map's area scales with the input's, so a small input gives the count at full size."""


@dataclass(frozen=True)
class Cost:
    name: str
    parameters: int
    """Of the training model: unfused, with every head."""
    gflops: float
    """Twice that model's multiply-adds at 640x640, in its convolutions and attention as published.

    FFTs, Haar transforms and element-wise products are not counted.
    """


class Work(NamedTuple):
    """Of one layer, at 640x640."""

    multiply_adds: float
    values: float
    """In its output."""


def arch_costs(names: Sequence[str] = (), classes: int = 80) -> list[Cost]:
    """Of the named architectures, or of all the listed ones."""
    return [_cost(name, classes) for name in names or listed_names()]


def _cost(name: str, classes: int) -> Cost:
    graph = graph_for(name)
    known, parts = shapes(graph), []
    for role, part in graph.items():
        inputs = tuple(known[source] for source in part.inputs)
        described = part.but(inputs=()).model_dump_json()
        if role == HEAD:
            parts.append(_node_cost(described, inputs, classes))
        else:
            parts.append(_node_cost(described, (joined(inputs),), None))
    parameters, multiply_adds = map(sum, zip(*parts, strict=True))
    return Cost(usual_spelling(name), parameters, round(2 * multiply_adds / 1e9, 2))


@lru_cache(maxsize=4096)
def _node_cost(described: str, inputs: tuple[Shape, ...], classes: int | None) -> tuple[int, float]:
    """Parameters and multiply-adds. Only a head has `classes`.

    Architectures share most of their nodes, so each is built once.
    """
    part = Node.model_validate_json(described)
    maps = [torch.zeros(1, channels, *[PROBE // stride] * 2) for channels, stride in inputs]
    block = (
        Heads(part, inputs, classes)
        if classes
        else BLOCKS[part.block](inputs[0].channels, **part.args)
    )
    work = layer_work(block, maps if classes else maps[0]).values()
    parameters = sum(weight.numel() for weight in block.parameters())
    return parameters, sum(each.multiply_adds for each in work)


def layer_work(block: nn.Module, probe: Tensor | list[Tensor]) -> dict[nn.Module, Work]:
    """For each layer that makes a map. `probe` is the block's input in a picture of `PROBE` px."""
    work = {}

    def count(module: nn.Module, _: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4:
            cells = output[0, 0].numel()
            scaled = cells * (SIZE / PROBE) ** 2 if cells > 1 else 1
            work[module] = Work(scaled * _per_cell(module, scaled), scaled * output.shape[1])

    hooks = [module.register_forward_hook(count) for module in block.modules()]
    with torch.inference_mode():
        block.eval()(probe)
    for hook in hooks:
        hook.remove()
    return work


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
            return cells / module.areas * module.heads * sum(module.widths[1:])
    return 0
