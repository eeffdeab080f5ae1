"""The CBi paper's changes to a stock network. Each variant builds on CBi, not on another."""

from collections.abc import Iterable

from skyspeck.models.graph import Graph, insert_after, insert_before, node, reading
from skyspeck.models.skeleton import fusions, stages, with_units


def cbi(graph: Graph) -> Graph:
    """CBAM after the last stage, and an unweighted link from each stage to its bottom-up fusion."""
    last = stages(graph)[-1]
    edited = {name: reading(part, last, "trunk_cbam") for name, part in graph.items()}
    for name in fusions(graph):
        if name.startswith("bottom_up"):
            link = name.replace("bottom_up", "stage")
            edited[name] = edited[name].but(inputs=(*edited[name].inputs, link))
    return insert_after(edited, last, {"trunk_cbam": node("cbam", last)})


def cbi_v2(graph: Graph) -> Graph:
    """CBAM on each stage's output where the neck reads it."""
    graph = cbi(graph)
    read = {source for name in fusions(graph) for source in graph[name].inputs}
    for stage in filter(read.__contains__, stages(graph)):
        gated = f"cbam_{stage}"
        readers = {name: reading(graph[name], stage, gated) for name in fusions(graph)}
        graph = insert_after({**graph, **readers}, stage, {gated: node("cbam", stage)})
    return graph


def cbi_v3(graph: Graph) -> Graph:
    """The neck's blocks in "b" form."""
    return _in_b_form(cbi(graph), fusions(graph))


def cbi_v4(graph: Graph) -> Graph:
    """CBAM between each of the neck's concatenations and its block."""
    graph = cbi(graph)
    for name in fusions(graph):
        fusion, gated = graph[name], f"cbam_{name}"
        graph = insert_before(graph, name, {gated: node("cbam", *fusion.inputs)})
        graph = {**graph, name: fusion.but(inputs=(gated,))}
    return graph


def cbi_v5(graph: Graph) -> Graph:
    """Every block of the backbone and the neck in "b" form."""
    return _in_b_form(cbi(graph), stages(graph) + fusions(graph))


def _in_b_form(graph: Graph, names: Iterable[str]) -> Graph:
    """C3b and its like: CBAM takes the place of each innermost unit, inside the unit's shortcut."""
    return with_units(graph, names, lambda unit: "cbam")
