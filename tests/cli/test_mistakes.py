"""A user's mistake gets a line or two that name its cause, and leaves nothing behind."""

import json
import pickle
import shutil

import pytest
import safetensors.torch
import torch

from skyspeck.core.card import CARD_KEY


@pytest.fixture
def folder(tiny_data, tiny_run, tmp_path, monkeypatch):
    shutil.copytree(tiny_data, tmp_path / "data")
    shutil.copy(next(tiny_data.rglob("*.jpg")), tmp_path / "a.jpg")
    (tmp_path / "other.yaml").write_text(
        "train: data/images/train\nval: data/images/val\nnames: [a, b, c, d]"
    )
    for model in (tiny_run.best, tiny_run.onnx):
        shutil.copy(model, tmp_path)
        (tmp_path / f"cut{model.suffix}").write_bytes(model.read_bytes()[:3_000_000])
    (tmp_path / "pickled.safetensors").write_bytes(pickle.dumps({"weights": 1}))
    tensors = {"x": torch.zeros(1)}
    safetensors.torch.save_file(tensors, tmp_path / "foreign.safetensors")
    newer = {CARD_KEY: json.dumps({"format_version": 99})}
    safetensors.torch.save_file(tensors, tmp_path / "newer.safetensors", newer)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("detect gone.jpg", "gone.jpg"),
        ("detect a.jpg --model arial", "unknown model 'arial'"),
        ("detect a.jpg --model best.pt", "skyspeck import"),
        ("detect a.jpg --model gone.onnx", "gone.onnx: no such file"),
        ("detect a.jpg --model cut.onnx", "cut.onnx: is truncated"),
        ("detect a.jpg --model cut.safetensors", "cut.safetensors: is truncated"),
        ("detect a.jpg --model pickled.safetensors", "not a safetensors file"),
        ("detect a.jpg --model foreign.safetensors", "no model card"),
        ("detect a.jpg --model newer.safetensors", "newer skyspeck"),
        ("detect a.jpg --model best.onnx --head nms-free", "only its nms head"),
        ("detect a.jpg --model best.safetensors --device tpu", "unknown device"),
        ("train gone", "gone"),
        ("train data --arch yolov10n-wsr", "did you mean yolov10n-wrs"),
        ("train data --epochs 1 --minutes 1", "not both"),
        ("train data --recipe papr", "unknown recipe"),
        ("train data --distill wrs", "needs a teacher"),
        ("train data --teacher best.safetensors --distill magic", "unknown distillation method"),
        ("train data --teacher best.onnx", ".safetensors"),
        ("train data --init cut.safetensors", "truncated"),
        ("train other.yaml --teacher best.safetensors", "classes"),
        ("train data --out data", "not empty"),
        ("export cut.safetensors --out x.onnx", "truncated"),
        ("export best.safetensors --out x.onnx --size 100x200", "multiples of 32"),
        ("export best.safetensors --out best.safetensors --overwrite", "must end in .onnx"),
        ("archs yolov99", "unknown architecture"),
    ],
)
def test_mistake(cli, folder, command, cause):
    before = sorted(folder.rglob("*"))
    finished = cli(*command.split())
    assert finished.code != 0
    assert cause in finished.err
    assert len(finished.err.splitlines()) <= 2
    assert sorted(folder.rglob("*")) == before
