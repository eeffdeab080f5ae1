"""The papers' changes to a stock network, each a pure function of its graph."""

from collections.abc import Callable

from skyspeck.models.graph import Graph, insert_before, node, with_args


def wtconv(graph: Graph) -> Graph:
    """C2f_WTConv in every stage of the backbone."""
    stages = (name for name in graph if name.startswith("stage"))
    return {**graph, **{name: with_args(graph[name], unit="wavelet") for name in stages}}


def rfcbam(graph: Graph) -> Graph:
    """RFCBAMConv as the two downsamplers after the stem."""
    edited = dict(graph)
    for name in ("down2", "down3"):
        channels = graph[name].args["channels"]
        edited[name] = node("rfcbam", *graph[name].inputs, channels=channels, stride=2)
    return edited


def soep(graph: Graph) -> Graph:
    """Bring stride-4 detail into the stride-8 fusion, through SPDConv and CSP-OmniKernel."""
    fusion = graph["top_down3"]
    added = {
        "detail3": node("spdconv", "stage2", channels=fusion.args["channels"], stride=2),
        "omni3": node("csp_omnikernel", "detail3", *fusion.inputs),
    }
    return {**insert_before(graph, "top_down3", added), "top_down3": fusion.but(inputs=("omni3",))}


MODIFICATIONS: dict[str, Callable[[Graph], Graph]] = {"wt": wtconv, "rfcbam": rfcbam, "soep": soep}
