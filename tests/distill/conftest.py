from types import SimpleNamespace

import pytest
import torch

from skyspeck.models.batch import IGNORE_CELL, Batch
from skyspeck.models.outputs import HeadOutputs, Outputs


def batch_of(images=1, side=640, boxes=(), owners=None):
    """With one row of padding, which must count for nothing."""
    count = len(boxes)
    return Batch(
        torch.zeros(1).expand(images, 3, side, side),
        torch.tensor([*boxes, [0, 0, 1, 1]], dtype=torch.float32),
        torch.zeros(count + 1, dtype=torch.long),
        torch.tensor([*(owners or [0] * count), 0]),
        torch.arange(count + 1) < count,
        torch.zeros(images, side // IGNORE_CELL, side // IGNORE_CELL, dtype=torch.bool),
    )


def tensor(values):
    return None if values is None else torch.as_tensor(values, dtype=torch.float32)


def of_map(channels, stride=8):
    """One image and one level, from nested lists of (channels, rows, columns)."""
    head = HeadOutputs(torch.zeros(1, 1, 1), torch.zeros(1, 1, 4, 16))
    return Outputs((tensor(channels)[None],), (stride,), {"nms": head})


def of_head(logits, sides=None, objectness=None):
    """One image with one row of cells, from values for each anchor."""
    anchors = len(logits)
    sides = torch.zeros(anchors, 4, 16) if sides is None else tensor(sides)
    head = HeadOutputs(tensor(logits)[None], sides[None])
    if objectness is not None:
        head = HeadOutputs(head.logits, head.sides, tensor(objectness)[None], torch.ones(1, 1, 2))
    return Outputs((torch.zeros(1, 1, 1, anchors),), (8,), {"nms": head})


def at_random(seed, kind="dfl", classes=3, images=2, channels=(8, 16)):
    """Outputs for 32 px inputs, at strides 8 and 16."""
    generator = torch.Generator().manual_seed(seed)

    def draw(*shape):
        return torch.randn(images, *shape, generator=generator)

    def head():
        anchors = 20 * (3 if kind == "anchored" else 1)
        sides = draw(anchors, 4, 16) if kind == "dfl" else draw(anchors, 4, 1).exp()
        anchored = (draw(anchors), torch.ones(2, 3, 2)) if kind == "anchored" else ()
        return HeadOutputs(draw(anchors, classes), sides, *anchored)

    features = draw(channels[0], 4, 4), draw(channels[1], 2, 2)
    names = ["nms"] if kind == "anchored" else ["nms", "nms-free"]
    return Outputs(features, (8, 16), {name: head() for name in names})


@pytest.fixture(scope="session")
def make():
    return SimpleNamespace(batch=batch_of, map=of_map, head=of_head, random=at_random)
