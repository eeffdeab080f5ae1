"""Puts flying things in front of a background, for one picture or the frames of a clip."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Boxes, Floats, Ints, Pixels
from skyspeck.core.boxes import areas, clip
from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.synth.backdrop import paint_backdrop
from skyspeck.datasets.synth.camera import Camera
from skyspeck.datasets.synth.flyers import KINDS
from skyspeck.datasets.synth.placement import Flyer, populate
from skyspeck.datasets.synth.sprite import laid_on
from skyspeck.datasets.synth.style import Style

Seed: TypeAlias = int | Sequence[int]

FRAME_RATE = 30
OBJECT_SIZES = (6, 80)
_USUAL = Style()
_SIDES = range(32, 8193)
_COUNT_CHANCES = (0.1, 0.2, 0.22, 0.2, 0.16, 0.12)
"""Of a picture having no objects, a fifth of the most, two fifths, and so on."""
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
    style: Style = _USUAL,
) -> Scene:
    """One labelled picture of `size` (width, height), on a part of `background` if one is given.

    `object_sizes` bounds the long side of an object, in pixels.
    """
    check_sizes(size, object_sizes)
    rng = np.random.default_rng(seed)
    pixels, light = paint_backdrop(rng, size, background, style)
    count = math.ceil(rng.choice(len(_COUNT_CHANCES), p=_COUNT_CHANCES) * style.most_objects / 5)
    placed = populate(rng, pixels, light, count, object_sizes, style)
    camera = Camera.at_random(rng, style.camera)
    pixels = camera.compressed(camera.exposed(rng, pixels))
    return _labelled(pixels, [one.kind for one in placed], [one.box for one in placed])


def make_clip(
    seed: Seed = 0,
    size: tuple[int, int] = (640, 512),
    frames: int = 90,
    *,
    background: Pixels | None = None,
    object_sizes: tuple[float, float] = OBJECT_SIZES,
    style: Style = _USUAL,
) -> Iterator[Scene]:
    """Frames at `FRAME_RATE` from a fixed camera, not yet compressed. Arguments as `make_scene`."""
    check_sizes(size, object_sizes)
    rng = np.random.default_rng(seed)
    backdrop, light = paint_backdrop(rng, size, background, style)
    count = math.ceil(rng.integers(2, 5) * style.most_objects / 5)
    placed = populate(rng, backdrop.copy(), light, count, object_sizes, replace(style, cutouts={}))
    flyers = [one.flyer for one in placed if one.flyer]
    times = np.arange(frames) / FRAME_RATE
    flights = [_flight(rng, flyer, size, times) for flyer in flyers]
    camera = Camera.at_random(rng, style.camera)
    for index, time in enumerate(times):
        pixels, boxes = backdrop.copy(), []
        for flyer, (places, turns) in zip(flyers, flights, strict=True):
            sprite = flyer.sprite(time, places[index], turns[index])
            corner = (np.floor(places[index]) - sprite.origin).astype(int)
            if patch := laid_on(pixels, sprite, *corner):
                patch.paste()
            boxes.append(sprite.box_at(corner))
        yield _labelled(camera.exposed(rng, pixels), [flyer.kind for flyer in flyers], boxes)


def _labelled(pixels: Pixels, kinds: list[int], boxes: list[Floats]) -> Scene:
    whole = np.array(boxes, np.float32).reshape(-1, 4)
    inside = clip(whole, pixels.shape[1], pixels.shape[0])
    shown = np.flatnonzero(areas(inside) > _LEAST_IN_VIEW * areas(whole))
    classes = np.array(kinds, np.int64)
    return Scene(pixels, inside[shown], classes[shown], shown + 1)


def _flight(
    rng: Generator, flyer: Flyer, size: tuple[int, int], times: Floats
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
