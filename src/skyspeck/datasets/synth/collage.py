"""Dense clutter: overlapping pieces of every size, as in a photograph of a town or a wood.

It need not look like a place. A small crop of it has the edges, corners and specks of one.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.datasets.synth import town
from skyspeck.datasets.synth.decoys import scatter_decoys
from skyspeck.datasets.synth.ground import paint_bare_tree, paint_ground
from skyspeck.datasets.synth.paint import (
    BILLOWY,
    LEAFY,
    ROUGH,
    fill,
    grained,
    mixed,
    noise,
    overlay,
    rectangles,
    stroke,
    tinted,
)
from skyspeck.datasets.synth.sky import Sky, paint_sky
from skyspeck.media.images import resize

_SIDE = 160
"""Of a generated texture, which is mirrored to fill a larger piece."""
_LANDSCAPES = 96
_USUAL_AREA = 640 * 512
_WARM = np.array([1, 0, -1])


def pile_up(rng: Generator, pixels: Pixels, textures: Sequence[Pixels]) -> None:
    """Cover most of `pixels`. `textures` are parts of real pictures, and may be none."""
    u = rng.uniform
    height, width = pixels.shape[:2]
    amount = height * width / _USUAL_AREA
    air = np.array(cv2.mean(pixels[: height // 4])[:3])
    skyline, wooded = height * u(-0.2, 0.4), rng.beta(0.8, 1)
    sizes = 30 * 14 ** rng.random(math.ceil(amount * u(12, 40))) ** 0.7
    for size in np.sort(sizes)[::-1]:
        natural = rng.random() < wooded
        x, y = u(0, width), u(min(skyline + 0.3 * size, height), height)
        texture = _faded(rng, _texture(rng, natural, textures, air))
        _lay_piece(rng, pixels, texture, (x, y), size, natural)

    sky = Sky(pixels, air, u(0.6, 1.1), 0)
    for _ in range(rng.poisson(2.5 * (1 - wooded) * amount)):
        town.paint_pole(rng, sky, height * u(0.6, 1), min(height, 512) * u(0.3, 0.9))
    for _ in range(rng.poisson(1.2 * wooded * amount)):
        root = (u(0, width), height * u(0.5, 1.1))
        paint_bare_tree(rng, sky, root, min(height, 512) * u(0.2, 0.9))
    if rng.random() < 0.25:
        town.paint_wires(rng, sky)
    scatter_decoys(rng, pixels, round(amount * u(30, 110)))
    for _ in range(rng.poisson(1.5 * amount)):
        _write(rng, pixels)
    veil = 0.35 * rng.random() ** 2
    pixels[:] = cv2.transform(pixels, np.column_stack([np.eye(3) * (1 - veil), air * veil]))


def _colour(rng: Generator) -> Floats:
    """Mostly near grey, as built things are."""
    tint = rng.normal(0, 0.35 if rng.random() < 0.15 else 0.04, 3)
    return np.asarray(255 * rng.beta(1.1, 1.1) * (1 + tint + rng.normal(0.03, 0.08) * _WARM))


def _texture(rng: Generator, natural: bool, real: Sequence[Pixels], air: Floats) -> Pixels:
    choice = rng.random()
    if real and choice < 0.4:
        return _recoloured(rng, real[int(rng.integers(len(real)))])
    if rng.random() < 0.2:
        return _recoloured(rng, _landscape(int(rng.integers(_LANDSCAPES))))
    if natural:
        return _foliage(rng, air)
    return _facade(rng) if rng.random() < 0.6 else _dead_leaves(rng)


def _faded(rng: Generator, texture: Pixels) -> Any:
    """Some pieces are calm, or there would be nowhere that an object shows."""
    contrast, mean = min(rng.uniform(0.25, 1.3), 1), np.array(cv2.mean(texture)[:3])
    return cv2.transform(texture, np.column_stack([np.eye(3) * contrast, mean * (1 - contrast)]))


def _recoloured(rng: Generator, texture: Pixels) -> Any:
    mean = np.array(cv2.mean(texture)[:3])
    contrast = rng.uniform(0.9, 1.8) * rng.choice([1, -1], p=[0.9, 0.1])
    matrix = contrast * (mixed(1 / 3, np.eye(3), rng.uniform(0.2, 1.1)))
    target = mixed(mean, _colour(rng), rng.uniform(0, 0.6))
    return cv2.transform(texture, np.column_stack([matrix, target - matrix @ mean]))


@cache
def _landscape(number: int) -> Pixels:
    """The lower part of a generated view, shrunk so that its details become specks."""
    rng = np.random.default_rng(number)
    sky = paint_sky(rng, 640, 512)
    paint_ground(rng, sky, "filled")
    return resize(sky.pixels[192:], 320, 160)


def _foliage(rng: Generator, air: Floats) -> Pixels:
    """Leaves in light and shade, some glinting, with gaps that the sky shows through."""
    u, shape = rng.uniform, (_SIDE, _SIDE)
    green = np.array([u(55, 130), u(85, 135), u(35, 85)])
    leaf = mixed(green, green.mean(), u(0, 0.7))
    field = u(0.3, 0.9) * noise(rng, shape, ROUGH) + u(0.4, 1) * noise(rng, shape, LEAFY)
    canvas = tinted(field, leaf * u(0, 0.4), leaf * u(0.9, 1.7))
    size = u(0.8, 4)
    for shade in np.sort(u(0.1, 2, rng.integers(0, 6))):
        clumps = u(0, _SIDE, (12, 1, 1, 2)) + rng.normal(0, 4 * size, (12, 8, 1, 2))
        leaves = clumps + rng.normal(0, size, (12, 8, 4, 2))
        fill(canvas, leaves.reshape(-1, 4, 2), leaf * shade)
    if rng.random() < 0.4:
        twigs = u(0, _SIDE, (10, 1, 2)) + np.cumsum(rng.normal((0, -9), 7, (10, 5, 2)), axis=1)
        stroke(canvas, twigs, np.full(3, u(10, 190)), u(1, 2))
    if rng.random() < 0.5:
        gaps = noise(rng, shape, rng.choice([LEAFY, ROUGH]), (u(1, 2.5), u(1, 2.5)))
        overlay(canvas, tinted(gaps, air, air + u(0, 110)), (gaps - u(1, 2.2)) * u(1.5, 4))
    return canvas


def _facade(rng: Generator) -> Pixels:
    """A grid of like parts, some missing: windows, balconies, air conditioners, tiles or bars."""
    u = rng.uniform
    wall = _colour(rng)
    canvas = tinted(noise(rng, (_SIDE, _SIDE), ROUGH), wall * u(0.7, 1), wall * u(1, 1.15))
    cell = 7 * 9 ** rng.random() * u(0.7, 1.3, 2)
    columns, rows = (np.arange(-step, _SIDE, step) for step in cell)
    for part in range(rng.integers(2, 8)):
        across, down = cell * u(0.1, 0.8, 2) / (1 + 0.15 * part)
        if rng.random() < 0.4:
            across, down = (cell[0], u(0, 2)) if rng.random() < 0.6 else (u(0, 2), cell[1])
        flat = rectangles(columns + u(0, cell[0]), rows[:, None] + u(0, cell[1]), across, down)
        flat = flat[rng.random(len(flat)) < u(0.2, 1.6)]
        if rng.random() < 0.5:
            fill(canvas, flat + u(0.5, 2.5, 2), 0.35 * wall)
        fill(canvas, flat, _colour(rng) if part else wall * u(0.05, 0.5))
    return grained(canvas, noise(rng, canvas.shape, LEAFY), u(0, 9))


def _dead_leaves(rng: Generator) -> Pixels:
    """Shapes that hide one another, the small ones far more numerous than the large."""
    u = rng.uniform
    base, variety, skew = _colour(rng), u(0.3, 1), rng.choice([0, 0.1, 0.4])
    canvas = tinted(noise(rng, (_SIDE, _SIDE), ROUGH), 0.7 * base, 1.1 * base)
    for size in np.sort(2 * 25 ** rng.random(16))[::-1]:
        count = min(math.ceil(u(30, 200) / size), 40)
        blocks = rectangles(*u(-size, _SIDE, (2, count)), *size * u(0.15, 1.5, (2, count)))
        colour = mixed(base, _colour(rng), variety)
        blocks += rng.normal(0, skew * size, blocks.shape)
        if rng.random() < 0.25:
            stroke(canvas, blocks * u(1, 1.5), colour)
        else:
            fill(canvas, blocks, colour)
    return grained(canvas, noise(rng, canvas.shape, rng.choice([LEAFY, ROUGH])), u(2, 14))


def _lay_piece(
    rng: Generator,
    pixels: Pixels,
    texture: Pixels,
    centre: tuple[float, float],
    size: float,
    ragged: bool,
) -> None:
    u = rng.uniform
    half = size * u(0.35, 0.9, 2)
    (x1, y1), (x2, y2) = np.maximum([centre - half, centre + half], 0).astype(int).tolist()
    under = pixels[y1:y2, x1:x2]
    height, width = under.shape[:2]
    if min(height, width) < 4:
        return
    slope = rng.normal(0, 0.25)
    angle = u(0, math.tau) if rng.random() < 0.2 else 0
    step = 2 ** u(-0.7, 0.8)
    linear = cv2.getRotationMatrix2D((0, 0), math.degrees(angle), step)[:, :2]
    warp = np.column_stack([linear @ [(u(0.8, 1.3), 0), (-slope, 1)], u(0, 2 * _SIDE, 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    layer: Any = cv2.warpAffine(
        texture, warp, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT
    )
    # Light that changes across the piece hides the mirroring.
    layer = grained(layer, noise(rng, layer.shape, BILLOWY), u(3, 18))
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in (height, width))
    if ragged:
        grain = u(1, 2.5)
        fringe = noise(rng, layer.shape, rng.choice([LEAFY, ROUGH, ROUGH]), (grain, grain))
        fringe = fringe * u(0.05, 0.2)
        dome = 1 - x**2 - y[:, None] ** 2
        cover = np.minimum((dome - 0.3 + fringe) * u(6, 16), 8 * dome)
    else:
        tilt = float(np.clip(slope * width / height, -0.4, 0.4))
        cover = (1 - abs(tilt) - np.abs(y[:, None] - tilt * x)) * (height / 2)
    overlay(under, layer, cover)


def _write(rng: Generator, pixels: Pixels) -> None:
    """A sign, or the time and name that a camera prints on its picture."""
    text = "".join(map(chr, rng.integers(43, 123, rng.integers(3, 18))))
    y, x = rng.integers(pixels.shape[:2]).tolist()
    colour = np.full(3, rng.choice([10.0, 245])) if rng.random() < 0.7 else _colour(rng)
    scale, weight = rng.uniform(0.3, 1), int(rng.integers(1, 3))
    cv2.putText(pixels, text, (x, y), 0, scale, colour.tolist(), weight, cv2.LINE_AA)
