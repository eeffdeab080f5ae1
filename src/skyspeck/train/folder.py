"""A run's folder: its files, and when they may be replaced."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder
from skyspeck.core.progress import log


@dataclass(frozen=True)
class Run:
    """The files of a training run."""

    folder: Path

    @property
    def best(self) -> Path:
        return self.folder / "best.safetensors"

    @property
    def last(self) -> Path:
        return self.folder / "last.safetensors"

    @property
    def onnx(self) -> Path:
        return self.folder / "best.onnx"

    @property
    def log(self) -> Path:
        return self.folder / "log.jsonl"

    @property
    def recipe(self) -> Path:
        return self.folder / "recipe.json"

    @property
    def state(self) -> Path:
        return self.folder / "resume.safetensors"


def check_new_folder(
    out: str | Path | None, parents: Iterable[Path | None], resume: bool, overwrite: bool
) -> bool:
    """Refuse an `out` that a fresh run would harm, and return whether it may replace files there.

    `parents` are the weights that the run learns from.
    """
    if out is None:
        if resume:
            raise SkyspeckError("resuming needs the run's folder: give --out")
        return False
    old = Run(Path(out).resolve())
    if {old.best, old.last} & set(parents):
        raise SkyspeckError(
            f"{out}: the run would replace its own teacher or starting weights; change --out"
        )
    if resume and not overwrite:
        if old.best.exists():
            raise SkyspeckError(
                f"{out}: has no {old.state.name}; to train further, give --init and a new --out"
            )
        log.info(f"{out}: holds no checkpoint to resume, so the run starts afresh")
        # A run that was killed before its first checkpoint has left nothing of value.
        overwrite = old.recipe.exists() or any(old.folder.glob(f".[0-9]*.{old.recipe.name}"))
    if old.folder.exists():
        output_folder(out, "train", overwrite)
    return overwrite


def reopened_run(out: str | Path) -> Run:
    """Clear away any file that a killed process had half written."""
    run = Run(Path(out))
    for file in (run.state, run.best, run.last, run.onnx, run.recipe):
        for scratch in run.folder.glob(f".[0-9]*.{file.name}"):
            scratch.unlink()
    return run


def new_run(out: str | Path | None, overwrite: bool) -> Run:
    run = reopened_run(output_folder(out, "train", overwrite))
    # Weights of an earlier run must not pass for this one's, should this one stop early.
    for file in (run.state, run.best, run.last, run.onnx):
        file.unlink(missing_ok=True)
    return run
