"""Builds and runs the network that a graph describes."""

import copy
from collections.abc import Collection

import torch
from torch import Tensor, nn

from skyspeck.core.card import Head
from skyspeck.models.blocks import BLOCKS
from skyspeck.models.blocks.conv import Foldable
from skyspeck.models.blocks.windows import Windowed
from skyspeck.models.graph import HEAD, IMAGE, Graph, joined, shapes
from skyspeck.models.heads import Heads
from skyspeck.models.narrowing import set_widths
from skyspeck.models.outputs import Outputs
from skyspeck.models.wiring import Wiring


class Network(nn.Module):
    """Maps (batch, 3, height, width) RGB in 0..1 to `Outputs`.

    Both sides must be multiples of the largest stride. `window` is the side, in pixels, that
    size-dependent blocks work on.
    """

    def __init__(self, graph: Graph, classes: int, window: int | None = None) -> None:
        super().__init__()
        self.graph = graph
        self.nodes = nn.ModuleDict()
        self._shapes = known = shapes(graph)
        for name, node in graph.items():
            if name != HEAD:
                inputs = joined(known[source] for source in node.inputs)
                self.nodes[name] = BLOCKS[node.block](inputs.channels, **node.args)
        levels = [known[name] for name in graph[HEAD].inputs]
        self.channels = tuple(level.channels for level in levels)
        self.strides = tuple(level.stride for level in levels)
        self.heads = Heads(graph[HEAD], levels, classes)
        self._last_reader = {source: name for name in graph for source in graph[name].inputs}
        if any(node.widths for node in graph.values()):
            self.channels = set_widths(self.wiring(), graph)
        self.set_window(window)

    def wiring(self) -> Wiring:
        return Wiring(self.graph, dict(self.nodes.items()), self.heads)

    def set_window(self, window: int | None) -> None:
        for name, block in self.nodes.items():
            for part in block.modules():
                if isinstance(part, Windowed):
                    part.window = window and max(window // self._shapes[name].stride, 1)

    def forward(self, images: Tensor) -> Outputs:
        maps = {IMAGE: images}
        for name, block in self.nodes.items():
            # A map is let go after its last reader, which bounds memory on large frames.
            inputs = [
                maps.pop(source) if self._last_reader[source] == name else maps[source]
                for source in self.graph[name].inputs
            ]
            maps[name] = block(torch.cat(inputs, 1) if len(inputs) > 1 else inputs[0])
        features = tuple(maps[name] for name in self.graph[HEAD].inputs)
        return Outputs(features, self.strides, self.heads(features))

    def fused(self, heads: Collection[Head] | None = None) -> "Network":
        """A frozen copy for inference, with normalisation and branches folded into convolutions."""
        network = copy.deepcopy(self).eval().requires_grad_(False)
        for name in list(network.heads):
            if heads is not None and name not in heads:
                del network.heads[name]
        _fold(network)
        return network.eval().requires_grad_(False)


def _fold(module: nn.Module) -> None:
    for name, child in module.named_children():
        _fold(child)
        if isinstance(child, Foldable):
            setattr(module, name, child.folded())
