"""Finds pictures that show nearly the same thing, without comparing every pair."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from skyspeck.core.arrays import Floats, Ints, Pixels
from skyspeck.media.images import resize

SIDE = 32
Thumbnails = NDArray[np.uint8]
"""(n, SIDE, SIDE) grey."""

_NEIGHBOURS = 3
_CHUNK = 4096
_WAVES = np.cos(np.pi * np.outer(np.arange(1, 9), np.arange(SIDE) + 0.5) / SIDE).astype(np.float32)


def thumbnail(pixels: Pixels) -> Thumbnails:
    return cast(Thumbnails, cv2.cvtColor(resize(pixels, SIDE, SIDE), cv2.COLOR_RGB2GRAY))


def near_duplicates(queries: Thumbnails, known: Thumbnails) -> Ints:
    """For each query, the index of its closest near-duplicate among `known`, or -1.

    Similar pictures have hashes that differ in a few bits. Sorted under one of several rotations
    of the bits, they become neighbours, and only neighbours are compared pixel by pixel.
    """
    best = np.full(len(queries), -1)
    if not len(queries) or not len(known):
        return best
    closest = np.ones(len(queries), np.float32)
    own, theirs = _hashes(queries), _hashes(known)
    for _ in range(8):
        order = np.argsort(theirs, kind="stable")
        places = np.searchsorted(theirs[order], own)
        for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1):
            others = order[(places + step).clip(0, len(order) - 1)]
            alike = np.flatnonzero(
                (np.bitwise_count(own ^ theirs[others]) <= 16) & (others != best)
            )
            for start in range(0, len(alike), _CHUNK):
                rows = alike[start : start + _CHUNK]
                distance = _distance(queries[rows], known[others[rows]])
                better = distance < closest[rows]
                rows = rows[better]
                best[rows], closest[rows] = others[rows], distance[better]
        own, theirs = ((bits << np.uint64(8)) | (bits >> np.uint64(56)) for bits in (own, theirs))
    return best


def _hashes(thumbnails: Thumbnails) -> NDArray[np.uint64]:
    """The signs of 64 low frequencies."""
    chunks = (thumbnails[start : start + _CHUNK] for start in range(0, len(thumbnails), _CHUNK))
    signs = np.concatenate([_WAVES @ chunk @ _WAVES.T > 0 for chunk in chunks])
    return np.packbits(signs.reshape(-1, 64), axis=1).view(np.uint64).ravel()


def _distance(first: Thumbnails, second: Thumbnails) -> Floats:
    """Below 1 for near-duplicates.

    The allowance grows with the pictures' detail: any two clear skies differ by little, while a
    street differs by much from itself a moment later.
    """
    a, b = first.astype(np.float32), second.astype(np.float32)
    detail = sum(np.diff(a + b, axis=axis).std((1, 2)) for axis in (1, 2)) / 4
    allowance = 0.3 + 0.5 * detail
    change = a - b
    return np.maximum(change.std((1, 2)), np.abs(change.mean((1, 2))) / 3) / allowance
