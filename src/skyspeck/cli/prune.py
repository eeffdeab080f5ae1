"""`skyspeck prune`."""

import json
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from skyspeck.cli.options import AsJson, OutFolder, Overwrite, TrainingDevice
from skyspeck.core.errors import SkyspeckError, require_torch


def command(
    weights: Annotated[str, Argument(help="A .safetensors file, or aerial or sky.")],
    data: Annotated[Path, Option(help="A data set with the model's classes.")],
    flops: Annotated[
        str, Option(metavar="SHARE", help="The share of the FLOPs to keep, such as 0.5 or 50%.")
    ],
    out: OutFolder = None,
    epochs: Annotated[
        int | None, Option(help="Of the recovery; 0 leaves it out. Default: 10.")
    ] = None,
    minutes: Annotated[float | None, Option(help="Fit the recovery into this time.")] = None,
    recipe: Annotated[
        str | None, Option(help="As in train. Default: the default one, at a lower rate.")
    ] = None,
    batch: Annotated[int | None, Option(help="As in train.")] = None,
    distill: Annotated[str | None, Option(help="As in train. Default: wrs.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    device: TrainingDevice = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the recovery in --out.")] = False,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Remove channels down to a share of a model's FLOPs, then distil from the whole model."""
    share = parse_share(flops)
    require_torch("pruning")
    from skyspeck.prune.job import prune_model

    done = prune_model(
        weights,
        data,
        out,
        flops=share,
        epochs=epochs,
        minutes=minutes,
        recipe=recipe,
        batch=batch,
        distill=distill,
        seed=seed,
        device=device,
        resume=resume,
        overwrite=overwrite,
    )
    wrote = f"{done.steps}\n\nWrote {done.run.best} and {done.run.onnx}"
    print(json.dumps(done.steps.to_json(), indent=2) if as_json else wrote)


def parse_share(text: str) -> float:
    """0.5, 0,5, 0.5x, 1/2, 50% and 50 are the same. A bare 2 could mean many things."""
    parts = re.fullmatch(r"(\d*\.?\d+)\s*(?:(%)|/\s*([1-9]\d*)|x)?", text.strip().replace(",", "."))
    if parts:
        number = float(parts[1])
        percent = parts[2] or (number >= 10 and parts[0] == parts[1])
        share = number / (100 if percent else int(parts[3] or 1))
        if 0 < share < 1:
            return share
    raise SkyspeckError(f"--flops {text}: give the share to keep, below 1, such as 0.5 or 50%")
