"""Noise, colour ramps and strokes: the brushes that backgrounds are painted with."""

from functools import cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from skyspeck.core.arrays import Floats, Pixels

_TILE = 512
_SUBPIXEL_BITS = 3
_RAMP = np.linspace(0, 1, 256)[:, None, None]

WHITE, LEAFY, ROUGH, BILLOWY = 0.0, 0.65, 1.1, 1.65
"""Kinds of noise, as the power by which amplitude falls with frequency."""


@cache
def _noise_tile(slope: float) -> Floats:
    """Seamless noise of unit spread, laid out two by two so that any window is a plain slice."""
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE))
    spectrum = np.fft.rfft2(np.random.default_rng(round(100 * slope)).normal(size=(_TILE, _TILE)))
    tile = np.fft.irfft2(spectrum / np.maximum(frequency, 4 / _TILE) ** slope)
    return np.tile(((tile - tile.mean()) / tile.std()).astype(np.float32), (2, 2))


def noise(
    rng: Generator, shape: tuple[int, ...], slope: float, zoom: tuple[float, float] = (1, 1)
) -> Floats:
    """(height, width) noise of about unit spread, enlarged by `zoom` across and down."""
    height, width = shape[:2]
    rows, columns = max(round(height / zoom[1]), 1), max(round(width / zoom[0]), 1)
    y, x = rng.integers(_TILE, size=2)
    window: Any = _noise_tile(slope)[y : y + min(rows, _TILE), x : x + min(columns, _TILE)]
    if window.shape != (rows, columns):
        below, right = rows - window.shape[0], columns - window.shape[1]
        window = cv2.copyMakeBorder(window, 0, below, 0, right, cv2.BORDER_WRAP)
    return window if zoom == (1, 1) else cv2.resize(window, (width, height))


def tinted(field: Floats, low: ArrayLike, high: ArrayLike, reach: float = 2) -> Pixels:
    """Colour `field`, from `low` where it is -`reach` to `high` where it is `reach`."""
    levels = cv2.addWeighted(field, 127.5 / reach, field, 0, 127.5, dtype=cv2.CV_8U)
    ramp = np.clip(mixed(low, high, _RAMP), 0, 255).astype(np.uint8)
    return cast(Pixels, cv2.applyColorMap(levels, ramp))


def grained(pixels: Pixels, field: Floats, strength: float) -> Pixels:
    """`pixels` with `field` times `strength` added to their brightness."""
    levels = cv2.convertScaleAbs(field, alpha=strength, beta=128)
    grey = cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB)
    return cast(Pixels, cv2.addWeighted(pixels, 1, grey, 1, -128))


def mixed(first: ArrayLike, second: ArrayLike, share: ArrayLike) -> Floats:
    start = np.asarray(first, float)
    return start + (np.asarray(second) - start) * np.asarray(share)


def overlay(canvas: Pixels, layer: Pixels, cover: Floats) -> None:
    """Blend `layer` into `canvas`, by `cover` clipped to between 0 and 1."""
    weights = np.clip(cover, 0, 1).astype(np.float32, copy=False)
    canvas[:] = cv2.blendLinear(layer, canvas, weights, 1 - weights)


def _fixed_point(points: ArrayLike) -> Any:
    return (np.asarray(points) * 2**_SUBPIXEL_BITS).astype(np.int32, order="C")


def stroke(canvas: Pixels, paths: ArrayLike, colour: Floats, width: float = 1) -> None:
    """Draw (paths, points, 2) open lines."""
    lines, thickness = _fixed_point(paths), max(round(width), 1)
    cv2.polylines(canvas, lines, False, colour.tolist(), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def fill(canvas: Pixels, polygons: ArrayLike, colour: Floats) -> None:
    """Fill (polygons, points, 2) outlines that do not overlap."""
    cv2.fillPoly(canvas, _fixed_point(polygons), colour.tolist(), cv2.LINE_AA, _SUBPIXEL_BITS)


def rectangles(left: ArrayLike, top: ArrayLike, width: ArrayLike, height: ArrayLike) -> Floats:
    """(n, 4, 2) outlines."""
    x, y, across, down = (side.ravel() for side in np.broadcast_arrays(left, top, width, height))
    corners = [x, y, x + across, y, x + across, y + down, x, y + down]
    return np.stack(corners, axis=1).reshape(-1, 4, 2).astype(float)
