"""Runs that are killed, stopped, or short of disk or memory."""

import errno
import itertools
import json
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from skyspeck import Recipe, SkyspeckError, train_model
from skyspeck.media.images import write_image
from skyspeck.models.weights import read_tensors
from skyspeck.train import keeper, loop, start, step
from skyspeck.train.folder import Run
from skyspeck.train.state import load_state

QUICK = {"arch": "speck-n", "crop": 64, "batch": 4, "device": "cpu"}
RELEASED_STATE = Path(__file__).with_name("format_1_resume.safetensors")


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def no_export(monkeypatch):
    monkeypatch.setattr("skyspeck.train.job.write_onnx", lambda *_: None)
    monkeypatch.setattr("skyspeck.train.job.write_training_page", lambda *_: None)


def squares(folder):
    """Eight pictures of 64 px. The stored state was trained on these."""
    for number, split in enumerate(["train"] * 6 + ["val"] * 2):
        pixels = np.zeros((64, 64, 3), np.uint8)
        pixels[24:40, 4 * number : 4 * number + 16] = 255
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        write_image(folder / "images" / split / f"{number}.png", pixels)
        row = f"0 {(4 * number + 8) / 64} 0.5 0.25 0.25\n"
        (folder / "labels" / split / f"{number}.txt").write_text(row)
    (folder / "data.yaml").write_text("{train: images/train, val: images/val, names: [square]}")
    return folder


@pytest.fixture
def data(tmp_path):
    return squares(tmp_path / "data")


def before_call(monkeypatch, owner, name, act):
    plain, count = getattr(owner, name), itertools.count(1)

    def hooked(*args):
        act(next(count), *args)
        return plain(*args)

    monkeypatch.setattr(owner, name, hooked)


def assert_same_files(found, expected):
    assert {file.name for file in found.folder.iterdir()} == {
        f.name for f in expected.folder.iterdir()
    }
    for name in ("best", "last", "state"):
        tensors = (read_tensors(getattr(run, name))[0] for run in (found, expected))
        torch.testing.assert_close(*tensors, rtol=0, atol=0)


def test_a_kill_between_any_two_writes_loses_nothing(data, tmp_path, monkeypatch):
    """Files change only by a rename, so a kill leaves the folder as it was before one."""
    left = []
    with monkeypatch.context() as patch:

        def copy(number, scratch, path):
            if path.parent.name == "whole":
                left.append(shutil.copytree(path.parent, tmp_path / f"killed-{number}"))
                with (left[-1] / "log.jsonl").open("a") as log:
                    log.write('{"step": ')

        before_call(patch, Path, "replace", copy)
        whole = train_model(data, out=tmp_path / "whole", epochs=2, **QUICK)
    assert len(left) >= 6
    for folder in left:
        resumed = train_model(data, out=folder, epochs=2, resume=True, **QUICK)
        assert_same_files(resumed, whole)
        assert json.loads(resumed.log.read_text().splitlines()[-1])["scores"]


def test_a_signal_cuts_validation_short_and_resuming_does_it(data, tmp_path, monkeypatch):
    whole = train_model(data, out=tmp_path / "whole", epochs=1, **QUICK)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_call(patch, keeper, "validate", lambda *_: signal.raise_signal(signal.SIGINT))
        train_model(data, out=tmp_path / "cut", epochs=1, **QUICK)
    assert not Run(tmp_path / "cut").best.exists()
    assert_same_files(train_model(data, out=tmp_path / "cut", resume=True, device="cpu"), whole)


def test_a_killed_timed_run_goes_on_with_the_time_that_it_has_left(data, tmp_path, monkeypatch):
    clock, run = [1000.0], Run(tmp_path / "run")

    def tick(number, *_):
        clock[0] += 10
        if number == 12:
            raise Killed

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    before_call(monkeypatch, step, "detection_loss", tick)
    with pytest.raises(Killed):
        train_model(data, out=run.folder, minutes=3, **QUICK)
    used = load_state(run)[0].position.seconds
    resumed_at = clock[0] = 9000.0
    train_model(data, out=run.folder, resume=True, device="cpu")
    assert used >= 80 and clock[0] - resumed_at == pytest.approx(180 - used, abs=10)


def test_a_full_disk_leaves_the_last_checkpoint(data, tmp_path, monkeypatch):
    whole, run = train_model(data, out=tmp_path / "whole", epochs=2, **QUICK), Run(tmp_path / "run")

    def fill(_, path, content):
        if run.state.exists() and path.name.endswith(run.state.name):
            path.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SkyspeckError, match="disk is full"):
        before_call(patch, Path, "write_bytes", fill)
        train_model(data, out=run.folder, epochs=2, **QUICK)
    assert load_state(run)[0].position.progress == 0.5
    assert_same_files(train_model(data, out=run.folder, resume=True, device="cpu"), whole)


def test_weights_that_give_no_finite_loss_are_never_saved(data, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "LONGEST_UNSAVED_SECONDS", 0)
    before_call(
        monkeypatch,
        step,
        "detection_loss",
        lambda n, _, batch, __: n > 3 and batch.boxes.fill_(torch.nan),
    )
    with pytest.raises(SkyspeckError, match="lower lr"):
        train_model(data, out=tmp_path / "run", epochs=9, **QUICK)
    assert load_state(Run(tmp_path / "run"))[0].position.step == 3


def test_lack_of_memory_halves_a_batch_that_the_user_left_open(data, tmp_path, monkeypatch):
    def allocate(_, outputs, batch, gains):
        if len(batch.images) > 5:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(start, "choose_batch", lambda *_: 20)
    before_call(monkeypatch, step, "detection_loss", allocate)
    run = train_model(data, out=tmp_path / "open", epochs=1, **QUICK | {"batch": None})
    assert json.loads(run.recipe.read_text())["batch"] == 5
    with pytest.raises(SkyspeckError, match="ran out of memory; start again with --batch 4"):
        train_model(data, out=tmp_path / "given", epochs=1, **QUICK | {"batch": 8})


def test_a_streamed_run_resumes_exactly_on_a_machine_with_more_room(data, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(start, "memory_room_gb", lambda: 1e-9)
        whole = train_model(data, out=tmp_path / "whole", epochs=3, **QUICK)
        before_call(patch, step, "detection_loss", lambda *_: signal.raise_signal(signal.SIGTERM))
        with pytest.raises(KeyboardInterrupt):
            train_model(data, out=tmp_path / "cut", epochs=3, **QUICK)
    assert_same_files(train_model(data, out=tmp_path / "cut", resume=True, device="cpu"), whole)


def test_a_run_of_format_1_resumes_with_its_own_recipe(data, tmp_path, monkeypatch):
    (run := Run(tmp_path / "run")).folder.mkdir()
    tensors, metadata = read_tensors(Path(shutil.copy(RELEASED_STATE, run.state)))
    stored = json.loads(metadata["skyspeck.run"])["recipe"]

    def compare(number, learner, *_):
        if number == 1:
            torch.testing.assert_close(learner.state(), tensors, rtol=0, atol=0)

    before_call(monkeypatch, step.Learner, "advance", compare)
    train_model(data, out=run.folder, recipe=Recipe(epochs=3), resume=True, device="cpu")
    state = load_state(run)[0]
    assert state.position.step == 6 and run.best.exists()
    assert stored["lr"] != Recipe().lr

    def kept(before, now):
        return all(
            kept(v, now[k]) if isinstance(v, dict) else v == now[k] for k, v in before.items()
        )

    assert kept(stored, state.recipe.model_dump(mode="json"))
