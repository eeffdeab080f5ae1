"""A network as data: named nodes in running order, and pure edits of them.

A node with several inputs reads their concatenation. The last node, `head`, reads one per level.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from skyspeck.core.card import Node

Graph: TypeAlias = Mapping[str, Node]

IMAGE = "image"
HEAD = "head"


class Shape(NamedTuple):
    channels: int
    stride: int


def node(block: str, *inputs: str, **args: Any) -> Node:
    return Node(block=block, inputs=inputs, args=args)


def with_args(original: Node, **args: Any) -> Node:
    return original.but(args=original.args | args)


def insert_before(graph: Graph, name: str, added: Graph) -> Graph:
    items = list(graph.items())
    place = list(graph).index(name)
    return dict([*items[:place], *added.items(), *items[place:]])


def insert_after(graph: Graph, name: str, added: Graph) -> Graph:
    names = list(graph)
    return insert_before(graph, names[names.index(name) + 1], added)


def reading(original: Node, old: str, new: str) -> Node:
    """The node with its input `old`, if it has one, changed to `new`."""
    return original.but(inputs=tuple(new if name == old else name for name in original.inputs))


def shapes(graph: Graph) -> dict[str, Shape]:
    """What the image and each node but the head give to the nodes that read them."""
    known = {IMAGE: Shape(3, 1)}
    for name, part in graph.items():
        if name != HEAD:
            channels, stride = joined(known[source] for source in part.inputs)
            stride = (
                stride // 2 if part.block == "upsample" else stride * part.args.get("stride", 1)
            )
            known[name] = Shape(part.args.get("channels", channels), stride)
    return known


def joined(maps: Iterable[Shape]) -> Shape:
    """The shape of their concatenation."""
    channels, strides = zip(*maps, strict=True)
    return Shape(sum(channels), strides[0])
