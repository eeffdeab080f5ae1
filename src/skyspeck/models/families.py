"""The stock YOLO families, as graphs. A number in a node's name is its level: stride 2 ** n."""

from collections.abc import Callable
from functools import partial

from skyspeck.models.graph import HEAD, IMAGE, Graph, node, with_args

V10_WIDTHS = {"n": (16, 32, 64, 128, 256), "s": (32, 64, 128, 256, 512)}
V10_COMPACT_NODES = {"n": ("bottom_up5",), "s": ("stage5", "bottom_up5")}


def yolov10(size: str) -> Graph:
    c1, c2, c3, c4, c5 = V10_WIDTHS[size]
    halve = partial(node, "conv", kernel=3, stride=2)
    stage = partial(node, "c2f", shortcut=True)
    fuse = partial(node, "c2f", repeats=1, shortcut=False)
    graph = {
        "stem": halve(IMAGE, channels=c1),
        "down2": halve("stem", channels=c2),
        "stage2": stage("down2", channels=c2, repeats=1),
        "down3": halve("stage2", channels=c3),
        "stage3": stage("down3", channels=c3, repeats=2),
        "down4": node("scdown", "stage3", channels=c4, stride=2),
        "stage4": stage("down4", channels=c4, repeats=2),
        "down5": node("scdown", "stage4", channels=c5, stride=2),
        "stage5": stage("down5", channels=c5, repeats=1),
        "pool": node("sppf", "stage5", channels=c5),
        "attend": node("psa", "pool"),
        "up4": node("upsample", "attend"),
        "top_down4": fuse("up4", "stage4", channels=c4),
        "up3": node("upsample", "top_down4"),
        "top_down3": fuse("up3", "stage3", channels=c3),
        "neck_down4": halve("top_down3", channels=c3),
        "bottom_up4": fuse("neck_down4", "top_down4", channels=c4),
        "neck_down5": node("scdown", "bottom_up4", channels=c4, stride=2),
        "bottom_up5": fuse("neck_down5", "attend", channels=c5),
        HEAD: node("dual", "top_down3", "bottom_up4", "bottom_up5"),
    }
    for name in V10_COMPACT_NODES[size]:
        graph[name] = with_args(graph[name], unit="cib7", shortcut=True)
    return graph


FAMILIES: dict[str, Callable[[], Graph]] = {
    f"yolov10{size}": partial(yolov10, size) for size in V10_WIDTHS
}
