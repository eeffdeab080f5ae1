"""`skyspeck synth`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from skyspeck.cli.options import OutFolder, Overwrite, Seed
from skyspeck.core.errors import SkyspeckError


def _pair(option: str, text: str, example: str) -> tuple[int, int]:
    """Two numbers, or one that stands for both."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-x\u00d7,]\s*(\d{1,9})\s*)?", text.lower())
    if not match:
        raise SkyspeckError(f"{option} {text}: give whole pixels, as in {example}")
    return int(match[1]), int(match[2] or match[1])


def command(
    out: OutFolder = None,
    images: Annotated[int, Option(help="How many images, train and val together.")] = 1000,
    size: Annotated[str, Option(metavar="WxH", help="Width and height.")] = "640x512",
    videos: Annotated[int, Option(help="How many videos.")] = 0,
    frames: Annotated[int, Option(help="Frames in each video, at 30 a second.")] = 90,
    backgrounds: Annotated[
        Path | None,
        Option(help="A picture, or a folder of pictures, with nothing flying in them."),
    ] = None,
    object_sizes: Annotated[
        str, Option(metavar="MIN-MAX", help="The range of an object's long side, in pixels.")
    ] = "6-80",
    margin: Annotated[
        float, Option(help="Widen boxes by this many pixels a side, to match loose labels.")
    ] = 0,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Make labelled images and videos of drones, birds, airplanes and helicopters."""
    from skyspeck.datasets.synth import synthesize

    folder = synthesize(
        out,
        images=images,
        size=_pair("--size", size, "640x512"),
        videos=videos,
        frames=frames,
        backgrounds=backgrounds,
        object_sizes=_pair("--object-sizes", object_sizes, "6-80"),
        margin=margin,
        seed=seed,
        overwrite=overwrite,
    )
    print(f"Wrote {images} images and {videos} videos to {folder}")
