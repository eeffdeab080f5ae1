"""Builds and runs the network that a graph describes."""

import copy
from collections.abc import Collection

import torch
from torch import Tensor, nn

from skyspeck.core.card import Head
from skyspeck.models.blocks import BLOCKS
from skyspeck.models.blocks.conv import Foldable
from skyspeck.models.blocks.windows import Windowed
from skyspeck.models.graph import HEAD, IMAGE, Graph
from skyspeck.models.heads import Heads
from skyspeck.models.outputs import Outputs


class Network(nn.Module):
    """Maps (batch, 3, height, width) RGB in 0..1 to `Outputs`.

    Both sides must be multiples of the largest stride. `window` is the side, in pixels, that
    size-dependent blocks work on.
    """

    def __init__(self, graph: Graph, classes: int, window: int | None = None) -> None:
        super().__init__()
        self.graph = graph
        self.nodes = nn.ModuleDict()
        channels, strides = {IMAGE: 3}, {IMAGE: 1}
        for name, node in graph.items():
            if name == HEAD:
                continue
            inputs = sum(channels[source] for source in node.inputs)
            stride = strides[node.inputs[0]]
            self.nodes[name] = BLOCKS[node.block](inputs, **node.args)
            channels[name] = node.args.get("channels", inputs)
            strides[name] = (
                stride // 2 if node.block == "upsample" else stride * node.args.get("stride", 1)
            )
        self.channels = tuple(channels[name] for name in graph[HEAD].inputs)
        self.strides = tuple(strides[name] for name in graph[HEAD].inputs)
        self.heads = Heads(self.channels, self.strides, classes)
        self._last_reader = {source: name for name in graph for source in graph[name].inputs}
        self._node_strides = strides
        self.set_window(window)

    def set_window(self, window: int | None) -> None:
        for name, block in self.nodes.items():
            for part in block.modules():
                if isinstance(part, Windowed):
                    part.window = window and max(window // self._node_strides[name], 1)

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
