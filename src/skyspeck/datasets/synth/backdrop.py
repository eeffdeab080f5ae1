"""What lies behind the objects."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Pixels
from skyspeck.datasets.synth.collage import pile_up
from skyspeck.datasets.synth.ground import paint_ground
from skyspeck.datasets.synth.sky import paint_sky
from skyspeck.datasets.synth.sprite import Light
from skyspeck.datasets.synth.style import Style
from skyspeck.media.images import resize


def paint_backdrop(
    rng: Generator, size: tuple[int, int], background: Pixels | None, style: Style
) -> tuple[Pixels, Light]:
    """A generated landscape or a part of `background`, and the light that falls there."""
    cluttered = style.clutter > 0 and rng.random() < style.clutter
    # Generated weather adds to the few skies that one site has.
    if background is None or (cluttered and rng.random() < 0.6):
        sky = paint_sky(rng, *size)
        paint_ground(rng, sky)
        pixels, daylight, sunshine = sky.pixels, sky.daylight, sky.sunshine
        if style.soft:
            pixels = cast(Pixels, cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.7, 1.1)))
    else:
        pixels = _part_of(rng, background, *size)
        daylight, sunshine = (
            min(0.25 + float(np.mean(cv2.mean(pixels)[:3])) / 170, 1.1),
            rng.random(),
        )
    if cluttered:
        pile_up(rng, pixels, style.textures)
    if rng.random() < 0.15:  # The lens is focused on the object.
        pixels = cast(Pixels, cv2.GaussianBlur(pixels, (7, 7), rng.uniform(0.6, 1.6)))
    bearing, height = rng.uniform(0, math.tau), rng.uniform(0.1, 1.1)
    sun = np.array([math.cos(bearing), math.sin(bearing) - 0.4, math.tan(height)])
    tint = np.array(cv2.mean(pixels[: size[1] // 4])[:3]) + 200
    ambient = tint / tint.mean() * daylight * rng.uniform(0.8, 1.5) * (1 - 0.2 * sunshine)
    return pixels, Light(sun / np.linalg.norm(sun) * 1.25 * sunshine * daylight, ambient)


def _part_of(rng: Generator, picture: Pixels, width: int, height: int) -> Pixels:
    """A window at any scale from the picture's own to all that fits, mirrored and re-exposed."""
    rows, columns = picture.shape[:2]
    widest = min(columns / width, rows / height)
    closest = min(1, 0.75 * widest)
    scale = closest * (widest / closest) ** rng.random()
    across, down = max(int(width * scale), 1), max(int(height * scale), 1)
    x, y = rng.integers(columns - across + 1), rng.integers(rows - down + 1)
    part = resize(picture[y : y + down, x : x + across], width, height)
    gains = np.diag(rng.uniform(0.8, 1.15) * rng.uniform(0.96, 1.04, 3))
    return cast(Pixels, cv2.transform(cv2.flip(part, 1) if rng.random() < 0.5 else part, gains))
