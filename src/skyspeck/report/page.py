"""What every HTML page shares: templates, embedded pictures and crops.

A page's template extends `base.html` and fills the blocks `title`, `lead`, `body` and, if it needs
them, `style` and `script`. `parts.html` has macros for headline figures, tables of facts and crops.
"""

import base64
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from skyspeck.core.arrays import Boxes, Floats, Pixels
from skyspeck.core.files import replacing

CROP_CONTEXT = 2.5
"""A crop's side, in lengths of its object."""
SMALLEST_CROP = 32


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("skyspeck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def write_page(path: Path, template: str, **context: Any) -> Path:
    """Render `template`, a file in `templates/`, to `path`: wholly or not at all."""
    # A file name that is not valid Unicode must not cost the user the page.
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace") as page,
    ):
        page.writelines(templates().get_template(template).generate(**context))
    return path


def data_uri(pixels: Pixels, quality: int = 90) -> str:
    """A JPEG for an `src` attribute. Colour keeps its full resolution, as thin outlines need."""
    settings = [
        *(cv2.IMWRITE_JPEG_QUALITY, quality),
        *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
    ]
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()


def crop_around(pixels: Pixels, box: Floats, side: int = 96) -> tuple[Pixels, Boxes]:
    """A square of `side` px that shows `box` in its surroundings, and the (1, 4) box within it."""
    height, width = pixels.shape[:2]
    reach = int(max(CROP_CONTEXT * max(box[2] - box[0], box[3] - box[1]), SMALLEST_CROP))
    reach = min(reach, max(width, height))
    left = int(np.clip((box[0] + box[2] - reach) / 2, 0, max(width - reach, 0)))
    top = int(np.clip((box[1] + box[3] - reach) / 2, 0, max(height - reach, 0)))
    window = pixels[top : top + reach, left : left + reach]
    square = np.pad(window, ((0, reach - window.shape[0]), (0, reach - window.shape[1]), (0, 0)))
    method = cv2.INTER_AREA if reach > side else cv2.INTER_CUBIC
    crop = np.asarray(cv2.resize(square, (side, side), interpolation=method), np.uint8)
    return crop, ((box - [left, top, left, top]) * side / reach)[None]


@dataclass(frozen=True, slots=True)
class Crop:
    """What the `crop` macro shows."""

    uri: str
    outline: tuple[float, ...]
    """Left, top, width and height of the object, in percent of the crop."""


def embedded_crop(pixels: Pixels, box: Floats, side: int = 96) -> Crop:
    crop, inside = crop_around(pixels, box, side)
    left, top, right, bottom = (inside[0] * 100 / side).tolist()
    outline = tuple(round(value, 1) for value in (left, top, right - left, bottom - top))
    return Crop(data_uri(crop), outline)
