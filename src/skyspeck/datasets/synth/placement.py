"""Chooses flying things, and puts each where it can be seen."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Floats, Ints, Pixels
from skyspeck.core.boxes import intersections
from skyspeck.datasets.synth.cutouts import posed
from skyspeck.datasets.synth.flyers import KINDS, Shape
from skyspeck.datasets.synth.sprite import Light, Look, Sprite, clutter, laid_on, projected, render
from skyspeck.datasets.synth.style import Style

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


def _new_flyer(
    rng: Generator, kind: int, light: Light, sizes: tuple[float, float], soft: bool
) -> Flyer:
    smallest, largest = sizes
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
    if soft:
        look = replace(look, defocus=rng.uniform(0.55, 0.9))
    return Flyer(kind, shape, attitude, long_side / extent, look, rng.random(2))


class Placed(NamedTuple):
    kind: int
    box: Floats
    flyer: Flyer | None
    """None for a real object, which cannot be made to move."""


def populate(
    rng: Generator,
    pixels: Pixels,
    light: Light,
    count: int,
    object_sizes: tuple[float, float],
    style: Style,
) -> list[Placed]:
    """Paste up to `count` objects, each where it can be seen and hides no other."""
    sizes = object_sizes[0], min(object_sizes[1], min(pixels.shape[:2]) / 2)
    shares = np.array([kind.share for kind in KINDS])
    if style.clutter:  # Airliners and helicopters are seldom seen in front of a wall.
        shares *= [0.15 + kind.low for kind in KINDS]
    # Among decoys, and after a harsh camera, a barely visible object is only a wrong label.
    margin = 1 + 0.25 * (style.clutter > 0) + 0.1 * (style.camera == "varied")
    if style.cutouts and style.real_share == 1:
        shares *= [kind in style.cutouts for kind in range(len(KINDS))]
    placed: list[Placed] = []
    for kind in rng.choice(len(KINDS), count, p=shares / shares.sum()).tolist():
        # Left to chance, the test of visibility would put nearly everything in the open sky.
        low = rng.random() < (KINDS[kind].low if style.in_front is None else style.in_front)
        real = style.cutouts.get(kind, ())
        is_real = bool(real) and rng.random() < style.real_share
        for on_clutter in (low,) * (4 if style.clutter else 2) + (False,):
            flyer = None
            if is_real:
                cutout = real[int(rng.integers(len(real)))]
                sprite = posed(rng, cutout, sizes, style.soft, KINDS[kind].painted)
                on_clutter &= not cutout.trails
            else:
                flyer = _new_flyer(rng, kind, light, sizes, style.soft)
                sprite = flyer.sprite(0, flyer.start)
            spots = _spots(rng, pixels, sprite, on_clutter)
            corner = _paste(pixels, sprite, spots, [other.box for other in placed], margin)
            if corner is not None:
                if flyer:
                    flyer = replace(flyer, start=flyer.start + sprite.origin + corner)
                placed.append(Placed(kind, sprite.box_at(corner), flyer))
                break
    return placed


def _spots(rng: Generator, pixels: Pixels, sprite: Sprite, on_clutter: bool) -> Ints:
    """Corners that keep the sprite in the picture: on the busiest parts, or else on the calmest."""
    lowest, highest = np.ceil(-sprite.box[:2]), np.floor(pixels.shape[1::-1] - sprite.box[2:])
    corners = rng.integers(lowest, highest, (12, 2), endpoint=True)
    rows, columns = sprite.cover.shape[:2]
    busy = [clutter(pixels[y : y + rows, x : x + columns]) for x, y in corners.clip(0).tolist()]
    calm, cluttered = np.split(corners[np.argsort(busy)], 2)
    return cluttered[::-1] if on_clutter else rng.permutation(calm)


def _paste(
    pixels: Pixels, sprite: Sprite, corners: Ints, taken: list[Floats], margin: float
) -> Ints | None:
    """Paste at the first corner that will do, and return that corner."""
    others = np.array(taken).reshape(-1, 4) + _GAP * np.array([-1, -1, 1, 1])
    for corner in corners:
        if intersections(sprite.box_at(corner)[None], others).any():
            continue
        patch = laid_on(pixels, sprite, *corner)
        if patch and patch.stands_out(sprite.faintest, margin):
            patch.paste()
            return corner
    return None
