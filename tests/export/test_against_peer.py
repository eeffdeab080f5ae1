"""The same weights give the same outputs here as in the program that wrote them.

SKYSPECK_PEER_PYTHON names the Python of an environment that has Ultralytics.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from skyspeck import import_model
from skyspeck.losses.anchored import anchored_losses
from skyspeck.models.batch import Batch
from skyspeck.models.families import FAMILIES
from skyspeck.models.weights import load_weights

SPREAD = ["yolov5n", "yolov5n6u", "yolov8n", "yolov9t", "yolov10n", "yolo11n", "yolo12n", "yolo26n"]
OTHERS = [arch for arch in FAMILIES if arch.startswith("yolo") and arch not in SPREAD]


def peer_checkpoints(factory, archs):
    if not (python := os.environ.get("SKYSPECK_PEER_PYTHON")):
        pytest.skip("needs SKYSPECK_PEER_PYTHON")
    folder = factory.mktemp("peer")
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLOv5_AUTOINSTALL": "false"}
    subprocess.run(
        [python, Path(__file__).with_name("peer_checkpoints.py"), folder, *archs],
        env=os.environ | offline | {"YOLO_CONFIG_DIR": str(folder)},
        check=True,
    )
    return folder


@pytest.fixture(scope="module")
def spread(tmp_path_factory):
    return peer_checkpoints(tmp_path_factory, [*SPREAD, "yolo11n-fused"])


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    return peer_checkpoints(tmp_path_factory, OTHERS)


def both_outputs(folder, arch, suffix=""):
    if not (checkpoint := folder / f"{arch}{suffix}.pt").exists():
        pytest.skip("needs the yolov5 package beside Ultralytics")
    out = checkpoint.with_suffix(".safetensors")
    card = import_model(checkpoint, out)
    assert (card.arch, card.classes, card.window) == (arch, ("kind 0", "kind 1", "kind 2"), None)
    stored = np.load(checkpoint.with_suffix(".npz"))
    theirs = {name: torch.tensor(array) for name, array in stored.items()}
    with torch.no_grad():
        ours = load_weights(out)[0](theirs["images"])
    out.unlink()
    return ours, theirs


def assert_same_outputs(ours, theirs, tolerance=1e-4):
    def close(a, b, tolerance=tolerance):
        torch.testing.assert_close(a, b, atol=tolerance, rtol=0)

    if "decoded" in theirs:
        centres, sides = theirs["decoded"][..., :4].split(2, 2)
        close(ours.boxes("nms"), torch.cat([centres - sides / 2, centres + sides / 2], 2), 1e-2)
        close(ours.heads["nms"].objectness, theirs["raw"][..., 4])
        close(ours.heads["nms"].logits, theirs["raw"][..., 5:])
        return
    assert len(theirs) == 1 + 2 * len(ours.heads)
    for name, head in ours.heads.items():
        assert head.logits[0, :384].std(0).min() > 0.02
        close(head.logits, theirs[f"{name} scores"])
        close(head.sides.flatten(2), theirs[f"{name} boxes"])


@pytest.mark.parametrize("arch", SPREAD)
def test_each_family(spread, arch):
    assert_same_outputs(*both_outputs(spread, arch))


@pytest.mark.slow
@pytest.mark.parametrize("arch", OTHERS)
def test_every_other_size(others, arch):
    assert_same_outputs(*both_outputs(others, arch))


def test_a_fused_checkpoint(spread):
    assert_same_outputs(*both_outputs(spread, "yolo11n", "-fused"), tolerance=1e-3)


def test_the_anchored_loss_is_the_original(spread, monkeypatch):
    monkeypatch.setattr("skyspeck.losses.anchored.MIN_QUALITY", 0)
    ours, theirs = both_outputs(spread, "yolov5n")
    order = torch.arange(len(theirs["truth"]))
    batch = Batch(theirs["images"], theirs["truth"], order % 3, 0 * order, order >= 0, None)
    terms = anchored_losses(ours, batch, torch.ones(1, 384 + 96 + 24, dtype=torch.bool))
    unscaled = [terms["box"], terms["obj"] * 640**2 / (128 * 192), terms["cls"] * 80 / 3]
    torch.testing.assert_close(torch.stack(unscaled), theirs["losses"], atol=0, rtol=1e-4)


@pytest.mark.slow
def test_a_trained_checkpoint_keeps_its_score(cli, shared, tmp_path):
    out = tmp_path / "imported.safetensors"
    import_model(shared / "peer" / "yolo26n-visdrone.pt", out, size=1280)
    scores = json.loads(cli("eval", shared / "data" / "visdrone", "--model", out, "--json").out)
    # Ultralytics' own figures. Ours move by 0.2 between float32 and bfloat16.
    assert (scores["AP"], scores["AP50"]) == pytest.approx((5.24, 10.41), abs=0.4)
