"""Buildings, poles, masts and wires. Their small parts teach a model what is not a drone."""

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Floats, Mask
from skyspeck.datasets.synth.paint import fill, rectangles, stroke
from skyspeck.datasets.synth.sky import Sky

_WALLS = np.array(
    [
        (220, 215, 205),
        (160, 160, 160),
        (160, 95, 70),
        (200, 170, 125),
        (90, 95, 105),
        (115, 140, 165),
    ]
)


def _metal(rng: Generator, sky: Sky, haze: float = 0) -> Floats:
    level = rng.uniform(20, 110) if rng.random() < 0.65 else rng.uniform(130, 240)
    return sky.lit(level * rng.uniform(0.94, 1.06, 3), haze)


def paint_building(rng: Generator, sky: Sky, base: float, tall: float, haze: float) -> None:
    """Two walls with rows of windows, under a pitched roof or a flat one with plant and aerials."""
    u = rng.uniform
    canvas = sky.pixels
    corner = canvas.shape[1] * u(-0.05, 1.05)
    wall = rng.choice(_WALLS) * u(0.8, 1.15) * u(0.95, 1.05, 3)
    storey = max(tall / rng.integers(2, 14), 7)
    bay, pane = storey * u(0.6, 1.5), (u(0.35, 0.92), u(0.3, 0.7))
    pitched = tall / storey < 6 and rng.random() < 0.5
    glass = np.array([45, 55, 70]) * u(0.4, 1.8)
    for side in (-1, 1):
        wide = canvas.shape[1] * u(0.04, 0.3)
        recede = u(0, 0.3) / wide

        def placed(flat: Floats, side: int = side, recede: float = recede) -> Floats:
            """From distances along the wall and down from its top, in perspective."""
            depth = 1 + recede * flat[..., 0]
            x, y = side * flat[..., 0] / depth, (flat[..., 1] - tall) / depth
            return np.stack([corner + x, base + y], axis=-1)

        face = wall * u(0.55, 1.1)
        fill(canvas, placed(rectangles(0, 0, wide, tall)), sky.lit(face, haze))
        rows = np.arange(0.3 * storey, tall - 0.7 * storey, storey)
        columns = np.arange(0.25 * bay, wide - pane[0] * bay, bay)
        flat = rectangles(columns, rows[:, None], pane[0] * bay, pane[1] * storey)
        shades = rng.choice(3, len(flat), p=[0.65, 0.25, 0.1])
        for shade, colour in enumerate([glass, 1.8 * glass, 0.85 * sky.air]):
            fill(canvas, placed(flat[shades == shade]), sky.lit(colour, haze))
        trim = sky.lit(face * rng.choice([0.55, 1.3]), haze)
        if storey > 16:
            stroke(canvas, placed((flat[:, [0, 3]] + flat[:, [1, 2]]) / 2), trim)
            stroke(canvas, placed(flat[:, 2:]), trim, storey / 16)
        if rng.random() < 0.5:
            stroke(canvas, placed(rectangles(0, rows - 0.2 * storey, wide, 0)[:, :2]), trim)
        if rng.random() < 0.4:
            units = rectangles(
                u(0, 0.9 * wide, 6), u(0, 0.9 * tall, 6), 0.3 * storey, 0.22 * storey
            )
            fill(canvas, placed(units), _metal(rng, sky, haze))
        if pitched:
            roof = np.array([[(0, 0), (0, -storey), (0.8 * wide, -storey), (1.05 * wide, 0)]])
            fill(canvas, placed(roof), sky.lit(_WALLS[rng.choice([2, 4])] * u(0.4, 1), haze))
        ridge, along = -storey * pitched, u(0, 0.75 * wide, rng.integers(0, 4))
        heights = storey * u(0.15, 0.6, len(along))
        plant = rectangles(along, ridge - heights, storey * u(0.15, 0.8, len(along)), heights)
        fill(canvas, placed(plant), _metal(rng, sky, haze))
        if rng.random() < 0.35:
            x, y = placed(np.array([u(0, 0.7 * wide), ridge]))
            _paint_aerial(rng, sky, x, y, u(12, 50), haze)


def _paint_aerial(rng: Generator, sky: Sky, x: float, y: float, tall: float, haze: float) -> None:
    levels, reach = y - tall * rng.uniform(0.6, 1, 3), tall * rng.uniform(0.05, 0.3, 3)
    bars = rectangles(x - reach, levels, 2 * reach, 0)[: rng.integers(0, 4), :2]
    stroke(sky.pixels, [[(x, y), (x, y - tall)], *bars], _metal(rng, sky, haze + 0.15))


def paint_pole(rng: Generator, sky: Sky, base: float, tall: float) -> None:
    """A street lamp, a power pole, a mast with equipment, or a lattice tower."""
    u = rng.uniform
    canvas, colour = sky.pixels, _metal(rng, sky)
    x, top, thick = u(0, canvas.shape[1]), base - tall, max(tall * u(0.004, 0.016), 1)
    build = rng.choice(["lamp", "power", "mast", "lattice"])
    if build == "lattice":
        levels = np.linspace(top, base, 15)
        half = np.linspace(0.01, u(0.02, 0.1), 15) * tall
        zigzag = half * (-1) ** np.arange(15)
        paths = [
            np.stack([x + offsets, levels], axis=1) for offsets in (half, -half, zigzag, -zigzag)
        ]
        stroke(canvas, paths, colour)
    else:
        stroke(canvas, [[(x, base), (x, top)]], colour, thick)
    reach = tall * u(0.04, 0.13)
    if build == "lamp":
        for side in rng.permutation([-1, 1])[: rng.integers(1, 3)]:
            end = np.array([x + side * reach, top - reach * u(0, 0.4)])
            stroke(canvas, [[(x, top), tuple(end)]], colour, 0.7 * thick)
            stroke(
                canvas, [[end, end + np.array([side * 0.4 * reach, 0])]], colour, 1 + 1.6 * thick
            )
    elif build == "mast":
        for _ in range(rng.integers(1, 5)):
            across, down = reach * u(0.15, 0.6, 2)
            unit = rectangles(x - across * u(), top + tall * u(0, 0.25), across, down)
            fill(canvas, unit, _metal(rng, sky))
    else:
        levels = top + reach * 0.6 * np.arange(0.3, rng.integers(1, 4))
        stroke(canvas, rectangles(x - reach, levels, 2 * reach, 0)[:, :2], colour, 0.7 * thick)
        spots = x + reach * np.array([[-0.95], [-0.5], [0.45], [0.9]])
        fill(canvas, rectangles(spots, levels, 0.07 * reach, -0.2 * reach), _metal(rng, sky))


def paint_fixtures(rng: Generator, sky: Sky, solid: Mask) -> None:
    """Lettering, railings and odd shapes, only where `solid` says that something holds them up."""
    u = rng.uniform
    canvas = sky.pixels
    for y, x in rng.integers(solid.shape, size=(solid.size // 6000, 2)).tolist():
        if not solid[y, x]:
            continue
        size, colour, choice = u(3, 14), _metal(rng, sky, u(0, 0.3)), rng.random()
        if choice < 0.15:
            text = "".join(map(chr, rng.integers(48, 91, rng.integers(2, 7))))
            cv2.putText(canvas, text, (x, y), 0, size / 20, colour.tolist(), 1, cv2.LINE_AA)
        elif choice < 0.3:
            posts = x + u(3, 8) * np.arange(rng.integers(3, 12))
            stroke(canvas, rectangles(posts, y, 0, size)[:, 1:3], colour)
            stroke(canvas, [[(posts[0], y), (posts[-1], y)]], colour)
        elif choice < 0.45:
            stroke(canvas, [np.cumsum([(x, y), *rng.normal(0, 2 * size, (3, 2))], axis=0)], colour)
        else:
            for _ in range(rng.integers(1, 4)):
                block = rectangles(x + size * u(-1, 1), y + size * u(0, 1), *size * u(0.3, 2, 2))
                fill(canvas, block + rng.normal(0, size * u(0, 0.3), (4, 2)), colour * u(0.4, 1.2))


def paint_wires(rng: Generator, sky: Sky) -> None:
    height, width = sky.pixels.shape[:2]
    along = np.linspace(0, 1, 16)
    left, right = rng.uniform(0, 0.8 * height, 2)
    curve = left + (right - left) * along + height * rng.uniform(0, 0.5) * along * (1 - along)
    gaps = np.cumsum(rng.uniform(4, 30, rng.integers(1, 6)))
    wires = [np.stack([width * along, curve + gap * (1 + 0.3 * along)], axis=1) for gap in gaps]
    stroke(sky.pixels, wires, sky.lit(np.full(3, 35), rng.uniform(0.1, 0.6)))


def paint_odds_and_ends(rng: Generator, sky: Sky, horizon: float) -> None:
    """Roads, and blocks the size of cars, signs and sheds."""
    u = rng.uniform
    canvas = sky.pixels
    height, width = canvas.shape[:2]
    for _ in range(rng.integers(0, 3)):
        road = [[(0, u(horizon, height)), (width, u(horizon, height))]]
        stroke(canvas, road, sky.lit(np.full(3, u(70, 170))), u(2, 20))
        stroke(canvas, road, sky.lit(np.full(3, 210)))
    for y in np.sort(u(horizon, height, rng.integers(4, 25))):
        x, size = u(0, width), u(4, 16) * (1 + 3 * (y - horizon) / height)
        colour = sky.lit(u(30, 220, 3)) if rng.random() < 0.25 else _metal(rng, sky)
        tall = size * u(0.3, 1.2)
        fill(canvas, rectangles(x, y - tall, size, tall), colour)
        fill(
            canvas,
            rectangles(x + 0.15 * size, y - 0.9 * tall, 0.7 * size, 0.3 * tall),
            0.4 * colour,
        )
