"""The stock YOLO families: for each, its sizes and the blocks that fill the skeleton's roles."""

from collections.abc import Callable
from functools import partial

from skyspeck.models.graph import HEAD, Graph, node, with_args
from skyspeck.models.skeleton import skeleton
from skyspeck.models.speck import SIZES as SPECK_SIZES
from skyspeck.models.speck import speck

V5_DEPTHS = {"n": 1, "s": 1, "m": 2, "l": 3, "x": 4}
V5_ANCHORS = {
    5: [
        [[10, 13], [16, 30], [33, 23]],
        [[30, 61], [62, 45], [59, 119]],
        [[116, 90], [156, 198], [373, 326]],
    ],
    6: [
        [[19, 27], [44, 40], [38, 94]],
        [[96, 68], [86, 152], [180, 137]],
        [[140, 301], [303, 264], [238, 542]],
        [[436, 615], [739, 380], [925, 792]],
    ],
}
"""COCO's, in pixels, by the coarsest level. Training fits others where these do not suit."""

V8_SIZES = {
    "n": (16, 256, 1),
    "s": (32, 512, 1),
    "m": (48, 576, 2),
    "l": (64, 512, 3),
    "x": (80, 640, 3),
}
"""The stem's width, which each level doubles, the largest width, and the depth."""

V9_SIZES = {
    "t": ((16, 32, 64, 96, 128), (0, 3, 3, 3), (48, 64)),
    "s": ((32, 64, 128, 192, 256), (0, 3, 3, 3), (96, 128)),
    "m": ((32, 128, 240, 360, 480), (1, 1, 1, 1), (184, 240)),
    "c": ((64, 256, 512, 512, 512), (1, 1, 1, 1), (256, 512)),
}
"""Widths, the stages' repeats, and the widths of the neck's two downsamplers."""
V9C_NARROW_NODES = ("down3", "top_down3")

V10_SIZES = V8_SIZES | {"b": (64, 512, 2)}
V10_COMPACT_NODES = {
    "n": ("bottom_up5",),
    "s": ("stage5", "bottom_up5"),
    "m": ("stage5", "bottom_up4", "bottom_up5"),
    "b": ("stage5", "top_down4", "bottom_up4", "bottom_up5"),
    "l": ("stage5", "top_down4", "bottom_up4", "bottom_up5"),
    "x": ("stage4", "stage5", "top_down4", "bottom_up4", "bottom_up5"),
}

V11_SIZES = V8_SIZES | {"m": (64, 512, 1), "l": (64, 512, 2), "x": (96, 768, 2)}

POOL = node("sppf")
FULL_HEAD = node("single", light=False)
NESTED = node("c2f", shortcut=True, nested=True)


def yolov5(size: str, top: int, anchored: bool) -> Graph:
    stem, depth = V8_SIZES[size][0], V5_DEPTHS[size]
    multiples = (1, 2, 4, 8, 16) if top == 5 else (1, 2, 4, 8, 12, 16)
    fuse = node("c3", shortcut=False, unit="pointwise")
    parts = {
        "stem": node("conv", kernel=6, stride=2, padding=2),
        "stage": with_args(fuse, shortcut=True),
        "pool": POOL,
        "lateral": node("conv"),
        "top_down": fuse,
        "bottom_up": fuse,
        HEAD: node("anchored", anchors=V5_ANCHORS[top]) if anchored else FULL_HEAD,
    }
    repeats = [depth * count for count in (1, 2, 3, 1, 1)[: top - 1]]
    return skeleton([stem * multiple for multiple in multiples], repeats, depth, parts)


def yolov8(size: str) -> Graph:
    return _like_yolov8(V8_SIZES[size], {HEAD: FULL_HEAD})


def yolov9(size: str) -> Graph:
    widths, repeats, neck_widths = V9_SIZES[size]
    halve = node("split_down" if size == "c" else "smooth_down", stride=2)
    parts = {
        "down": halve,
        "down2": node("conv", channels=2 * widths[0], kernel=3, stride=2),
        **dict.fromkeys(("stage", "top_down", "bottom_up"), node("elan", unit="rep")),
        "pool": POOL,
        "neck_down4": with_args(halve, channels=neck_widths[0]),
        "neck_down5": with_args(halve, channels=neck_widths[1]),
        HEAD: FULL_HEAD,
    }
    if size == "c":
        parts |= dict.fromkeys(("stage2", "stage3"), with_args(parts["stage"], share=0.25))
        parts |= {name: with_args(parts[name[:-1]], channels=256) for name in V9C_NARROW_NODES}
    return skeleton(widths, repeats, repeats[-1], parts)


def yolov10(size: str) -> Graph:
    compact = node("c2f", shortcut=True, unit="cib7" if size in "ns" else "cib")
    parts = {
        **dict.fromkeys(("down4", "down5", "neck_down5"), node("scdown", stride=2)),
        **dict.fromkeys(V10_COMPACT_NODES[size], compact),
        "attend": node("psa"),
        HEAD: node("dual"),
    }
    return _like_yolov8(V10_SIZES[size], parts)


def yolo11(size: str) -> Graph:
    return _like_yolo11(size, _pool_and_attend(size))


def yolo12(size: str) -> Graph:
    depth = V11_SIZES[size][2]
    stage = node("area_stage", repeats=2 * depth)
    if size in "lx":
        stage = with_args(stage, expansion=1.2, gated=True)
    parts = {
        "stage4": with_args(stage, areas=4),
        "stage5": with_args(stage, areas=1),
        **dict.fromkeys(("top_down", "bottom_up"), with_args(NESTED, bypass=False)),
    }
    return _like_yolo11(size, parts)


def yolo26(size: str) -> Graph:
    parts = {
        **_pool_and_attend(size),
        "pool": with_args(POOL, activate=False, shortcut=True),
        **dict.fromkeys(("top_down", "bottom_up"), NESTED),
        "bottom_up5": node("c2f", repeats=1, shortcut=True, unit="squeezed", attend=True),
        HEAD: node("dual", bins=1),
    }
    return _like_yolo11(size, parts)


def _like_yolov8(size: tuple[int, int, int], changes: Graph) -> Graph:
    stem, widest, depth = size
    parts = {
        "stage": node("c2f", shortcut=True),
        "pool": POOL,
        **dict.fromkeys(("top_down", "bottom_up"), node("c2f", shortcut=False)),
    }
    repeats = (depth, 2 * depth, 2 * depth, depth)
    return skeleton(_doubling(stem, widest), repeats, depth, {**parts, **changes})


def _like_yolo11(size: str, changes: Graph) -> Graph:
    stem, widest, depth = V11_SIZES[size]
    widths = _doubling(stem, widest)
    light = node("c2f", shortcut=True, unit="squeezed") if size in "ns" else NESTED
    parts = {
        "stage": NESTED,
        "stage2": with_args(light, channels=widths[2], share=0.25),
        "stage3": with_args(light, channels=widths[3], share=0.25),
        **dict.fromkeys(("top_down", "bottom_up"), light),
        "bottom_up5": NESTED,
        HEAD: node("single"),
    }
    return skeleton(widths, [depth] * 4, depth, {**parts, **changes})


def _pool_and_attend(size: str) -> Graph:
    return {"pool": POOL, "attend": node("psa", repeats=V11_SIZES[size][2])}


def _doubling(stem: int, widest: int) -> list[int]:
    return [min(stem << level, widest) for level in range(5)]


_PATTERNS: dict[str, tuple[str, Callable[[str], Graph]]] = {
    "yolov5{}": ("nsmlx", partial(yolov5, top=5, anchored=True)),
    "yolov5{}6": ("nsmlx", partial(yolov5, top=6, anchored=True)),
    "yolov5{}u": ("nsmlx", partial(yolov5, top=5, anchored=False)),
    "yolov5{}6u": ("nsmlx", partial(yolov5, top=6, anchored=False)),
    "yolov8{}": ("nsmlx", yolov8),
    "yolov9{}": ("tsmc", yolov9),
    "yolov10{}": ("nsmblx", yolov10),
    "yolo11{}": ("nsmlx", yolo11),
    "yolo12{}": ("nsmlx", yolo12),
    "yolo26{}": ("nsmlx", yolo26),
    "speck-{}": ("".join(SPECK_SIZES), speck),
}
FAMILIES: dict[str, Callable[[], Graph]] = {
    pattern.format(size): partial(build, size)
    for pattern, (sizes, build) in _PATTERNS.items()
    for size in sizes
}
USUAL_SIZES = [
    pattern.format(size) for pattern, (sizes, _) in _PATTERNS.items() for size in sizes[:3]
]
"""The three smallest of each family. The larger ones are there for imported weights."""
