"""A network as data: named nodes in running order, and pure edits of them.

A node with several inputs reads their concatenation. The last node, `head`, reads one per level.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from skyspeck.core.card import Node

Graph: TypeAlias = Mapping[str, Node]

IMAGE = "image"
HEAD = "head"


def node(block: str, *inputs: str, **args: Any) -> Node:
    return Node(block=block, inputs=inputs, args=args)


def with_args(original: Node, **args: Any) -> Node:
    return original.but(args=original.args | args)


def insert_before(graph: Graph, name: str, added: Graph) -> Graph:
    items = list(graph.items())
    place = list(graph).index(name)
    return dict([*items[:place], *added.items(), *items[place:]])
