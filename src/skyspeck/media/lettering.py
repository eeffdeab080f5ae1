"""Captions as small pictures, in any script."""

import re
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from skyspeck.core.arrays import Pixels
from skyspeck.media.palette import Colour

UNIFONT = Path(__file__).with_name("fonts") / "unifont.woff2"
"""Covers every script in use, where the system's fonts may cover Latin alone."""
LINE_HEIGHT = 16
"""Unifont is drawn on a grid of this height, and is sharp only at multiples of it."""


@cache
def _font(ascii_only: bool, scale: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if ascii_only:
        return ImageFont.load_default(12 * scale)
    return ImageFont.truetype(UNIFONT, LINE_HEIGHT * scale)


@lru_cache(maxsize=1024)
def _letter(text: str, background: Colour, scale: int) -> Pixels:
    font = _font(text.isascii(), scale)
    baseline = 13 if text.isascii() else 14
    plate = Image.new(
        "RGB", (round(font.getlength(text)) + 4 * scale, LINE_HEIGHT * scale), background
    )
    ImageDraw.Draw(plate).text((2 * scale, baseline * scale), text, "black", font, anchor="ls")
    return np.asarray(plate)


def caption_plate(caption: str, background: Colour, scale: int = 1) -> Pixels:
    """One line of black text on `background`, `scale` times `LINE_HEIGHT` high."""
    # Lettering is slow. Taken apart, names and scores nearly always come from the cache.
    parts = re.split(r" (?=[\d.]+$)", " ".join(caption.split()))
    return np.concatenate([_letter(part, background, scale) for part in parts], axis=1)
