"""Cuts real objects out of plain skies, so that they can be put in front of anything."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Floats, Mask, Pixels
from skyspeck.core.boxes import sides
from skyspeck.datasets.synth.sprite import LUMA, Sprite

_RIM = 6
"""Pixels of sky that must be clear around a label."""
_TRAIL = 110
"""Pixels beyond its label over which a contrail is kept, and fades."""
_LARGEST_LABEL = 256
_PLAIN = 2.5
"""Grey levels by which a plain sky may depart from a smooth one."""
_FAINTEST = 9
_SOFTNESS = 0.7
"""The sigma of the blur that a filmed object has already, in pixels."""


@dataclass(frozen=True, eq=False, slots=True)
class Cutout:
    layer: Pixels
    """(height, width, 4): colour multiplied by cover, and cover."""
    outline: Floats
    """(n, 2) corners of the hull of the silhouette, as far as it lay within its label."""
    trails: bool

    @property
    def long_side(self) -> float:
        return float(np.ptp(self.outline, axis=0).max())


def cut_out(pixels: Pixels, label: Floats, may_trail: bool = False) -> Cutout | None:
    """The object inside the box `label`; None unless it is whole, and alone on a plain sky."""
    if sides(label).max() > _LARGEST_LABEL:
        return None
    return _matte(pixels, label, _RIM) or (_matte(pixels, label, _TRAIL) if may_trail else None)


def _matte(pixels: Pixels, label: Floats, reach: int) -> Cutout | None:
    low = np.maximum(label[:2].astype(int) - reach, 0)
    high = np.ceil(label[2:]).astype(int) + reach
    seen = pixels[low[1] : high[1], low[0] : high[0]].astype(np.float32)
    x1, y1, x2, y2 = np.rint(label - np.tile(low, 2)).astype(int).clip(0).tolist()
    inside = np.zeros(seen.shape[:2], bool)
    inside[y1:y2, x1:x2] = True
    if not inside.any() or (~inside).sum() < 30:
        return None
    sky = _smooth_sky(seen, ~inside)
    excess = (seen - sky) @ LUMA
    strength = np.abs(excess)
    noise, peak = np.percentile(strength[~inside], 85), strength[inside].max()
    if noise > _PLAIN or peak < max(_FAINTEST, 6 * noise):
        return None

    floor = max(2.5 * noise, 0.06 * peak, 3)
    silhouette = inside & (strength > max(0.2 * peak, floor))
    region = _joined_to(silhouette, strength > floor)
    trails = reach == _TRAIL
    if trails:
        stray = strength[~region & ~inside]
        if (excess[region & ~inside] < 0).sum() > 0.03 * region.sum() or (stray > 12).any():
            return None
    elif region[[0, -1]].any() or region[:, [0, -1]].any():
        return None
    weight: Any = cv2.blur(cv2.dilate(region.astype(np.float32), np.ones((3, 3))), (3, 3))
    if trails:
        edges = cv2.distanceTransform(np.pad(np.ones_like(inside, np.uint8), 1), cv2.DIST_L1, 3)
        weight = weight * np.where(inside, 1, np.minimum(edges[1:-1, 1:-1] / 70, 1))
    x, y, width, height = cv2.boundingRect((weight > 0).astype(np.uint8))
    layer = _unmixed(seen, sky, silhouette) * weight[..., None]
    spots = np.argwhere(silhouette)[:, None, ::-1] + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
    outline = cv2.convexHull(spots.reshape(-1, 2).astype(np.int32))[:, 0] - np.array([x, y], float)
    return Cutout(np.rint(layer[y : y + height, x : x + width]).astype(np.uint8), outline, trails)


def _smooth_sky(seen: Floats, known: Mask) -> Floats:
    """A quadratic surface through the `known` pixels, fitted again without those far from it."""
    y, x = np.indices(known.shape, np.float32) / max(known.shape)
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], axis=2)
    step = 1 + known.sum() // 1000
    rows, colours = terms[known][::step], seen[known][::step]
    errors = np.abs((rows @ np.linalg.lstsq(rows, colours)[0] - colours) @ LUMA)
    near = errors <= np.percentile(errors, 80)
    return np.asarray(terms @ np.linalg.lstsq(rows[near], colours[near])[0])


def _joined_to(seeds: Mask, candidates: Mask) -> Mask:
    _, parts = cv2.connectedComponents(candidates.astype(np.uint8))
    return np.isin(parts, parts[seeds])


def _unmixed(seen: Floats, sky: Floats, silhouette: Mask) -> Floats:
    """Solves seen = colour + (1 - cover) * sky, for an object that is dark, white or grey."""
    level, behind = seen @ LUMA, sky @ LUMA
    usual = float(behind.mean())
    # A speck fills no pixel, so its true shade lies beyond any that is seen.
    darkest, lightest = np.percentile(level[silhouette], [25, 80])
    to_dark, to_light = max(usual - darkest, 0.45 * usual, 1), max(lightest - usual, 65)
    cover = np.maximum((behind - level) / to_dark, (level - behind) / to_light)
    hue, sky_hue = seen - level[..., None], sky - behind[..., None]
    # Grey as bright as a blue sky shows only by the blue that it takes away.
    lost_hue = ((sky_hue - hue) * sky_hue).sum(axis=2) / ((sky_hue**2).sum(axis=2) + 600)
    cover = np.maximum(cover, 1.3 * lost_hue - 0.15).clip(0, 1)
    closed = cv2.morphologyEx(cover, cv2.MORPH_CLOSE, np.ones((2, 2)), anchor=(0, 0))
    cover = np.maximum(cover, np.roll(closed, (1, 1), (0, 1)))[..., None]
    # Codecs smear colour, so most of a small object's hue is the sky's.
    own_hue = (hue - (1 - cover) * sky_hue) * cover * min(0.25 + silhouette.sum() / 800, 0.9)
    colour = level[..., None] - (1 - cover) * behind[..., None] + own_hue
    return np.concatenate([colour.clip(0, 255 * cover), 255 * cover], axis=2)


def fitting(cutout: Cutout, smallest: float, largest: float) -> bool:
    """Whether it can be given a size in this range, without being enlarged much."""
    return smallest / 1.2 <= cutout.long_side <= 8 * largest


def posed(
    rng: Generator, cutout: Cutout, sizes: tuple[float, float], soft: bool, repaint: bool
) -> Sprite:
    """Mirrored, tilted, scaled and relit. `soft` keeps the blur that shrinking would take away."""
    angle = rng.uniform(0, math.tau) if cutout.trails else rng.normal(0, 0.15)
    sin, cos = math.sin(angle), math.cos(angle)
    turn = np.array([(cos, -sin), (sin, cos)]) * (rng.choice([-1, 1]), rng.uniform(0.9, 1.1))
    turned = cutout.outline @ turn.T
    extent = np.ptp(turned, axis=0).max()
    largest = min(max(1.2 * extent, sizes[0]), sizes[1])
    smallest = max(largest * (0.45 if soft else 0.35), sizes[0])
    scale = smallest * (largest / smallest) ** rng.triangular(0, 0.75, 1) / extent

    height, width = cutout.layer.shape[:2]
    frame = np.array([(0, 0), (width, 0), (0, height), (width, height)]) @ turn.T * scale
    shift = 2 + rng.random(2) - frame.min(axis=0)
    # Blurring before the warp stands in for averaging, and for the lens.
    sigma = (_SOFTNESS if soft else 0.35) * math.sqrt(max(scale**-2 - 1, 0))
    layer: Any = np.pad(cutout.layer, ((3, 3), (3, 3), (0, 0))).astype(np.float32)
    if sigma > 0.3:
        layer = cv2.GaussianBlur(layer, (0, 0), sigma)
    # OpenCV counts from the centres of pixels, and boxes from their corners.
    warp = np.column_stack([turn * scale, shift - 0.5 + scale * turn @ (-2.5, -2.5)])
    size = np.ceil(frame.max(axis=0) + shift + 2).astype(int).tolist()
    layer = cv2.warpAffine(layer, warp, size, flags=cv2.INTER_CUBIC).clip(0, 255)

    colour, cover = layer[..., :3], layer[..., 3:] / 255
    if not soft and not cutout.trails:  # A sharper camera would have shown it more solid.
        solid = np.minimum(cover * rng.uniform(1, 1.5) / max(cover.max(), 0.5), 1)
        colour, cover = colour * (solid / np.maximum(cover, 1e-3)), solid
    if repaint and not cutout.trails and rng.random() < (0.15 if soft else 0.4):
        shade = rng.uniform(170, 235) if rng.random() < 0.6 else rng.uniform(5, 110)
        colour = 0.3 * colour + shade * cover
    gains = (rng.uniform(0.85, 1.2) * rng.uniform(0.97, 1.03, 3)).astype(np.float32)
    box = np.concatenate([turned.min(axis=0), turned.max(axis=0)]) * scale + np.tile(shift, 2)
    colour = np.minimum(colour * gains, 255 * cover)
    return Sprite(colour, cover, box, np.zeros(2), 0.3 * rng.random() ** 3, 5 if soft else 14)
