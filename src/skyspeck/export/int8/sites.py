"""Chooses where in an exported graph maps are rounded to 8 bits.

A map is rounded where it is made, so that the runtime can merge that into the convolution that
makes it. Maps that are later joined share a scale, so that they can be joined as integers.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import onnx

MOVERS = {"Concat", "Split", "Resize", "MaxPool"}
"""Operators that only move values about."""
AMID_FLOATS = re.compile(r"/(omnikernel|spatial_gate|position)/")
"""Small convolutions inside gates and attention, whose other steps need floats."""


@dataclass(frozen=True)
class Site:
    """Maps that share a scale, and the convolutions that read them, by their outputs."""

    maps: tuple[str, ...]
    convs: tuple[str, ...] = ()
    pixels: bool = False
    """The picture itself, which 8 bits hold exactly."""


class _Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.makers = {made: node for node in graph.node for made in node.output}

    def sources(self, value: str) -> set[str]:
        """The maps whose values reach `value` unchanged."""
        node = self.makers[value]
        if node.op_type not in MOVERS:
            return {value}
        moved = node.input if node.op_type == "Concat" else node.input[:1]
        return {source for each in moved for source in self.sources(each)}

    def behind(self, value: str) -> set[str]:
        """All that `value` is worked out from."""
        seen, waiting = set(), [value]
        while waiting:
            if (value := waiting.pop()) in self.makers and value not in seen:
                seen.add(value)
                waiting += self.makers[value].input
        return seen

    def any_made_by(self, values: Iterable[str], operator: str) -> bool:
        return any(self.makers[value].op_type == operator for value in values)


def find_sites(model: onnx.ModelProto) -> list[Site]:
    """In running order. The two outputs are never rounded."""
    graph, stored = _Graph(model.graph), {each.name: each.dims for each in model.graph.initializer}
    box_towers = graph.behind("distances") - graph.behind("logits")
    # Towers of 3x3 filters and bins are heavy, and in float they run only where a score passes.
    shapes = [stored.get(name, []) for each in box_towers for name in graph.makers[each].input]
    heavy = graph.any_made_by(box_towers, "Softmax") and [3, 3] in [list(s)[2:] for s in shapes]
    floats = box_towers if heavy else set()
    sites: list[Site] = []
    for node in model.graph.node:
        learnt = node.op_type == "Conv" and node.input[1] in stored
        if learnt and node.output[0] not in floats and not AMID_FLOATS.search(node.name):
            maps, convs = graph.sources(node.input[0]), [node.output[0]]
            for other in [site for site in sites if maps.intersection(site.maps)]:
                sites.remove(other)
                maps, convs = maps.union(other.maps), [*other.convs, *convs]
            first = not sites and not graph.any_made_by(graph.behind(node.input[0]), "Conv")
            sites.append(Site(tuple(sorted(maps)), tuple(convs), first))
    return sites + _branches(model.graph, graph, sites)


def _branches(nodes: onnx.GraphProto, graph: _Graph, sites: list[Site]) -> list[Site]:
    """A shortcut's sum is merged into the convolution before it only if both terms are integers."""
    rounded = {each for site in sites for each in site.maps}
    convs = {each for site in sites for each in site.convs}
    return [
        Site((branch,))
        for shortcut, branch in (node.input for node in nodes.node if node.op_type == "Add")
        if branch in graph.makers.keys() - rounded
        and convs.intersection([branch, *graph.makers[branch].input[:1]])
        and graph.sources(shortcut) <= rounded
    ]
