"""The papers' changes to a stock network, each a pure function of its graph."""

from collections.abc import Callable
from functools import partial

from skyspeck.models import cbi
from skyspeck.models.graph import Graph, insert_before, node
from skyspeck.models.skeleton import stages, with_units

WAVELET_UNITS = {"pointwise": "pointwise_wavelet", "rep": "rep_wavelet"}


def wtconv(graph: Graph) -> Graph:
    """WTConv as the second convolution of each unit in the backbone: in a C2f, C2f_WTConv."""
    return with_units(graph, stages(graph), lambda unit: WAVELET_UNITS.get(unit, "wavelet"))


def rfcbam(graph: Graph, **args: str) -> Graph:
    """RFCBAMConv as the two downsamplers after the stem."""
    edited = dict(graph)
    for name in ("down2", "down3"):
        channels = graph[name].args["channels"]
        edited[name] = node("rfcbam", *graph[name].inputs, channels=channels, stride=2, **args)
    return edited


def soep(graph: Graph) -> Graph:
    """Bring stride-4 detail into the stride-8 fusion, through SPDConv and CSP-OmniKernel."""
    fusion = graph["top_down3"]
    added = {
        "detail3": node("spdconv", "stage2", channels=fusion.args["channels"], stride=2),
        "omni3": node("csp_omnikernel", "detail3", *fusion.inputs),
    }
    return {**insert_before(graph, "top_down3", added), "top_down3": fusion.but(inputs=("omni3",))}


CBI_FORMS: dict[str, Callable[[Graph], Graph]] = {
    "cbi": cbi.cbi,
    "cbi-v2": cbi.cbi_v2,
    "cbi-v3": cbi.cbi_v3,
    "cbi-v4": cbi.cbi_v4,
    "cbi-v5": cbi.cbi_v5,
}
MODIFICATIONS: dict[str, Callable[[Graph], Graph]] = {
    **CBI_FORMS,
    "wt": wtconv,
    "rfcbam": rfcbam,
    "rfcbam-paper": partial(rfcbam, form="paper"),
    "soep": soep,
}
"""By suffix, in the order in which they apply."""
