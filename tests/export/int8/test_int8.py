import json
import shutil

import cv2
import numpy as np
import onnx
import pytest
import torch

from skyspeck import Detector, SkyspeckError, export_int8, export_model, synthesize, train_model
from skyspeck.export.int8.calibration import Sensitivity, choose_grids, score_error
from skyspeck.export.int8.qdq import Grid, quantised
from skyspeck.export.int8.sites import find_sites
from skyspeck.export.onnx import write_onnx
from skyspeck.infer.openvino import OpenVinoBackend
from skyspeck.infer.runtimes import import_onnxruntime, import_openvino
from skyspeck.infer.shortcuts import cheaper
from skyspeck.media.images import read_image
from skyspeck.models.archs import graph_for
from skyspeck.models.network import Network
from skyspeck.models.weights import load_weights


@pytest.fixture(scope="module")
def weights(tiny_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return train_model(tiny_data, "speck-n", out, epochs=12, crop=64, batch=4, device="cpu").best


@pytest.fixture(scope="module")
def exported(weights, tiny_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "model.onnx"
    return path, export_int8(weights, path, tiny_data)


@pytest.fixture(scope="module")
def crops(tiny_data):
    return [read_image(path)[:64, :128].copy() for path in sorted(tiny_data.rglob("*.jpg"))[:4]]


def test_the_file_is_standard_small_and_reported_on(exported, weights):
    path, steps = exported
    onnx.checker.check_model(path, full_check=True)
    assert path.stat().st_size < steps["float"].megabytes * 1e6 / 3
    assert abs(steps["float"].scores.ap - steps["int8"].scores.ap) <= 1
    assert "AP 16 to 32 px" in steps.to_json()["int8"]
    card = Detector(path).card
    assert card.graph == load_weights(weights)[1].graph and "int8" in card.training
    assert card.view == load_weights(weights)[1].view and card.runners_up


def test_both_runtimes_follow_the_float_model_at_any_shape(exported, weights, crops):
    path, pixels = exported[0], np.stack(crops)
    logits, distances = OpenVinoBackend(weights.with_suffix(".onnx"), exact=True)(pixels, False)
    session = import_onnxruntime().InferenceSession(path)
    for got in (OpenVinoBackend(path)(pixels, False), session.run(None, {"images": pixels})):
        assert score_error(logits, got[0]) < 0.1
        assert abs(got[1] - distances).mean() < 0.03 * abs(distances).mean()


def test_openvino_runs_every_convolution_in_integers(exported):
    core = import_openvino().Core()
    model = core.read_model(exported[0])
    model.reshape([1, 128, 128, 3])
    run = core.compile_model(cheaper(model), "CPU").get_runtime_model()
    layers = [{key: v.astype(str) for key, v in op.get_rt_info().items()} for op in run.get_ops()]
    kinds = [layer["runtimePrecision"] for layer in layers if layer["layerType"] == "Convolution"]
    assert len(kinds) > 10 and set(kinds) <= {"u8", "i8"}


def test_a_sensitive_site_is_found(weights, crops):
    model = onnx.load(weights.with_suffix(".onnx"))
    sites = find_sites(model)
    grids = choose_grids(model, sites, crops)
    assert sites[0].pixels and grids[sites[0]] == Grid(1 / 255, 0)
    assert Sensitivity(model, grids, crops).worst(0.08) == set()
    grids[sites[2]] = Grid(1000, 0)
    assert Sensitivity(model, grids, crops).worst(0.02) == {sites[2]}


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["yolov10n-wrs", "yolov5n-cbi", "yolov9t", "yolo12n", "yolo26n"])
def test_other_families_keep_their_outputs(arch, weights, crops, tmp_path):
    torch.manual_seed(0)
    network, pixels = Network(graph_for(arch), 4, 64), np.stack(crops)
    card = load_weights(weights)[1].but(graph=dict(network.graph), strides=network.strides)
    write_onnx(path := tmp_path / "model.onnx", network, card)
    model, exact = onnx.load(path), OpenVinoBackend(path, exact=True)(pixels, False)[0]
    onnx.save(quantised(model, choose_grids(model, find_sites(model), crops)), path)
    onnx.checker.check_model(path)
    session = import_onnxruntime().InferenceSession(path)
    for got in (OpenVinoBackend(path)(pixels, False), session.run(None, {"images": pixels})):
        assert score_error(exact, got[0]) < 0.1


def test_a_fixed_shape_from_the_command_line(cli, weights, tiny_data, tmp_path):
    out = tmp_path / "fixed.onnx"
    options = "--int8", "--data", tiny_data, "--size", "160x224", "--json"
    assert json.loads(cli("export", weights, "--out", out, *options).out)["int8"]["MB"] > 0
    card = Detector(out).card
    assert card.view.shape == (160, 224) and card.runners_up and not card.view.overview


@pytest.mark.slow
def test_a_collapsed_model_is_not_written(tmp_path, monkeypatch):
    """Ranges from black pictures clip every real map, and no layer is spared."""
    monkeypatch.setattr(Sensitivity, "worst", lambda *_: set())
    data = synthesize(tmp_path / "data", images=40, size=(320, 256), object_sizes=(12, 40))
    for path in (data / "images" / "train").iterdir():
        cv2.imwrite(str(path), np.zeros((256, 320, 3), np.uint8))
    export_model("sky", out := tmp_path / "kept.onnx")
    before = out.read_bytes()
    with pytest.raises(SkyspeckError, match="collapses in int8"):
        export_int8("sky", out, data, overwrite=True)
    assert out.read_bytes() == before


def test_spoilt_scores_are_refused_even_at_an_ap_of_nothing(
    weights, tiny_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(Grid, "over", classmethod(lambda cls, low, high: cls(1e-7, 0)))
    monkeypatch.setattr("skyspeck.export.int8.job.COLLAPSED_SCORE_ERROR", 0.1)
    with pytest.raises(SkyspeckError, match="collapses in int8"):
        export_int8(weights, tmp_path / "model.onnx", tiny_data)
    assert not list(tmp_path.iterdir())


def test_mistakes(cli, weights, tiny_data, tmp_path):
    out = tmp_path / "model.onnx"
    assert "go together" in cli("export", weights, "--out", out, "--int8").err
    other = shutil.copytree(tiny_data, tmp_path / "data") / "other.yaml"
    other.write_text("train: images/train\nval: images/val\nnames: [a, b, c, d]")
    assert "matched by name" in cli("export", weights, "--out", out, "--int8", "--data", other).err
    assert not out.exists()
