"""Architectures train, export, and give PyTorch's answers in both runtimes."""

import os

import numpy as np
import pytest
import torch

from skyspeck.core.card import ModelCard, View
from skyspeck.export.onnx import write_onnx
from skyspeck.infer.openvino import OpenVinoBackend
from skyspeck.models.archs import graph_for, listed_names
from skyspeck.models.batch import IGNORE_CELL, Batch
from skyspeck.models.devices import on_device
from skyspeck.models.network import Network
from skyspeck.models.outputs import distances
from skyspeck.train.recipe import Recipe
from skyspeck.train.step import Learner

SPREAD = [
    "yolov5n6-cbi-v2",
    "yolov5nu-wrs-paper",
    "yolov8n-cbi-v5",
    "yolov9t",
    "yolo11n-cbi-v3",
    "yolo12n",
    "yolo26n-cbi-v4",
    "speck-n",
]
UNLISTED = ["yolov9t-wrs", "yolov9c", "yolo11n-cbi-v4-wrs", "yolo12n-wrs", "yolo12l", "yolo26n-wrs"]
UNLISTED += ["speck-n-cbi-v4-wrs", "speck-n-cbi-v5"]
OTHERS = [name for name in (*listed_names(), *UNLISTED) if name not in SPREAD]
SHAPE = (128, 192)


def squares(side):
    """Two noisy pictures, with a bright square of its own class in each."""
    boxes = torch.tensor([[8, 12, 22, 26], [30, 34, 54, 58.0]])
    images = 0.3 * torch.rand(2, 3, side, side)
    for number, (left, top, right, bottom) in enumerate(boxes.int().tolist()):
        images[number, number, top:bottom, left:right] = 1
    ignored = torch.zeros(2, side // IGNORE_CELL, side // IGNORE_CELL, dtype=torch.bool)
    both = torch.arange(2)
    images = images.contiguous(memory_format=torch.channels_last)
    return Batch(images, boxes, both, both, both >= 0, ignored)


def built(arch):
    torch.manual_seed(0)
    network = Network(graph_for(arch), 2)
    network.set_window(side := 2 * max(*network.strides, 32))
    return on_device(network, torch.device("cpu")), side


def settle(network, images):
    """Take BatchNorm's statistics from these images. At their initial values the signal dies."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            # Where SiLU bends most, a deep random network is chaotic, and blows up rounding errors.
            module.weight *= 0.5
            module.bias += 1
    network.train()(images)
    return network.eval()


@pytest.mark.parametrize(
    "arch", [*SPREAD, *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)]
)
def test_trains_a_step_and_exports(arch, tmp_path, monkeypatch):
    network, side = built(arch)
    before = [weight.clone() for weight in network.parameters()]
    learner = Learner(network, None, Recipe(optimiser="sgd", batch=2))
    reached = []
    for weight in network.parameters():
        weight.register_post_accumulate_grad_hook(reached.append)
    assert learner.step(squares(side), lr=0.01, steps_done=0)
    assert len(reached) == len(before) and not torch.equal(before[0], next(network.parameters()))

    pixels = np.random.default_rng(0).integers(0, 256, (2, *SHAPE, 3), np.uint8)
    images = torch.tensor(pixels).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        head = settle(network, images)(images).heads["nms"]
    expected = head.score_logits(), distances(head.sides)
    assert expected[0][:, : 16 * 24].std(1).min() > 0.02

    card = ModelCard(
        arch=arch,
        graph=network.graph,
        classes=("a", "b"),
        strides=network.strides,
        window=side,
        view=View(size=640),
    )
    if arch not in SPREAD:  # The export's own check repeats the one below.
        monkeypatch.setattr("skyspeck.export.onnx._error_against_torch", lambda *_: 0)
    write_onnx(path := tmp_path / "model.onnx", network, card)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for got in (
        OpenVinoBackend(path, exact=True)(pixels, many=False),
        onnxruntime.InferenceSession(path, options).run(None, {"images": pixels}),
    ):
        torch.testing.assert_close(tuple(map(torch.tensor, got)), expected, atol=1e-3, rtol=0)
    path.unlink()


@pytest.mark.parametrize("arch", ["yolov5n", "yolo26n", "speck-n"])
def test_each_kind_of_head_learns_two_pictures(arch):
    network, side = built(arch)
    batch, learner = squares(side), Learner(network, None, Recipe(batch=2))
    for step in range(60):
        learner.step(batch, lr=0.004 * (1 - step / 60), steps_done=step)
    with torch.no_grad():
        outputs = network(batch.images)
    scores, classes = outputs.heads["nms"].score_logits().max(2)
    best = batch.owners, scores.argmax(1)
    assert classes[best].tolist() == [0, 1]
    torch.testing.assert_close(outputs.boxes("nms")[best], batch.boxes, atol=3, rtol=0)
