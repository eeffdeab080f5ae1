"""Chooses flying things, and puts each where it can be seen."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Floats, Ints, Pixels
from skyspeck.core.boxes import intersections
from skyspeck.datasets.synth.flyers import KINDS, Shape
from skyspeck.datasets.synth.sprite import Light, Look, Sprite, clutter, laid_on, projected, render

_GAP = 3
"""Pixels between the boxes of two objects, at least."""


@dataclass(frozen=True, eq=False, slots=True)
class Flyer:
    kind: int
    shape: Shape
    attitude: Floats
    """Yaw, pitch and roll."""
    scale: float
    look: Look
    start: Floats
    """Where it is at time 0, in pixels."""

    def sprite(self, time: float, place: Floats, turn: Floats | float = 0) -> Sprite:
        mesh = self.shape(time).turned(*(self.attitude + turn))
        return render(mesh, self.scale, self.look, place % 1)


def _new_flyer(rng: Generator, kind: int, light: Light, smallest: float, largest: float) -> Flyer:
    shape = KINDS[kind].build(rng)
    attitude = np.array([rng.uniform(0, math.tau), *rng.normal(0, KINDS[kind].tilt, 2)])
    # Most things are seen from a little below; some from underneath, or from another aircraft.
    elevation = rng.triangular(-0.1, 0.1, 0.65) if rng.random() < 0.8 else rng.uniform(-0.6, 1.4)
    long_side = smallest * (largest / smallest) ** rng.triangular(0, 0.48, 1)
    extent = np.ptp(projected(shape(0).turned(*attitude), elevation)[..., :2], axis=(0, 1)).max()
    smear = rng.normal(0, (1.6, 0.8)) * min(long_side / 20, 1) * (rng.random() < 0.25)
    look = Look(
        elevation,
        light,
        haze=0.6 * rng.random() ** 2.5,
        defocus=0.25 if rng.random() < 0.7 else rng.uniform(0.4, min(0.5 + long_side / 50, 1.2)),
        smear=tuple(smear.clip(-4, 4)),
    )
    return Flyer(kind, shape, attitude, long_side / extent, look, rng.random(2))


def populate(
    rng: Generator, pixels: Pixels, light: Light, count: int, object_sizes: tuple[float, float]
) -> tuple[list[Flyer], list[Floats]]:
    """Paste up to `count` objects, each where it can be seen and hides no other."""
    smallest, largest = object_sizes[0], min(object_sizes[1], min(pixels.shape[:2]) / 2)
    flyers: list[Flyer] = []
    boxes: list[Floats] = []
    for kind in rng.choice(len(KINDS), count, p=[kind.share for kind in KINDS]).tolist():
        # Left to chance, the test of visibility would put nearly everything in the open sky.
        low = rng.random() < KINDS[kind].low
        for on_clutter in (low, low, False):
            flyer = _new_flyer(rng, kind, light, smallest, largest)
            sprite = flyer.sprite(0, flyer.start)
            corner = _paste(pixels, sprite, _spots(rng, pixels, sprite, on_clutter), boxes)
            if corner is not None:
                flyers.append(replace(flyer, start=flyer.start + sprite.origin + corner))
                boxes.append(sprite.box_at(corner))
                break
    return flyers, boxes


def _spots(rng: Generator, pixels: Pixels, sprite: Sprite, on_clutter: bool) -> Ints:
    """Corners that keep the sprite in the picture: on the busiest parts, or else on the calmest."""
    lowest, highest = np.ceil(-sprite.box[:2]), np.floor(pixels.shape[1::-1] - sprite.box[2:])
    corners = rng.integers(lowest, highest, (12, 2), endpoint=True)
    rows, columns = sprite.cover.shape[:2]
    busy = [clutter(pixels[y : y + rows, x : x + columns]) for x, y in corners.clip(0).tolist()]
    calm, cluttered = np.split(corners[np.argsort(busy)], 2)
    return cluttered[::-1] if on_clutter else rng.permutation(calm)


def _paste(pixels: Pixels, sprite: Sprite, corners: Ints, taken: list[Floats]) -> Ints | None:
    """Paste at the first corner that will do, and return that corner."""
    others = np.array(taken).reshape(-1, 4) + _GAP * np.array([-1, -1, 1, 1])
    for corner in corners:
        if intersections(sprite.box_at(corner)[None], others).any():
            continue
        patch = laid_on(pixels, sprite, *corner)
        if patch and patch.stands_out():
            patch.paste()
            return corner
    return None
