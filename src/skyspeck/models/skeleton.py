"""The layout that every YOLO family shares. A node named for level n has stride 2 ** n."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from skyspeck.core.card import Node
from skyspeck.models.graph import HEAD, IMAGE, Graph, node, with_args

FINEST_LEVEL = 3
HALVE = node("conv", kernel=3, stride=2)
USUAL_PARTS = {"stem": HALVE, "down": HALVE, "up": node("upsample"), "neck_down": HALVE}


def skeleton(
    widths: Sequence[int], repeats: Sequence[int], neck_repeats: int, parts: Mapping[str, Node]
) -> Graph:
    """A stem, stages, a context block, a two-way neck and a head.

    `widths` start at level 1, and the stages' `repeats` at level 2. `parts` gives the block for a
    role (`stage`) or for one node (`stage5`), without its inputs. The roles `pool`, `attend` and
    `lateral` may be left out.
    """
    parts, graph = {**USUAL_PARTS, **parts}, {}
    width, top = dict(enumerate(widths, 1)), len(widths)

    def add(role: str, level: int | str, *inputs: str, **usual: Any) -> str:
        name = f"{role}{level}"
        part = parts.get(name) or parts.get(role)
        if part is None:
            return inputs[0]
        graph[name] = node(part.block, *inputs, **(usual | part.args))
        return name

    last = add("stem", "", IMAGE, channels=width[1])
    for level, count in enumerate(repeats, 2):
        last = add("down", level, last, channels=width[level])
        last = add("stage", level, last, channels=width[level], repeats=count)
    last = add("attend", "", add("pool", "", last, channels=width[top]))

    passed_down = {}
    for level in reversed(range(FINEST_LEVEL, top)):
        passed_down[level + 1] = add("lateral", level + 1, last, channels=width[level])
        inputs = add("up", level, passed_down[level + 1]), f"stage{level}"
        last = add("top_down", level, *inputs, channels=width[level], repeats=neck_repeats)
    levels = [last]
    for level in range(FINEST_LEVEL + 1, top + 1):
        inputs = add("neck_down", level, levels[-1], channels=width[level - 1]), passed_down[level]
        levels.append(add("bottom_up", level, *inputs, channels=width[level], repeats=neck_repeats))
    add(HEAD, "", *levels)
    return graph


def stages(graph: Graph) -> list[str]:
    """The backbone's blocks, finest first."""
    return [name for name in graph if name.startswith("stage")]


def fusions(graph: Graph) -> list[str]:
    """The neck's blocks, each of which reads a concatenation."""
    return [name for name in graph if name.startswith(("top_down", "bottom_up"))]


def with_units(graph: Graph, names: Iterable[str], change: Callable[[str], str]) -> Graph:
    """Change the innermost unit of each named block. Area attention has none, and stays."""
    edited = dict(graph)
    for name in names:
        if graph[name].block != "area_stage":
            unit = graph[name].args.get("unit", "bottleneck")
            edited[name] = with_args(graph[name], unit=change(unit))
    return edited
