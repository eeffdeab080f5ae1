"""`skyspeck bench`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from skyspeck.cli import options


def command(
    sources: Annotated[
        list[Path] | None,
        Argument(help="Images, videos or folders to run on. Default: synthetic scenes."),
    ] = None,
    model: Annotated[str, Option(help=options.MODEL_HELP)] = "aerial",
    frame: Annotated[
        str, Option(metavar="WxH", help="The size of the synthetic scenes.")
    ] = "1920x1080",
    seconds: Annotated[float, Option(help="About how long to measure for.")] = 6,
    conf: options.Conf = None,
    size: options.Size = None,
    tile: options.Tile = None,
    device: options.Device = None,
    head: options.HeadChoice = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a model's time for each stage, frames a second and memory on this machine."""
    from skyspeck.jobs.bench import bench_model

    timings = bench_model(
        model,
        sources or (),
        frame=options.parse_pair("--frame", frame, "1920x1080"),
        seconds=seconds,
        conf=conf,
        size=size,
        tile=options.parse_tile(tile),
        device=device,
        head=head,
    )
    print(json.dumps(timings.to_json()) if as_json else timings)
