"""Our own family, sized by measured CPU latency for tiny objects at their native resolution."""

from skyspeck.models.graph import HEAD, Graph, node
from skyspeck.models.skeleton import skeleton

SIZES = {
    "n": ((16, 32, 64, 96), (1, 1, 3), 1),
    "s": ((16, 32, 96, 160), (1, 2, 3), 1),
    "m": ((32, 64, 128, 256), (1, 2, 4), 2),
}
"""Widths from stride 2 to 16, units in each stage from stride 4, and units in the neck."""


def speck(size: str) -> Graph:
    """Dense 3x3 convolutions, which run at a CPU's peak rate, and no block that sees a whole input.

    There is no stride-32 level and no way back up the neck: large objects are read from `stage4`.
    """
    widths, repeats, neck_repeats = SIZES[size]
    halve, stack = node("relu_conv", kernel=3, stride=2), node("stack", unit="plain")
    parts = {
        **dict.fromkeys(("stem", "down"), halve),
        **dict.fromkeys(("stage", "top_down"), stack),
        "lateral": node("relu_conv"),
        HEAD: node("single", pointwise=[64, widths[2]]),
    }
    graph = dict(skeleton(widths, repeats, neck_repeats, parts))
    del graph["neck_down4"]
    return graph | {HEAD: graph[HEAD].but(inputs=("top_down3", "stage4"))}
