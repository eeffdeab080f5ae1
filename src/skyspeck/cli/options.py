"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from skyspeck.core.errors import SkyspeckError

MODEL_HELP = "A bundled model (aerial, sky), or a .onnx or .safetensors file."

Data = Annotated[Path, Argument(help="A data set's folder, or its YAML file.")]
OutFolder = Annotated[
    Path | None, Option(help="The folder for the results. Default: a new one under runs/.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Conf = Annotated[
    float | None, Option(help="The lowest score to keep, from 0 to 1. Default: the model's own.")
]
Size = Annotated[
    int | None, Option(help="Resize each picture to this long side. Default: the model's own.")
]
Tile = Annotated[
    str | None,
    Option(metavar="N|off", help="Cut pictures into tiles of N px. Default: only large ones."),
]
Device = Annotated[
    str | None,
    Option(
        help="cpu, cuda[:N], tensorrt[:N], coreml or onnxruntime. "
        "Default: a GPU for .safetensors files, if any."
    ),
]
TrainingDevice = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: a GPU, if any.")]
Protocol = Annotated[
    Literal["coco", "visdrone", "uavdt"],
    Option(case_sensitive=False, help="Whose rules to score by."),
]
HeadChoice = Annotated[
    Literal["nms", "nms-free"] | None,
    Option(help="Which of a model's heads to run. Default: the one in its card."),
]


# The fields of `geo.Overrides`. Each replaces what a photo's tags or a video's SRT file record.
Height = Annotated[
    float | None,
    Option(metavar="M", help="The camera's height above the ground. Default: above take-off."),
]
Fov = Annotated[
    float | None,
    Option(metavar="DEG", help="The field of view across the picture's width, not its diagonal."),
]
Yaw = Annotated[
    float | None, Option(metavar="DEG", help="Where the camera faces, clockwise from north.")
]
Pitch = Annotated[
    float | None, Option(metavar="DEG", help="The camera's tilt: 0 is level, -90 straight down.")
]
Roll = Annotated[float | None, Option(metavar="DEG", help="The camera's roll, clockwise.")]
GpsOrder = Annotated[
    Literal["lon-lat", "lat-lon"] | None,
    Option(case_sensitive=False, help="How to read GPS(a, b, c) in an SRT. Default: by dialect."),
]


def parse_bands(text: str | None) -> list[int] | None:
    if text is None:
        return None
    parts = text.replace(",", " ").split()
    if len(parts) not in (1, 3) or not all(part.isdecimal() and int(part) for part in parts):
        raise SkyspeckError(f"--bands {text}: give one band or three, counted from 1, as in 3,2,1")
    return [int(part) for part in parts]


def parse_pair(option: str, text: str, example: str) -> tuple[int, int]:
    """Two numbers, or one that stands for both."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-x\u00d7,]\s*(\d{1,9})\s*)?", text.lower())
    if not match:
        raise SkyspeckError(f"{option} {text}: give whole pixels, as in {example}")
    return int(match[1]), int(match[2] or match[1])


def parse_tile(text: str | None) -> int | Literal["off"] | None:
    if text is None:
        return None
    if text.lower() == "off":
        return "off"
    if not text.isdecimal():
        raise SkyspeckError(f"--tile {text}: give a number of pixels, or 'off'")
    return int(text)
