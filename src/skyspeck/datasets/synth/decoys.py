"""Small things that do not fly, drawn and pasted just as the flying ones are.

Without them, a model learns that whatever was pasted is an object.
"""

import math
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.datasets.synth.flyers import paint
from skyspeck.datasets.synth.mesh import Mesh, joined, pod, rod, sheet
from skyspeck.datasets.synth.sprite import Light, Look, Sprite, clutter, laid_on, projected, render

_STOCK = 2048
"""Decoys are drawn once and used again, since a scene needs dozens."""
_DARK = np.full(3, 0.08)


def _block(length: float, width: float, height: float, colour: Floats, taper: float = 1) -> Mesh:
    """Stands on the origin, and narrows to `taper` at the top."""
    ring = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1), (1, 1)]) * (length, width)
    levels = ((1, 0), (taper, height), (0, height))
    return sheet([np.column_stack([ring * share, np.full(5, z)]) for share, z in levels], colour)


def _car(rng: Generator) -> Mesh:
    u, skin = rng.uniform, paint(rng, 0.45, 0.25)
    cabin, tall = u(0.5, 0.9), u(0.22, 0.45)
    wheels = [pod(0.17, 0.08, _DARK, 2).moved(x, 0.4, 0).paired() for x in (-0.6, 0.6)]
    body = [_block(0.33, 0.4, 0.3, skin).moved(x, 0, 0) for x in (-0.66, 0, 0.66)]
    glass = _block(cabin, 0.38, tall, _DARK * u(1, 3), 0.75).moved(-0.1, 0, 0.3)
    roof = _block(0.75 * cabin, 0.3, 0.04, skin).moved(-0.1, 0, 0.31 + tall)
    return joined([*wheels, *body, glass, roof])


def _person(rng: Generator) -> Mesh:
    u, coat, trousers = rng.uniform, paint(rng, 0.3, 0.3), paint(rng, 0.1, 0.7)
    parts = [rod([(0, 0, 0.9), (0, 0, 1.5)], 0.19, coat)]
    parts.append(pod(0.11, 0.1, paint(rng, 0.1, 0.7), 1.2).moved(0, 0, 1.65))
    for side in (-1, 1):
        parts.append(rod([(0, 0.1 * side, 0.9), (u(-0.4, 0.4), 0.12 * side, 0)], 0.08, trousers))
        parts.append(rod([(0, 0.2 * side, 1.45), (u(-0.4, 0.4), 0.3 * side, 0.9)], 0.05, coat))
    return joined(parts)


def _junk(rng: Generator) -> Mesh:
    """Plant, boxes and pipes in a heap."""
    u, parts = rng.uniform, []
    main = paint(rng, 0.45, 0.35)
    for _ in range(rng.integers(1, 6)):
        colour = main if rng.random() < 0.6 else paint(rng, 0.3, 0.5)
        choice = rng.random()
        if choice < 0.5:
            part = _block(u(0.1, 0.7), u(0.05, 0.5), u(0.1, 0.8), colour, u(0.6, 1))
        elif choice < 0.7:
            part = pod(u(0.2, 0.6), u(0.1, 0.4), colour).turned(*u(0, 3, 3))
        else:
            part = rod(np.cumsum(rng.normal(0, 0.5, (3, 3)), axis=0), u(0.02, 0.08), colour)
        parts.append(part.moved(*rng.normal(0, 0.35, 3)))
    return joined(parts)


def _mast(rng: Generator) -> Mesh:
    """Lamps, aerials or cameras on a pole: arms and pods like a drone's, but held up."""
    u, metal = rng.uniform, paint(rng, 0.4, 0.35)
    fitting = metal if rng.random() < 0.5 else paint(rng, 0.5, 0.4)
    parts = [rod([(0, 0, u(0, 0.8)), (0, 0, -u(3, 7))], u(0.05, 0.12), metal)]
    for level in range(rng.integers(1, 3)):
        reach, rise = u(0.4, 1.1), u(-0.1, 0.4)
        choice = rng.random()
        if choice < 0.45:
            end = pod(u(0.15, 0.4), u(0.1, 0.22), fitting, u(0.5, 1.3))
        elif choice < 0.75:
            end = _block(u(0.1, 0.25), u(0.1, 0.25), u(0.2, 0.9), fitting).moved(0, 0, -0.2)
        else:
            end = joined([rod([(-x, -0.4, 0), (-x, 0.4, 0)], 0.025, metal) for x in (0, 0.2, 0.4)])
        arm = joined([rod([(0, 0, 0), (reach, 0, rise)], 0.04, metal), end.moved(reach, 0, rise)])
        parts.append(arm.around(int(rng.integers(1, 5))).moved(0, 0, -level * u(0.5, 1)))
    return joined(parts)


_BUILDS = ((_car, 9, 60), (_person, 9, 45), (_junk, 6, 40), (_junk, 6, 40), (_mast, 35, 140))
"""With the least and the most pixels of the long side."""


@cache
def _decoy(number: int) -> Sprite:
    rng = np.random.default_rng(number)
    build, least, most = _BUILDS[number % len(_BUILDS)]
    mesh = build(rng).turned(rng.uniform(0, math.tau))
    elevation = rng.uniform(-0.1, 0.5) if build is _mast else -1.5 * rng.random() ** 2
    sun = np.array([*rng.normal(0, 0.35, 2), rng.uniform(0, 0.6)])
    light = Light(sun, np.full(3, rng.uniform(0.6, 1.2)))
    look = Look(elevation, light, 0.5 * rng.random() ** 2, rng.uniform(0.25, 0.7), (0, 0))
    extent = np.ptp(projected(mesh, elevation)[..., :2], axis=(0, 1)).max()
    return render(mesh, least * (most / least) ** rng.random() ** 1.4 / extent, look, np.zeros(2))


def _scrap(rng: Generator, pixels: Pixels) -> Sprite:
    """A ragged piece of the picture itself, lighter or darker."""
    rows, columns = pixels.shape[:2]
    height, width = rng.integers(6, 22), rng.integers(8, 32)
    y, x = rng.integers(rows - height), rng.integers(columns - width)
    coarse = np.pad(rng.random((3, 4), np.float32) + 0.25, 1)
    cover = (6 * cv2.resize(coarse, (int(width), int(height))) - 2.5).clip(0, 1)[..., None]
    colour = pixels[y : y + height, x : x + width] * rng.uniform(0.2, 1.5) + rng.choice([0, 0, 90])
    box = np.array([0.0, 0, width, height])
    return Sprite(np.minimum(colour, 255) * cover, cover, box, np.zeros(2), 0)


def scatter_decoys(rng: Generator, pixels: Pixels, count: int) -> None:
    """Only where something other than open sky can hold them up."""
    for y, x in rng.integers(pixels.shape[:2], size=(count, 2)).tolist():
        if clutter(pixels[y : y + 14, max(x - 10, 0) : x + 10]) < 7:
            continue
        sprite = _scrap(rng, pixels) if rng.random() < 0.2 else _decoy(int(rng.integers(_STOCK)))
        height, width = sprite.cover.shape[:2]
        if patch := laid_on(pixels, sprite, x - width // 2, y + 10 - height):
            patch.paste()
