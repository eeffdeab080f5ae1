"""Writes rounding into a graph, as ONNX's QuantizeLinear and DequantizeLinear pairs."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np
import onnx
from onnx import NodeProto
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

from skyspeck.export.int8.sites import Site

LARGEST_WEIGHT, LARGEST_WEIGHT_ON_PIXELS = 127, 63
"""CPUs without VNNI add pairs of products in 16 bits, which bright pixels would overflow."""


class Grid(NamedTuple):
    """The 256 values that a map can take: `step` times (0 to 255, less `zero`)."""

    step: float
    zero: int

    @classmethod
    def over(cls, low: float, high: float) -> Self:
        low, high = min(low, 0), max(high, 1e-6)
        return cls((high - low) / 255, round(255 * low / (low - high)))


def quantised(model: onnx.ModelProto, grids: Mapping[Site, Grid]) -> onnx.ModelProto:
    """A copy with uint8 maps at these sites, and int8 filters in their convolutions."""

    def rounding(index: int, exact: str, rounded: str) -> list[NodeProto]:
        grid, integers = [f"step{index}", f"zero{index}"], f"{rounded}.uint8"
        return [
            make_node("QuantizeLinear", [exact, *grid], [integers]),
            make_node("DequantizeLinear", [integers, *grid], [rounded]),
        ]

    makers = {node.output[0]: node for node in model.graph.node}
    model = with_steps_at(model, grids, rounding)
    graph = model.graph
    for index, grid in enumerate(grids.values()):
        store(graph, f"step{index}", np.float32(grid.step))
        store(graph, f"zero{index}", np.uint8(grid.zero))
    largest = {
        makers[conv].input[1]: LARGEST_WEIGHT_ON_PIXELS if site.pixels else LARGEST_WEIGHT
        for site in grids
        for conv in site.convs
    }
    for stored in list(graph.initializer):
        if (name := stored.name) in largest:
            filters = to_array(stored)
            steps = np.maximum(abs(filters).max((1, 2, 3)), 1e-6) / np.float32(largest[name])
            integers = np.rint(filters / steps[:, None, None, None]).astype(np.int8)
            stored.CopyFrom(from_array(integers, f"{name}.int8"))
            zeros = np.zeros(len(steps), np.int8)
            grid_of_filters = (
                store(graph, f"{name}.step", steps),
                store(graph, f"{name}.zero", zeros),
            )
            inputs = [stored.name, *grid_of_filters]
            graph.node.insert(0, make_node("DequantizeLinear", inputs, [name], axis=0))
    return model


def with_steps_at(
    model: onnx.ModelProto, sites: Iterable[Site], steps: Callable[[int, str, str], list[NodeProto]]
) -> onnx.ModelProto:
    """A copy in which each site's maps pass through `steps(the site's index, source, result)`."""
    site_of = {name: index for index, site in enumerate(sites) for name in site.maps}
    edited = copy.deepcopy(model)
    del edited.graph.node[:]
    for node in model.graph.node:
        edited.graph.node.append(node)
        outputs = edited.graph.node[-1].output
        for place, name in enumerate(node.output):
            if name in site_of:
                outputs[place] = f"{name}.float"
                edited.graph.node.extend(steps(site_of[name], outputs[place], name))
    return edited


def store(graph: onnx.GraphProto, name: str, value: np.ndarray | np.generic) -> str:
    graph.initializer.append(from_array(np.asarray(value), name))
    return name
