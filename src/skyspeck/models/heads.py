"""Detection heads: class logits and box sides at every cell of each level."""

import math
import re
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from skyspeck.core.card import Head, Node
from skyspeck.models.blocks.conv import Conv, ReluConv, depthwise
from skyspeck.models.graph import Shape
from skyspeck.models.outputs import HeadKind, HeadOutputs

BINS = 16
CLASS_OUTPUT = r".*\.(classes\.\d+|outputs)\.\d+\.(weight|bias)"
HEAD_NAMES: dict[str, tuple[Head, ...]] = {
    "single": ("nms",),
    "anchored": ("nms",),
    "dual": ("nms", "nms-free"),
}
BOX_AND_OBJECTNESS = 5


class Towers(nn.Module):
    """An anchor-free head: a box tower and a class tower for each level.

    A `light` class tower is made of depthwise and 1x1 convolutions. With `pointwise`, the box
    and class towers each have one hidden 1x1 convolution, of these two widths.
    """

    per_cell = 1

    def __init__(
        self,
        levels: Sequence[Shape],
        classes: int,
        bins: int = BINS,
        light: bool = True,
        pointwise: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.bins = bins
        self.kind: HeadKind = "dfl" if bins > 1 else "direct"
        finest = levels[0].channels
        box_width, class_width = max(16, finest // 4, 4 * bins), max(finest, min(classes, 100))
        box_width, class_width = pointwise or (box_width, class_width)
        box_form = "pointwise" if pointwise else "full"
        class_form = "light" if light and not pointwise else box_form
        self.boxes = nn.ModuleList(_box_tower(level, box_width, bins, box_form) for level in levels)
        self.classes = nn.ModuleList(
            _class_tower(level, class_width, classes, class_form) for level in levels
        )

    def forward(self, features: Sequence[Tensor]) -> HeadOutputs:
        sides = torch.cat(_per_cell(self.boxes, features), 1)
        logits = torch.cat(_per_cell(self.classes, features), 1)
        return HeadOutputs(logits, sides.reshape(sides.shape[0], -1, 4, self.bins))


class Anchored(nn.Module):
    """YOLOv5's head: one 1x1 convolution gives each anchor box a change, objectness and classes.

    `anchors` are widths and heights in pixels, for each level.
    """

    kind: HeadKind = "anchored"
    anchor_boxes: Tensor

    def __init__(
        self, levels: Sequence[Shape], classes: int, anchors: Sequence[Sequence[Sequence[float]]]
    ) -> None:
        super().__init__()
        self.strides = [level.stride for level in levels]
        self.per_cell, self.widths = len(anchors[0]), [2, 2, 1, classes]
        self.register_buffer("anchor_boxes", torch.tensor(anchors).float(), persistent=False)
        self.outputs = nn.ModuleList(
            _anchored_output(level, self.per_cell, classes) for level in levels
        )

    def forward(self, features: Sequence[Tensor]) -> HeadOutputs:
        levels = []
        for level, cells in enumerate(_per_cell(self.outputs, features)):
            rows = cells.reshape(cells.shape[0], -1, self.per_cell, sum(self.widths))
            shift, stretch, objectness, logits = rows.split(self.widths, 3)
            # The centre can move a stride each way, and a side can reach four times the anchor's.
            shift, stretch = 2 * shift.float().sigmoid() - 1, stretch.float().sigmoid()
            half = stretch * stretch * (2 * self.anchor_boxes[level] / self.strides[level])
            levels.append((logits, torch.cat([half - shift, half + shift], 3), objectness))
        logits, sides, objectness = (
            torch.cat(parts, 1).flatten(1, 2) for parts in zip(*levels, strict=True)
        )
        return HeadOutputs(logits, sides[..., None], objectness[..., 0], self.anchor_boxes)


class Heads(nn.ModuleDict):
    """A one-to-many head, which trains the network, and in YOLOv10 and YOLO26 a one-to-one head."""

    kind: HeadKind
    per_cell: int

    def __init__(self, head: Node, levels: Sequence[Shape], classes: int) -> None:
        build = Anchored if head.block == "anchored" else Towers
        heads = {name: build(levels, classes, **head.args) for name in HEAD_NAMES[head.block]}
        super().__init__({str(name): built for name, built in heads.items()})
        self.kind, self.per_cell = heads["nms"].kind, heads["nms"].per_cell

    def forward(self, features: Sequence[Tensor]) -> dict[Head, HeadOutputs]:
        seen: dict[Head, Sequence[Tensor]] = {
            "nms": features,
            "nms-free": [level.detach() for level in features],
        }
        return {name: self[name](levels) for name, levels in seen.items() if name in self}

    def class_outputs(self) -> set[str]:
        """The names of the tensors whose rows, for each anchor of a cell, end with the classes."""
        return {name for name in self.state_dict() if re.fullmatch(CLASS_OUTPUT, name)}


def _hidden_layers(inputs: int, width: int, form: str) -> list[nn.Module]:
    if form == "pointwise":
        return [ReluConv(inputs, width)]
    if form == "light":
        return [depthwise(inputs, 3), Conv(inputs, width), depthwise(width, 3), Conv(width, width)]
    return [Conv(inputs, width, 3), Conv(width, width, 3)]


def _box_tower(level: Shape, width: int, bins: int, form: str) -> nn.Module:
    last = nn.Conv2d(width, 4 * bins, 1)
    assert last.bias is not None
    # Boxes start about three strides wide, not fifteen, so they overlap tiny objects at once.
    last.bias.data = -0.5 * torch.arange(bins).repeat(4) if bins > 1 else torch.full([4], 1.5)
    return nn.Sequential(*_hidden_layers(level.channels, width, form), last)


def _class_tower(level: Shape, width: int, classes: int, form: str) -> nn.Module:
    last = nn.Conv2d(width, classes, 1)
    assert last.bias is not None
    nn.init.constant_(last.bias, _log_chance(5 / classes, level.stride))
    return nn.Sequential(*_hidden_layers(level.channels, width, form), last)


def _anchored_output(level: Shape, per_cell: int, classes: int) -> nn.Module:
    output = nn.Conv2d(level.channels, per_cell * (BOX_AND_OBJECTNESS + classes), 1)
    assert output.bias is not None
    rows = output.bias.data.view(per_cell, -1)
    rows[:, BOX_AND_OBJECTNESS - 1] += _log_chance(8, level.stride)
    # A lone class is never trained, so it starts, and stays, all but certain.
    rows[:, BOX_AND_OBJECTNESS:] += math.log(0.6 / max(classes - 1, 1e-5))
    return output


def _log_chance(objects: float, stride: int) -> float:
    """Scores start at the chance of a cell holding one of so many objects in a 640 px picture."""
    return math.log(objects * (stride / 640) ** 2)


def _per_cell(towers: Iterable[nn.Module], features: Sequence[Tensor]) -> list[Tensor]:
    """(batch, cells, outputs) for each level."""
    maps = (tower(level) for tower, level in zip(towers, features, strict=True))
    return [level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps]
