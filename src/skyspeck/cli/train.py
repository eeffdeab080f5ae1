"""`skyspeck train`."""

import os
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from skyspeck.cli.options import Data, OutFolder, Overwrite, TrainingDevice
from skyspeck.core.errors import require_torch


def command(
    data: Data,
    arch: Annotated[
        str | None, Option(help="A name from `archs`. Default: that of --init, or yolov10n-wrs.")
    ] = None,
    out: OutFolder = None,
    epochs: Annotated[int | None, Option(help="Default: the recipe's.")] = None,
    minutes: Annotated[float | None, Option(help="Fit the whole run into this time.")] = None,
    recipe: Annotated[str | None, Option(help="default, paper, or a YAML file.")] = None,
    size: Annotated[
        int | None, Option(help="Resize images to this long side. Default: the recipe's.")
    ] = None,
    crop: Annotated[int | None, Option(help="The side of crops. Default: from the data.")] = None,
    batch: Annotated[int | None, Option(help="Inputs in a step. Default: the recipe's.")] = None,
    init: Annotated[str | None, Option(help="Start from these weights, or aerial or sky.")] = None,
    teacher: Annotated[str | None, Option(help="Distil from these weights.")] = None,
    distill: Annotated[
        str | None,
        Option(
            help="wrs (the default), wrs-literal, kd, fitnet, at, cwd, fgd, mgd, fkd, rkd or akd. "
            "Join several with +."
        ),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        Option(help="Images or videos that the teacher alone supervises. May be repeated."),
    ] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    device: TrainingDevice = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Train a detector, or distil one from a teacher."""
    began = time.monotonic()
    require_torch("training")
    from skyspeck.train.job import train_model

    run = train_model(
        data,
        arch,
        out,
        recipe=recipe,
        epochs=epochs,
        minutes=minutes,
        size=size,
        crop=crop,
        batch=batch,
        seed=seed,
        init=init,
        teacher=teacher,
        distill=distill,
        unlabelled=unlabelled or (),
        device=device,
        resume=resume,
        overwrite=overwrite,
        began=began,
    )
    # Under torchrun, the first process writes the files.
    if os.environ.get("RANK", "0") == "0":
        print(f"Wrote {run.best}, {run.onnx} and {run.folder / 'report.html'}")
