"""Hills, fields and trees, and the order in which a landscape is painted."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.datasets.synth import town
from skyspeck.datasets.synth.paint import (
    BILLOWY,
    LEAFY,
    ROUGH,
    fill,
    grained,
    mixed,
    noise,
    overlay,
    stroke,
    tinted,
)
from skyspeck.datasets.synth.sky import Sky

_LEAVES = np.array([(70, 105, 45), (50, 80, 50), (110, 135, 60), (95, 100, 65), (150, 115, 65)])
_SOILS = np.array([(90, 120, 55), (150, 140, 95), (115, 115, 118), (110, 90, 70), (215, 218, 225)])


def paint_ground(rng: Generator, sky: Sky, view: str | None = None) -> None:
    """Paint over `sky.pixels`, from far to near. Some views stay pure sky; some show none."""
    u = rng.uniform
    canvas = sky.pixels
    height, width = canvas.shape[:2]
    view = view or rng.choice(["sky", "tops", "low", "filled"], p=[0.17, 0.15, 0.26, 0.42])
    if view == "sky":
        return
    horizon = height * {"tops": u(1, 1.2), "low": u(0.72, 1), "filled": u(0.3, 1)}[view]
    tallest = height * {"tops": u(0.4, 0.9), "low": u(0.1, 0.45), "filled": u(0.4, 1)}[view]
    open_sky = canvas[..., 2].copy()
    if horizon < height - 2:
        if rng.random() < 0.45:
            _paint_hills(rng, sky, horizon, tallest * u(0.2, 0.7))
        _paint_field(rng, sky, int(horizon))
        if rng.random() < 0.6:
            _paint_foliage(rng, sky, horizon + 3, height * u(0.03, 0.15), u(0.1, 0.5), 40)

    built = rng.random() < 0.55
    if built:
        count = rng.integers(2, 9)
        for haze in np.sort(u(0, 0.45, count))[::-1]:
            base = horizon + max(height - horizon, 0) * u(0, 0.45 - haze)
            town.paint_building(rng, sky, base, tallest * u(0.3, 1), haze)
        if horizon < height:
            town.paint_odds_and_ends(rng, sky, horizon)
    base = horizon + max(height - horizon, 0) * u(0.1, 1)
    if rng.random() < (0.5 if built else 0.7):
        _paint_foliage(rng, sky, base, tallest * u(0.5, 1), u(0, 0.2), int(rng.integers(2, 12)))
    solid = cv2.absdiff(canvas[..., 2], open_sky) > 12
    if built:
        town.paint_fixtures(rng, sky, solid)
    stains = noise(rng, canvas.shape, rng.choice([LEAFY, ROUGH]), (u(1, 3), u(1, 3)))
    canvas[:] = grained(canvas, stains * solid, u(2, 11) * sky.daylight)
    if rng.random() < 0.35:
        for _ in range(rng.integers(1, 4)):
            paint_bare_tree(rng, sky, (u(0, width), base), tallest * u(0.6, 1.3))
    if rng.random() < (0.6 if built else 0.25):
        for _ in range(rng.integers(1, 4)):
            town.paint_pole(rng, sky, base, max(tallest, 0.3 * height) * u(0.6, 1.3))
    if rng.random() < 0.15:
        town.paint_wires(rng, sky)


def _paint_hills(rng: Generator, sky: Sky, horizon: float, tall: float) -> None:
    top = max(int(horizon - tall), 0)
    band = sky.pixels[top : int(horizon) + 1]
    ridge = noise(rng, (1, band.shape[1]), BILLOWY, (rng.uniform(2, 6), 1))
    ridge = (ridge - ridge.min()) / (np.ptp(ridge) + 1e-6) * len(band) * rng.uniform(0.3, 0.9)
    colour, haze = rng.choice(_SOILS), rng.uniform(0.25, 0.75)
    slopes = tinted(
        noise(rng, band.shape, ROUGH), sky.lit(0.4 * colour, haze), sky.lit(colour, haze)
    )
    overlay(band, slopes, np.arange(len(band), dtype=np.float32)[:, None] - ridge)


def _paint_field(rng: Generator, sky: Sky, horizon: int) -> None:
    band = sky.pixels[horizon:]
    patches = noise(rng, band.shape, ROUGH, (rng.uniform(2, 10), 1))
    texture = patches + rng.uniform(0.2, 0.9) * noise(rng, band.shape, LEAFY)
    first, second = rng.choice(_SOILS, 2, p=[0.4, 0.22, 0.2, 0.14, 0.04])
    band[:] = tinted(texture, sky.lit(0.55 * first, 0.1), sky.lit(mixed(first, second, 0.6), 0.1))


def _paint_foliage(
    rng: Generator, sky: Sky, base: float, tall: float, haze: float, trees: int
) -> None:
    """A row of crowns made of lit clumps, with ragged edges and gaps that the sky shows through."""
    u = rng.uniform
    top = max(int(base - 1.15 * tall), 0)
    band = sky.pixels[top : int(base)]
    height, width = band.shape[:2]
    if height < 4:
        return
    coarse = 4 if tall > 80 else 2
    mass, shading = np.zeros((2, height // coarse, width // coarse), np.float32)
    conifers = rng.random() < 0.25
    clumps = 36 if trees < 20 else 6
    for centre, size in zip(u(0, width, trees), tall * u(0.55, 1, trees), strict=True):
        level = u(0.05, 0.9, clumps)
        girth = size * (
            0.25 * (1 - level) if conifers else 0.42 * np.sqrt(1 - (1.8 * level - 0.7) ** 2)
        )
        x, y = centre + girth * u(-1, 1, clumps), base - top - size * level
        radii = 0.03 * size + girth * u(0.12, 0.5, clumps)
        tones = u(-1.2, 1.2, clumps) + level + u(-1, 0)
        circles = (np.stack([x, y, radii], axis=1) / coarse).round().astype(int).tolist()
        for (column, row, radius), tone in zip(circles, tones.tolist(), strict=True):
            cv2.circle(mass, (column, row), radius, 1, -1)
            cv2.circle(shading, (column, row + radius // 3), radius, tone - 0.9, -1)
            cv2.circle(shading, (column, row), radius, tone, -1)
    soft = 1 + 2 * max(int(tall / coarse / 25), 1)
    solid, tone_map = (
        cv2.resize(cv2.blur(a, (soft, soft)), (width, height)) for a in (mass, shading)
    )
    grain = u(1, 1.3 + tall / 250)
    leaves = noise(rng, band.shape, LEAFY, (grain, grain))
    edges = noise(rng, band.shape, rng.choice([LEAFY, ROUGH]), (grain, grain))
    cover = np.minimum((solid - 0.5 + edges * u(0.15, 0.32)) * u(3, 7), 8 * solid)
    colour = mixed(rng.choice(_LEAVES), 85, u(0, 0.5)) * u(0.9, 1.1, 3)
    dark, light = sky.lit(colour * u(0.02, 0.35), haze), sky.lit(colour * u(0.9, 1.6), haze)
    overlay(band, tinted(tone_map + leaves * u(0.5, 1), dark, light), cover)


def paint_bare_tree(rng: Generator, sky: Sky, root: tuple[float, float], tall: float) -> None:
    """Forking branches, with a few last leaves: the clutter that most resembles arms and wings."""
    u = rng.uniform
    bark = np.array([95, 80, 68]) * u(0.3, 1.3)
    tips, angles = np.array([root]), np.array([-math.pi / 2 + u(-0.2, 0.2)])
    length, width = 0.27 * tall, tall * u(0.01, 0.025)
    for depth in range(rng.integers(6, 10)):
        heading = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        ends = tips + heading * length * u(0.6, 1.3, (len(tips), 1))
        bends = (tips + ends) / 2 + rng.normal(0, 0.06 * length, tips.shape)
        # A twig thinner than a pixel is drawn fainter instead.
        colour = sky.lit(bark, max(0.6 * (1 - width), 0))
        stroke(sky.pixels, np.stack([tips, bends, ends], axis=1), colour, width)
        tips = np.concatenate([ends, bends if depth % 2 else ends])
        angles = np.tile(angles, 2) + rng.normal(0, 0.5, len(tips))
        length, width = 0.76 * length, 0.68 * width
    if rng.random() < 0.4:
        leaves = tips[::3, None] + rng.normal(0, u(0.8, 2.5), (len(tips[::3]), 4, 2))
        fill(sky.pixels, leaves, sky.lit(0.7 * rng.choice(_LEAVES)))
