"""`skyspeck study`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from skyspeck.cli import options
from skyspeck.core.errors import SkyspeckError, require_torch


def command(
    name: Annotated[
        str | None, Argument(help="A study, or a YAML file. With none, the studies are listed.")
    ] = None,
    data: Annotated[Path | None, Argument(help="A data set's folder, or its YAML file.")] = None,
    out: options.OutFolder = None,
    epochs: Annotated[int | None, Option(help="Of each run. Default: the recipe's.")] = None,
    minutes: Annotated[float | None, Option(help="Fit each run into this time.")] = None,
    seeds: Annotated[int, Option(help="Runs of each row, with seeds from 0.")] = 3,
    recipe: Annotated[str, Option(help="paper, default, or a YAML file.")] = "paper",
    size: Annotated[
        int | None, Option(help="The images' long side. Default: the recipe's.")
    ] = None,
    batch: Annotated[int | None, Option(help="Inputs in a step. Default: the recipe's.")] = None,
    results: Annotated[
        list[str] | None,
        Option(metavar="LABEL=PATH", help="Another detector's results. May be repeated."),
    ] = None,
    test: Annotated[
        list[str] | None,
        Option(metavar="NAME=DATA", help="A further data set to score on. May be repeated."),
    ] = None,
    split: Annotated[str, Option(help="The split of DATA to score.")] = "val",
    protocol: options.Protocol = "coco",
    device: options.TrainingDevice = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the runs in --out.")] = False,
    as_json: options.AsJson = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Run one of the papers' comparisons on a data set, and write its table."""
    if name is None:
        from skyspeck.studies.definition import list_studies

        titles = {study.name: study.title for study in list_studies()}
        listing = "\n".join(f"{name:24}{title}" for name, title in titles.items())
        print(json.dumps(titles, indent=2) if as_json else listing)
        return
    if data is None:
        raise SkyspeckError(f"give the data set too: skyspeck study {name} DATA")
    require_torch("a study")
    from skyspeck.studies.runner import run_study

    table = run_study(
        name,
        data,
        out,
        recipe=recipe,
        epochs=epochs,
        minutes=minutes,
        size=size,
        batch=batch,
        seeds=seeds,
        results=map(_named_path, results or ()),
        tests=map(_named_path, test or ()),
        split=split,
        protocol=protocol,
        device=device,
        resume=resume,
        overwrite=overwrite,
    )
    if as_json:
        print(json.dumps(table.to_json(), indent=2))
    else:
        print(f"{table.to_markdown()}\nWrote {table.markdown_file} and {table.csv_file}")
    if table.failures:
        raise Exit(1)


def _named_path(text: str) -> tuple[str, Path]:
    """From NAME=PATH. A bare path is named after itself."""
    name, _, path = text.partition("=")
    if not path or Path(text).exists():
        return Path(text).resolve().stem, Path(text)
    return name, Path(path).expanduser()
