"""What a checkpoint's numbered layers are made of, in terms that compare with our nodes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from skyspeck.export.importer.inert import Inert, as_tensor

BLOCKS_FOR = {
    "Conv": ("conv",),
    "AConv": ("smooth_down",),
    "ADown": ("split_down",),
    "SCDown": ("scdown",),
    "C3": ("c3",),
    "A2C2f": ("area_stage", "c2f"),
    "Upsample": ("upsample",),
    **dict.fromkeys(("C2f", "C2fCIB", "C3k2"), ("c2f",)),
    **dict.fromkeys(("ELAN1", "RepNCSPELAN4"), ("elan",)),
    **dict.fromkeys(("SPPF", "SPPELAN"), ("sppf",)),
    **dict.fromkeys(("PSA", "C2PSA"), ("psa",)),
    **dict.fromkeys(("Detect", "v10Detect"), ("single", "dual", "anchored")),
}
"""The blocks that each kind of layer can be."""
FIRST_CHILDREN = {
    **dict.fromkeys(("C2f", "C2fCIB", "C3k2", "A2C2f", "C2PSA"), ("cv1", "m")),
    **dict.fromkeys(("C3", "C3k", "RepCSP"), ("cv1", "m")),
    **dict.fromkeys(("Attention", "AAttn"), ("qkv", "pe")),
    **dict.fromkeys(("Detect", "v10Detect"), ("cv2", "cv3", "one2one_cv2", "one2one_cv3")),
    "PSA": ("cv1", "attn", "ffn"),
}
"""With these in front, a module's children are in the order of our block's."""
UNITS = {"Bottleneck", "RepBottleneck", "CIB"}
CONVOLUTIONS = {"Conv", "DWConv"}
KNOWN = {
    *BLOCKS_FOR,
    *FIRST_CHILDREN,
    *UNITS,
    *CONVOLUTIONS,
    *("PSABlock", "ABlock", "RepConv", "RepVGGDW", "DFL", "Concat", "Sequential", "ModuleList"),
    *("Conv2d", "BatchNorm2d", "MaxPool2d", "SiLU", "Identity"),
}
STOCK_SETTINGS: dict[str, dict[str, object]] = {
    "MaxPool2d": {"kernel_size": 5},
    "SPPF": {"n": 3},
    "Upsample": {"mode": "nearest", "scale_factor": 2},
    "Conv2d": {"dilation": (1, 1), "padding_mode": "zeros"},
}
MOST_MODULES = 5000


class NotStock(Exception):
    """The way in which a checkpoint's network is none of ours."""


@dataclass(frozen=True)
class Filter:
    """A convolution, with the normalisation and activation that follow it."""

    conv: Inert
    norm: Inert | None = None
    activates: bool = False


@dataclass(frozen=True)
class Layer:
    number: int
    module: Inert
    inputs: tuple[int, ...]
    """Places in the list of layers, which leaves concatenations out. The image is -1."""
    parts: list[Inert]
    """The module and all those inside it."""
    filters: list[Filter]

    @property
    def shortcuts(self) -> int:
        return sum(bool(p.state.get("add")) for p in self.parts if p.kind in {*UNITS, "SPPF"})

    @property
    def attentions(self) -> list[tuple[int, int]]:
        """The heads and areas of each."""
        states = (part.state for part in self.parts if part.kind in ("Attention", "AAttn"))
        return [(state["num_heads"], state.get("area", 1)) for state in states]


def read_layers(model: Inert) -> list[Layer]:
    layers: list[Layer] = []
    places: list[tuple[int, ...]] = []
    for number, module in enumerate(children(children(model)["model"]).values()):
        sources = module.state["f"] if isinstance(module.state["f"], list) else [module.state["f"]]
        inputs = tuple(place for source in sources for place in places[source]) if places else (-1,)
        parts = list(itertools.islice(_walk(module), MOST_MODULES))
        for part in parts:
            _check_stock(number, part)
        places.append(inputs if module.kind == "Concat" else (len(layers),))
        if module.kind != "Concat":
            layers.append(Layer(number, module, inputs, parts, _filters(parts)))
    return layers


def children(module: Inert) -> dict[str, Inert]:
    return {name: child for name, child in module.state["_modules"].items() if child is not None}


def tensor(module: Inert, name: str) -> Tensor | None:
    """A parameter or buffer of the module's own."""
    stored = module.state["_parameters"].get(name) or module.state["_buffers"].get(name)
    return None if stored is None else as_tensor(stored)


def _walk(module: Inert) -> Iterator[Inert]:
    yield module
    # DFL holds only the constants 0 to 15.
    inner = {} if module.kind == "DFL" else children(module)
    for name in dict.fromkeys([*FIRST_CHILDREN.get(module.kind, ()), *inner]):
        if name in inner:
            yield from _walk(inner[name])


def _check_stock(number: int, part: Inert) -> None:
    if part.kind not in KNOWN:
        raise NotStock(f"layer {number} has a {part.kind[:40]!r}, which no supported family has")
    for name, usual in STOCK_SETTINGS.get(part.kind, {}).items():
        if part.state.get(name, usual) != usual:
            raise NotStock(f"layer {number} has a {part.kind} whose {name} is not {usual}")


def _filters(parts: list[Inert]) -> list[Filter]:
    wrapped = {}
    for inner in (children(part) for part in parts if part.kind in CONVOLUTIONS):
        wrapped[inner["conv"]] = Filter(inner["conv"], inner.get("bn"), inner["act"].kind == "SiLU")
    return [wrapped.get(part, Filter(part)) for part in parts if part.kind == "Conv2d"]
