"""Runs of two processes under torchrun. This file is also the script that they run."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from skyspeck import train_model
from skyspeck.models.weights import read_tensors
from skyspeck.train import step
from skyspeck.train.folder import Run

SETTINGS = {"recipe": "paper", "epochs": 2, "size": 64, "batch": 4, "device": "cpu"}


def make_batches_separable(patch):
    """Frozen BatchNorm and float32, so that only the order of sums differs."""
    patch.setattr(
        torch.nn.BatchNorm2d, "train", lambda self, mode: torch.nn.Module.train(self, False)
    )
    patch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    patch.setattr("skyspeck.train.job.write_onnx", lambda *_: None)


def in_two_processes(data, out, **options):
    launcher = [
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [
        sys.executable,
        "-m",
        *launcher,
        __file__,
        data,
        out,
        json.dumps(options, default=str),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return Run(out)


@pytest.fixture
def distilling(tiny_data, tmp_path, monkeypatch):
    make_batches_separable(monkeypatch)
    teacher = train_model(tiny_data, "speck-n", tmp_path / "teacher", seed=1, **SETTINGS)
    return {"arch": "speck-n", "teacher": teacher.best, "distill": "wrs+akd+mgd", **SETTINGS}


def assert_same_run(found, expected):
    states = [read_tensors(run.state)[0] for run in (found, expected)]
    assert any("discriminators" in name for name in states[0])
    assert states[0].keys() == states[1].keys()
    for name in states[0]:
        # Rounding can switch a ReLU, which moves a gradient far more than it moves a weight.
        slack = 10 if name.startswith("optimiser") else 1
        pair = ({name: state[name]} for state in states)
        torch.testing.assert_close(*pair, rtol=1e-3 * slack, atol=1e-4 * slack)
    lines = [json.loads(run.log.read_text().splitlines()[-1]) for run in (found, expected)]
    assert lines[0]["images"] == lines[1]["images"]


def test_two_processes_learn_what_one_does(tiny_data, tmp_path, distilling):
    one = train_model(tiny_data, out=tmp_path / "one", **distilling)
    assert_same_run(in_two_processes(tiny_data, tmp_path / "two", **distilling), one)


@pytest.mark.slow
def test_a_signal_to_one_process_saves_a_run_that_one_can_resume(tiny_data, tmp_path, distilling):
    one = train_model(tiny_data, out=tmp_path / "one", **distilling)
    two = in_two_processes(tiny_data, tmp_path / "two", signalled=True, **distilling)
    assert not two.best.exists()
    assert_same_run(train_model(tiny_data, out=two.folder, resume=True, device="cpu"), one)


if __name__ == "__main__":
    options = json.loads(sys.argv[3])
    make_batches_separable(pytest.MonkeyPatch())
    if options.pop("signalled", False) and os.environ["RANK"] == "1":
        plain = step.detection_loss
        step.detection_loss = lambda *args: (signal.raise_signal(signal.SIGTERM), plain(*args))[1]
    try:
        train_model(sys.argv[1], out=Path(sys.argv[2]), **options)
    except KeyboardInterrupt:
        sys.exit(0)
