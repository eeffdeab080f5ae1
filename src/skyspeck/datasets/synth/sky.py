"""Skies: clear, cloudy, overcast, at dusk and against the sun."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.datasets.synth.paint import BILLOWY, ROUGH, mixed, noise, overlay, tinted

# Name: chance, two colours that the top of the sky lies between, and two for the horizon.
_WEATHERS = {
    "clear": (0.3, (50, 100, 190), (115, 150, 185), (120, 150, 175), (190, 210, 230)),
    "cloudy": (0.28, (60, 115, 200), (135, 170, 210), (145, 170, 195), (205, 220, 235)),
    "overcast": (0.22, (110, 118, 130), (228, 232, 238), (145, 148, 152), (245, 245, 245)),
    "dusk": (0.1, (35, 48, 90), (115, 130, 170), (150, 115, 115), (250, 195, 135)),
    "glare": (0.1, (105, 150, 210), (195, 215, 235), (195, 210, 225), (250, 250, 250)),
}


@dataclass(frozen=True, eq=False, slots=True)
class Sky:
    pixels: Pixels
    air: Floats
    """The colour that distant things fade into."""
    daylight: float
    """How brightly the ground is lit; 1 is a sunny day."""
    sunshine: float
    """The strength of direct sun, from 0 to 1."""

    def lit(self, colour: Floats, haze: float = 0) -> Floats:
        """How a surface of this colour looks under this sky, through `haze` from 0 to 1."""
        return mixed(colour * self.daylight, self.air, haze)


def paint_sky(rng: Generator, width: int, height: int) -> Sky:
    u = rng.uniform
    weather = rng.choice(list(_WEATHERS), p=[row[0] for row in _WEATHERS.values()])
    _, *colours = _WEATHERS[weather]
    cast_of_lens = u(0.96, 1.04, 3)
    zenith = mixed(colours[0], colours[1], u()) * cast_of_lens
    air = mixed(colours[2], colours[3], u()) * cast_of_lens

    # A sky has no sharp detail, so it is painted at half size.
    y, x = (np.linspace(-1, 1, side // 2, dtype=np.float32) for side in (height, width))
    y = y[:, None]
    pixels = tinted(y * u(0.3, 1) + u(-0.4, 0.1) + x * u(-0.3, 0.3), zenith, air, reach=1)
    if weather in ("cloudy", "overcast") or rng.random() < 0.35:
        lit = air * u(0.9, 1.15) if weather in ("overcast", "dusk") else np.full(3, u(205, 260))
        shade = mixed(zenith, np.full(3, zenith.mean()), 0.6) * u(0.7, 1.15)
        amount = {"overcast": u(0.5, 2), "cloudy": u(-0.7, 0.7)}.get(weather, u(-1.2, 0))
        _paint_clouds(rng, pixels, amount, shade, lit)
    if weather == "glare" or (weather == "dusk" and rng.random() < 0.3):
        distance = (x - u(-1.2, 1.2)) ** 2 + (y - u(-1.3, 0.3)) ** 2
        glow = u(0.8, 1.4) / (1 + distance / math.exp(u(-4, -0.5)))
        overlay(pixels, tinted(glow, air, (255, 253, 245), reach=1), glow)

    daylight = {"dusk": u(0.2, 0.55), "glare": u(0.35, 0.9)}.get(weather, u(0.6, 1.15))
    sunshine = u(0.5, 1) if weather in ("clear", "cloudy") else u(0, 0.3)
    return Sky(cast(Pixels, cv2.resize(pixels, (width, height))), air, daylight, sunshine)


def _paint_clouds(
    rng: Generator, pixels: Pixels, amount: float, shade: Floats, lit: Floats
) -> None:
    """Heaps or streaks, lit from above. An `amount` of 0 covers half of the sky."""
    u = rng.uniform
    heaped = rng.random() < 0.55
    zoom = u(0.7, 2)
    stretch = u(1.2, 2.2) if heaped else u(2.5, 7)
    height, width = pixels.shape[:2]
    field = noise(rng, (height + 4, width), BILLOWY, (zoom * stretch, zoom))
    density = field[4:] + 0.15 * noise(rng, pixels.shape, ROUGH, (stretch, 1))
    relief = (field[4:] - field[:-4]) * u(0.5, 1.6) - 0.6 * density + u(0.3, 1.2)
    cover = (density + amount) * (u(0.8, 3) if heaped else u(0.2, 0.6))
    overlay(pixels, tinted(relief, shade, lit), np.minimum(cover, u(0.7, 1)))
