"""Puts flying things in front of a background, for one picture or the frames of a clip."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, cast

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Boxes, Floats, Ints, Pixels
from skyspeck.core.boxes import areas, clip, intersections
from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.synth.camera import Camera
from skyspeck.datasets.synth.flyers import KINDS, Shape
from skyspeck.datasets.synth.ground import paint_ground
from skyspeck.datasets.synth.sky import paint_sky
from skyspeck.datasets.synth.sprite import Light, Look, Sprite, clutter, laid_on, projected, render
from skyspeck.media.images import resize

Seed: TypeAlias = int | Sequence[int]

FRAME_RATE = 30
OBJECT_SIZES = (6, 80)
_SIDES = range(32, 8193)
_COUNT_CHANCES = (0.1, 0.2, 0.22, 0.2, 0.16, 0.12)
"""Of a picture having 0, 1, 2... objects."""
_GAP = 3
"""Pixels between the boxes of two objects, at least."""
_LEAST_IN_VIEW = 0.4
"""An object that leaves the frame keeps its label while this much of its box is inside."""


@dataclass(frozen=True, eq=False, slots=True)
class Scene:
    pixels: Pixels
    boxes: Boxes
    classes: Ints
    """Indices into `NAMES`."""
    tracks: Ints
    """Each object's number, from 1. It stays the same through a clip."""


@dataclass(frozen=True, eq=False, slots=True)
class _Flyer:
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


def check_sizes(size: tuple[int, int], object_sizes: tuple[float, float]) -> None:
    if any(side not in _SIDES for side in size):
        raise SkyspeckError(
            f"size {size[0]}x{size[1]}: each side must be from {_SIDES[0]} to {_SIDES[-1]} px"
        )
    smallest, largest = object_sizes
    if not 3 <= smallest <= largest <= 1000 or smallest > min(size) / 2:
        raise SkyspeckError(
            f"object sizes {smallest:g} to {largest:g}: give the smallest first, from 3 px to half "
            "of the picture's short side, and a largest of at most 1000 px"
        )


def make_scene(
    seed: Seed = 0,
    size: tuple[int, int] = (640, 512),
    *,
    background: Pixels | None = None,
    object_sizes: tuple[float, float] = OBJECT_SIZES,
) -> Scene:
    """One labelled picture of `size` (width, height), on a part of `background` if one is given.

    `object_sizes` bounds the long side of an object, in pixels.
    """
    check_sizes(size, object_sizes)
    rng = np.random.default_rng(seed)
    pixels, light = _backdrop(rng, size, background)
    count = rng.choice(len(_COUNT_CHANCES), p=_COUNT_CHANCES)
    flyers, boxes = _populate(rng, pixels, light, count, object_sizes)
    camera = Camera.at_random(rng)
    return _labelled(camera.compressed(camera.exposed(rng, pixels)), flyers, boxes)


def make_clip(
    seed: Seed = 0,
    size: tuple[int, int] = (640, 512),
    frames: int = 90,
    *,
    background: Pixels | None = None,
    object_sizes: tuple[float, float] = OBJECT_SIZES,
) -> Iterator[Scene]:
    """Frames at `FRAME_RATE` from a fixed camera, not yet compressed. Arguments as `make_scene`."""
    check_sizes(size, object_sizes)
    rng = np.random.default_rng(seed)
    backdrop, light = _backdrop(rng, size, background)
    flyers, _ = _populate(rng, backdrop.copy(), light, rng.integers(2, 5), object_sizes)
    times = np.arange(frames) / FRAME_RATE
    flights = [_flight(rng, flyer, size, times) for flyer in flyers]
    camera = Camera.at_random(rng)
    for index, time in enumerate(times):
        pixels, boxes = backdrop.copy(), []
        for flyer, (places, turns) in zip(flyers, flights, strict=True):
            sprite = flyer.sprite(time, places[index], turns[index])
            corner = (np.floor(places[index]) - sprite.origin).astype(int)
            if patch := laid_on(pixels, sprite, *corner):
                patch.paste()
            boxes.append(sprite.box_at(corner))
        yield _labelled(camera.exposed(rng, pixels), flyers, boxes)


def _labelled(pixels: Pixels, flyers: list[_Flyer], boxes: list[Floats]) -> Scene:
    whole = np.array(boxes, np.float32).reshape(-1, 4)
    inside = clip(whole, pixels.shape[1], pixels.shape[0])
    shown = np.flatnonzero(areas(inside) > _LEAST_IN_VIEW * areas(whole))
    classes = np.array([flyer.kind for flyer in flyers], np.int64)
    return Scene(pixels, inside[shown], classes[shown], shown + 1)


def _backdrop(
    rng: Generator, size: tuple[int, int], background: Pixels | None
) -> tuple[Pixels, Light]:
    if background is None:
        sky = paint_sky(rng, *size)
        paint_ground(rng, sky)
        pixels, daylight, sunshine = sky.pixels, sky.daylight, sky.sunshine
    else:
        pixels = _part_of(rng, background, *size)
        daylight, sunshine = (
            min(0.25 + float(np.mean(cv2.mean(pixels)[:3])) / 170, 1.1),
            rng.random(),
        )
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


def _new_flyer(rng: Generator, kind: int, light: Light, smallest: float, largest: float) -> _Flyer:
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
    return _Flyer(kind, shape, attitude, long_side / extent, look, rng.random(2))


def _populate(
    rng: Generator, pixels: Pixels, light: Light, count: int, object_sizes: tuple[float, float]
) -> tuple[list[_Flyer], list[Floats]]:
    """Paste up to `count` objects, each where it can be seen and hides no other."""
    smallest, largest = object_sizes[0], min(object_sizes[1], min(pixels.shape[:2]) / 2)
    flyers: list[_Flyer] = []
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


def _flight(
    rng: Generator, flyer: _Flyer, size: tuple[int, int], times: Floats
) -> tuple[Floats, Floats]:
    """For each time, a place and a change of attitude: a steady course with a gentle weave."""
    kind = KINDS[flyer.kind]
    pace = min(size) * rng.uniform(0.03, 0.15)
    if kind.hovers:
        course = (np.array(size) / 2 - flyer.start) / min(size) + rng.normal(0, 0.4, 2)
    else:
        yaw = flyer.attitude[0]
        course = np.array([math.cos(yaw), math.sin(yaw) * math.sin(flyer.look.elevation)])
    sway = np.sin(times[:, None] * rng.uniform(0.8, 2.5, 3)) * rng.normal(0, kind.tilt, 3)
    return flyer.start + pace * (times[:, None] * course + sway[:, 1:]), 0.6 * sway
