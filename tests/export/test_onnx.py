import os

import numpy as np
import onnx
import pytest
import torch

from skyspeck import Detector, SkyspeckError, export_model
from skyspeck.infer.openvino import OpenVinoBackend
from skyspeck.models.blocks.spectral import ByMatrices
from skyspeck.models.deployed import Deployed
from skyspeck.models.weights import load_weights, save_weights


@pytest.fixture(scope="module")
def weights(tiny_run, tmp_path_factory):
    """With BatchNorm statistics that keep the signal alive, and the frequency gate open."""
    torch.manual_seed(0)
    network, card = load_weights(tiny_run.best)
    network.nodes["omni3"].omnikernel.alpha.data.fill_(1)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            module.weight.data.fill_(0.7)
    with torch.no_grad():
        network.train()(torch.rand(8, 3, 128, 128))
    path = tmp_path_factory.mktemp("weights") / "lively.safetensors"
    save_weights(path, network, card)
    return path


@pytest.fixture(scope="module")
def exported(weights):
    export_model(weights, path := weights.with_suffix(".onnx"))
    return path


def test_the_file_stands_alone_and_has_no_fft(exported):
    onnx.checker.check_model(exported)
    assert not {"DFT", "STFT"} & {node.op_type for node in onnx.load(exported).graph.node}
    assert sorted(file.suffix for file in exported.parent.iterdir()) == [".onnx", ".safetensors"]


@pytest.mark.parametrize("shape", [(1, 32, 32), (2, 96, 224), (1, 160, 64)])
def test_one_file_matches_torch_at_any_shape_in_both_runtimes(weights, exported, shape):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    expected = Deployed(load_weights(weights)[0], "nms")(torch.tensor(pixels))
    assert expected[0].std(1).min() > 0.1
    for got in (
        OpenVinoBackend(exported, exact=True)(pixels, many=False),
        onnxruntime.InferenceSession(exported).run(None, {"images": pixels}),
    ):
        torch.testing.assert_close(tuple(map(torch.tensor, got)), expected, atol=5e-3, rtol=0)


def test_boxes_are_worked_out_only_where_a_score_passes(weights, exported):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 96, 224, 3), np.uint8)
    logits, expected = Deployed(load_weights(weights)[0], "nms")(torch.tensor(pixels))
    best, backend = logits.amax(2).numpy(), OpenVinoBackend(exported, exact=True)
    floor = np.percentile(best, 97)
    distances = backend.above(pixels, False, floor)[1]
    np.testing.assert_allclose(distances[best >= floor], expected[best >= floor], atol=5e-3)
    assert (best < floor - 0.2).any() and not distances[best < floor - 0.2].any()
    assert not backend.above(pixels, False, np.inf)[1].any()


def test_a_fixed_shape_with_the_nms_free_head(cli, weights, tmp_path):
    out = tmp_path / "fixed.onnx"
    assert cli("export", weights, "--out", out, "--size", "64x96", "--head", "nms-free").code == 0
    sides = onnx.load(out).graph.input[0].type.tensor_type.shape.dim
    assert [side.dim_value for side in sides] == [1, 64, 96, 3]
    assert len(Detector(out, conf=0)(np.zeros((128, 192, 3), np.uint8))) == 96 + 24 + 6
    assert "already exists" in cli("export", weights, "--out", out).err


def test_an_export_that_differs_is_not_written(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(ByMatrices, "gate", lambda weights, x: 30 * x)
    with pytest.raises(SkyspeckError, match="differ from PyTorch"):
        export_model(weights, tmp_path / "wrong.onnx")
    assert not list(tmp_path.iterdir())


def test_half_storage_halves_the_file(tiny_run, tmp_path):
    export_model(tiny_run.best, out := tmp_path / "half.onnx", half=True)
    onnx.checker.check_model(out)
    assert out.stat().st_size < 0.6 * tiny_run.onnx.stat().st_size
