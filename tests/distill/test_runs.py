"""Distillation through whole training runs."""

import json
import shutil

import onnx
import pytest
import torch

from skyspeck import Detector, SkyspeckError, export_model, train_model
from skyspeck.models.weights import load_weights, read_tensors, save_weights
from skyspeck.train import job
from skyspeck.train.folder import Run
from skyspeck.train.keeper import Keeper

SETTINGS = {"epochs": 2, "crop": 64, "batch": 8, "device": "cpu"}


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr(job, "write_onnx", lambda *_: 0)


def stop_after_the_first_save(monkeypatch):
    save = Keeper.save

    def save_and_stop(keeper):
        save(keeper)
        monkeypatch.setattr(Keeper, "save", save)
        raise KeyboardInterrupt

    monkeypatch.setattr(Keeper, "save", save_and_stop)
    return pytest.raises(KeyboardInterrupt)


def test_a_stopped_students_file_holds_nothing_of_the_teacher(
    tiny_data, tiny_run, tmp_path, monkeypatch
):
    teacher, run = (
        shutil.copy(tiny_run.best, tmp_path / "mentor.safetensors"),
        Run(tmp_path / "run"),
    )
    with stop_after_the_first_save(monkeypatch):
        train_model(tiny_data, "yolov10n-wrs", run.folder, teacher=teacher, **SETTINGS)
    teacher.unlink()

    def shapes(path):
        return {name: tensor.shape for name, tensor in read_tensors(path)[0].items()}

    def operators(path):
        return [node.op_type for node in onnx.load(path).graph.node if node.op_type != "Identity"]

    assert shapes(run.last) == shapes(run.best) == shapes(tiny_run.best)
    assert "mentor" not in str(read_tensors(run.last)[1])
    export_model(run.last, run.onnx)
    assert operators(run.onnx) == operators(tiny_run.onnx)
    assert Detector(run.onnx)(next(tiny_data.rglob("*.jpg"))).width == 128

    line = json.loads(run.log.read_text().splitlines()[-1])
    assert line["losses"].keys() >= {"masked_features", "classes", "box_sides"}
    assert 0 < line["readings"]["mask_mean_0"] < 1


def test_an_adversarial_run_with_unlabelled_images_resumes_exactly(
    tiny_data, tiny_run, tmp_path, monkeypatch, no_export
):
    footage = shutil.copytree(tiny_data / "images" / "train", tmp_path / "footage")
    given = {"teacher": tiny_run.best, "distill": "akd+mgd", "unlabelled": footage, **SETTINGS}
    whole = train_model(tiny_data, "yolov8n", tmp_path / "whole", **given)
    with stop_after_the_first_save(monkeypatch):
        train_model(tiny_data, "yolov8n", tmp_path / "parts", **given)

    with pytest.raises(SkyspeckError, match="not the teacher that the run began with"):
        train_model(tiny_data, out=tmp_path / "parts", teacher=whole.last, resume=True)
    parts = train_model(tiny_data, out=tmp_path / "parts", resume=True)

    expected, found = read_tensors(whole.state)[0], read_tensors(parts.state)[0]
    assert any("discriminators" in name for name in found)
    assert "optimiser.2.0.exp_avg" in found
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_an_anchored_student_takes_its_teachers_anchors(tiny_data, tmp_path, no_export):
    teacher = train_model(tiny_data, "yolov5n", tmp_path / "a", **SETTINGS | {"epochs": 1})
    network, card = load_weights(teacher.best)
    head = card.graph["head"]
    anchors = [[[side + 1 for side in box] for box in level] for level in head.args["anchors"]]
    card = card.but(graph=card.graph | {"head": head.but(args={"anchors": anchors})})
    save_weights(teacher.best, network, card)

    given = SETTINGS | {"epochs": 1, "teacher": teacher.best, "distill": "rkd"}
    student = train_model(tiny_data, "yolov5n-cbi", tmp_path / "b", **given)
    assert load_weights(student.best)[1].graph["head"].args["anchors"] == anchors


def test_crops_suit_a_teacher_with_a_coarser_level(tiny_data, tiny_run, tmp_path, no_export):
    given = SETTINGS | {"epochs": 1, "crop": 48, "teacher": tiny_run.best}
    assert load_weights(train_model(tiny_data, "speck-n", tmp_path, **given).best)[1].window == 64


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--distill", "nope"], "unknown distillation method 'nope'"),
        (["--arch", "yolov5n"], "the student's is anchor-based"),
        (["--unlabelled", "missing"], "missing: no such file or folder"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(
    cli, tiny_data, tiny_run, tmp_path, arguments, cause
):
    done = cli("train", tiny_data, "--teacher", tiny_run.best, "--out", tmp_path / "r", *arguments)
    assert done.code and cause in done.err
    assert not (tmp_path / "r").exists()


def test_a_run_never_replaces_its_own_teacher(tiny_data, tiny_run, tmp_path):
    teacher = shutil.copy(tiny_run.best, tmp_path / "best.safetensors")
    with pytest.raises(SkyspeckError, match="its own teacher"):
        train_model(tiny_data, out=tmp_path, teacher=teacher, overwrite=True, **SETTINGS)
    assert teacher.read_bytes() == tiny_run.best.read_bytes()
