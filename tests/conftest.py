import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from skyspeck.cli.app import main

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SKYSPECK_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """Real data that lies beside the checkout and is not part of it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command as the `skyspeck` program would."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["skyspeck", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return Finished(1, out, err + code) if isinstance(code, str) else Finished(code, out, err)

    return run


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """A YOLO set of small synthetic scenes."""
    from skyspeck import synthesize

    folder = tmp_path_factory.mktemp("tiny") / "data"
    return synthesize(folder, images=16, size=(128, 96), object_sizes=(12, 40))


@pytest.fixture(scope="session")
def tiny_run(tiny_data, tmp_path_factory):
    """A finished run of a few steps. Its model finds nothing."""
    from skyspeck import train_model

    out = tmp_path_factory.mktemp("run")
    return train_model(tiny_data, "yolov10n-wrs", out, epochs=2, crop=64, batch=4, device="cpu")
