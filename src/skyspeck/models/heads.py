"""Detection heads: class logits and box sides at every cell of each level."""

import math
import re
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from skyspeck.core.card import Head
from skyspeck.models.blocks.conv import Conv, depthwise
from skyspeck.models.outputs import HeadKind, HeadOutputs

BINS = 16
CLASS_OUTPUT = r".*\.classes\.\d+\.\d+\.(weight|bias)"


class Towers(nn.Module):
    """One head: a box tower and a light class tower for each level."""

    def __init__(self, inputs: Sequence[int], strides: Sequence[int], classes: int) -> None:
        super().__init__()
        box_width, class_width = max(inputs[0] // 4, 4 * BINS), max(inputs[0], min(classes, 100))
        self.boxes = nn.ModuleList(_box_tower(level, box_width) for level in inputs)
        self.classes = nn.ModuleList(
            _class_tower(level, class_width, classes, stride)
            for level, stride in zip(inputs, strides, strict=True)
        )

    def forward(self, features: Sequence[Tensor]) -> HeadOutputs:
        sides = _per_anchor(self.boxes, features)
        return HeadOutputs(
            _per_anchor(self.classes, features), sides.reshape(sides.shape[0], -1, 4, BINS)
        )


class Heads(nn.ModuleDict):
    """YOLOv10's pair: a one-to-many head that trains the network, and a one-to-one head."""

    kind: HeadKind = "dfl"

    def __init__(self, inputs: Sequence[int], strides: Sequence[int], classes: int) -> None:
        super().__init__({name: Towers(inputs, strides, classes) for name in ("nms", "nms-free")})

    def forward(self, features: Sequence[Tensor]) -> dict[Head, HeadOutputs]:
        seen: dict[Head, Sequence[Tensor]] = {
            "nms": features,
            "nms-free": [level.detach() for level in features],
        }
        return {name: self[name](levels) for name, levels in seen.items() if name in self}

    def class_outputs(self) -> set[str]:
        """The names of the tensors that have a row for each class."""
        return {name for name in self.state_dict() if re.fullmatch(CLASS_OUTPUT, name)}


def _box_tower(inputs: int, width: int) -> nn.Module:
    last = nn.Conv2d(width, 4 * BINS, 1)
    assert last.bias is not None
    # Boxes start about three strides wide, not fifteen, so they overlap tiny objects at once.
    last.bias.data = -0.5 * torch.arange(BINS).repeat(4)
    return nn.Sequential(Conv(inputs, width, 3), Conv(width, width, 3), last)


def _class_tower(inputs: int, width: int, classes: int, stride: int) -> nn.Module:
    last = nn.Conv2d(width, classes, 1)
    assert last.bias is not None
    # Scores start at the chance of a cell holding one of five objects in a 640 px picture.
    nn.init.constant_(last.bias, math.log(5 / classes * (stride / 640) ** 2))
    return nn.Sequential(
        depthwise(inputs, 3), Conv(inputs, width), depthwise(width, 3), Conv(width, width), last
    )


def _per_anchor(towers: nn.ModuleList, features: Sequence[Tensor]) -> Tensor:
    maps = (tower(level) for tower, level in zip(towers, features, strict=True))
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1)
