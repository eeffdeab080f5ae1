import json
import os
import shutil
import signal
import time

import pytest
import torch

from skyspeck import Detector, SkyspeckError, open_dataset, synthesize, train_model
from skyspeck.evaluate import score
from skyspeck.models.weights import load_weights, read_tensors
from skyspeck.train import step
from skyspeck.train.folder import Run

QUICK = {"crop": 64, "batch": 4, "device": "cpu"}


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr("skyspeck.train.job.write_onnx", lambda *_: None)


def on_step(monkeypatch, act):
    """Pass each step's number and detection loss through `act`."""
    plain, count = step.detection_loss, iter(range(1, 10**6))
    monkeypatch.setattr(step, "detection_loss", lambda *args: act(next(count), plain(*args)))


def test_a_run_leaves_its_files_and_log(tiny_run):
    for file in (tiny_run.best, tiny_run.last, tiny_run.onnx, tiny_run.folder / "report.html"):
        assert file.stat().st_size > 1000
    lines = [json.loads(line) for line in tiny_run.log.read_text().splitlines()]
    assert all(line["images"] == 4 * line["step"] and line["seconds"] > 0 for line in lines)
    assert lines[-1]["losses"].keys() == {"box", "cls", "dfl"}
    assert Detector(tiny_run.onnx).card == load_weights(tiny_run.best)[1]


def test_a_tiny_set_is_learnt_by_both_heads(tmp_path):
    data = synthesize(tmp_path / "data", images=6, size=(64, 64), object_sizes=(14, 30))
    (recipe := tmp_path / "still.yaml").write_text(
        "augmentation: {crops: no, mosaic: 0, scale: 0, shift: 0.03, flip: 0}\nlr: 0.003"
    )
    run = train_model(
        data, "yolov10n-wrs", tmp_path / "run", recipe=recipe, epochs=200, size=64, batch=8
    )
    dataset = open_dataset(data)
    samples = dataset.split("train")
    for head in ("nms", "nms-free"):
        found = Detector(run.last, conf=0.01, head=head).stream(samples)
        assert score(samples, found, dataset.names).ap50 > 80


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_stopped_run_resumes_to_the_same_weights(
    tiny_data, tmp_path, monkeypatch, no_export, recipe
):
    options = {"epochs": 3, "recipe": recipe, "size": 64, "batch": 4, "device": "cpu"}
    whole = train_model(tiny_data, "yolov10n", tmp_path / "whole", **options)

    def interrupt(number, losses):
        if number == 5:
            os.kill(os.getpid(), signal.SIGTERM)
        return losses

    on_step(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        train_model(tiny_data, "yolov10n", tmp_path / "cut", **options)
    resumed = train_model(tiny_data, out=tmp_path / "cut", resume=True, device="cpu")
    torch.testing.assert_close(
        *(read_tensors(run.state)[0] for run in (whole, resumed)), atol=0, rtol=0
    )
    with pytest.raises(SkyspeckError, match="cannot resume with batch 2"):
        train_model(tiny_data, out=resumed.folder, resume=True, batch=2)
    other = "paper" if recipe == "default" else "default"
    with pytest.raises(SkyspeckError, match="cannot resume with"):
        train_model(tiny_data, out=resumed.folder, resume=True, recipe=other)


def test_a_timed_run_fits_its_schedule_to_the_budget(tiny_data, tmp_path, monkeypatch, no_export):
    clock = [1000.0]

    def tick(_, losses):
        clock[0] += 2
        return losses

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    on_step(monkeypatch, tick)
    run = train_model(tiny_data, "yolov10n", tmp_path, minutes=0.5, **QUICK)
    last = json.loads(run.log.read_text().splitlines()[-1])
    assert 20 <= last["seconds"] <= 30
    assert last["lr"] < 0.2 * json.loads(run.recipe.read_text())["lr"]


def test_one_bad_step_is_skipped(tiny_data, tmp_path, monkeypatch, no_export):
    on_step(monkeypatch, lambda n, losses: {"box": losses["box"] * torch.nan} if n == 2 else losses)
    run = train_model(tiny_data, "yolov10n", tmp_path, epochs=1, **QUICK)
    assert all(tensor.isfinite().all() for tensor in read_tensors(run.state)[0].values())


def test_a_run_that_stays_broken_stops_with_advice(tiny_data, tmp_path, monkeypatch):
    on_step(monkeypatch, lambda n, losses: {"box": losses["box"] * torch.inf} if n > 5 else losses)
    with pytest.raises(SkyspeckError, match="lower lr"):
        train_model(tiny_data, "yolov10n", tmp_path, epochs=9, **QUICK)
    assert all(tensor.isfinite().all() for tensor in read_tensors(Run(tmp_path).last)[0].values())


def test_weights_of_another_family_bring_a_warning(
    tiny_data, tiny_run, tmp_path, no_export, caplog
):
    train_model(tiny_data, "speck-n", tmp_path, init=tiny_run.best, epochs=1, **QUICK)
    assert "is a yolov10n-wrs, which fills only 0% of a speck-n" in caplog.text


def test_a_refused_run_leaves_the_earlier_one_whole(tiny_data, tiny_run, tmp_path, monkeypatch):
    old = Run(shutil.copytree(tiny_run.folder, tmp_path / "old"))
    before = {file: file.read_bytes() for file in old.folder.iterdir()}
    monkeypatch.setenv("SKYSPECK_CACHE", str(old.log))
    for options, cause in (
        ({"init": old.best, "overwrite": True}, "starting weights"),
        ({"overwrite": True}, "SKYSPECK_CACHE"),
        ({"resume": True, "recipe": "paper"}, "cannot resume with"),
        ({"resume": True, "init": "sky"}, "cannot resume with use of --init"),
    ):
        with pytest.raises(SkyspeckError, match=cause):
            train_model(tiny_data, out=old.folder, device="cpu", **options)
    assert {file: file.read_bytes() for file in old.folder.iterdir()} == before
