"""Shortcuts that follow from how a TIFF stores its pixels: in tiles, or in strips."""

import itertools
import math
import tempfile
from collections.abc import Callable
from functools import lru_cache
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from skyspeck.core.arrays import Pixels

Window: TypeAlias = tuple[int, int, int, int]
"""Left, top, right and bottom, in the raster's pixels."""

PIECE = 2048
"""A window's own pixels are read and mapped at most this many squared at a time."""
FLAT_RATIO = 16
"""A block of one colour shrinks by more than this, in any compression."""


class FlatBlocks:
    """Knows a window of one colour without decoding it. Most of an orthomosaic's surround is so.

    Such blocks are either absent from the file or compress to the same few bytes, so one is decoded
    for all its copies.
    """

    def __init__(self, dataset: Any, file: BinaryIO, bands: tuple[int, ...]) -> None:
        self._dataset, self._file = dataset, file
        self._height, self._width = dataset.block_shapes[0]
        apart = dataset.interleaving is not None and dataset.interleaving.name == "band"
        self._planes = [(band,) for band in bands] if apart else [bands]
        size = np.dtype(dataset.dtypes[0]).itemsize * (1 if apart else dataset.count)
        self._most_bytes = self._height * self._width * size // FLAT_RATIO
        # GDAL presents a file of one tall strip as rows, which have no offsets and yet exist.
        first, second = (dataset.get_tag_item(f"BLOCK_SIZE_0_{row}", "TIFF", 1) for row in (0, 1))
        self._split = self._height == 1 and first is not None and second is None
        self._colours: dict[object, bytes | None] = {}
        self._colour = lru_cache(4 * PIECE)(self._read_colour)

    def cover(self, window: Window) -> bool:
        left, top, right, bottom = window
        rows = range(top // self._height, math.ceil(bottom / self._height))
        columns = range(left // self._width, math.ceil(right / self._width))
        for plane in self._planes:
            colours = (self._colour(plane, *at) for at in itertools.product(rows, columns))
            first = next(colours)
            if first is None or any(colour != first for colour in colours):
                return False
        return True

    def _read_colour(self, plane: tuple[int, ...], row: int, column: int) -> bytes | None:
        offset, size = (
            self._dataset.get_tag_item(f"BLOCK_{what}_{column}_{row}", "TIFF", plane[0])
            for what in ("OFFSET", "SIZE")
        )
        if self._split or int(size or 0) > self._most_bytes:
            return None
        self._file.seek(int(offset or 0))
        top, left = row * self._height, column * self._width
        bottom = min(top + self._height, self._dataset.height)
        right = min(left + self._width, self._dataset.width)
        key = (self._file.read(int(size or 0)), size, plane, bottom - top, right - left)
        if key not in self._colours:
            if len(self._colours) > 256:
                self._colours.clear()
            values = self._dataset.read(plane, window=((top, bottom), (left, right)))
            raw = values.view(f"u{values.itemsize}").reshape(len(plane), -1)
            self._colours[key] = raw[:, 0].tobytes() if (raw == raw[:, :1]).all() else None
        return self._colours[key]


class Strips:
    """Windows of a file that stores whole rows, in order from the top, decoding each row once.

    A row of windows waits in a temporary file, since it grows with the raster's width.
    """

    def __init__(self, width: int, read: Callable[[Window], Pixels]) -> None:
        self._width, self._read = width, read
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._capacity = self._top = self._bottom = 0

    def close(self) -> None:
        self._file.close()

    def read(self, window: Window) -> Pixels:
        left, top, right, bottom = window
        if bottom - top > self._capacity or not self._top <= top <= self._bottom:
            self._capacity, self._top, self._bottom = max(bottom - top, self._capacity), top, top
        while self._bottom < bottom:
            end = min(self._bottom + max(PIECE**2 // self._width, 1), bottom)
            for y, row in enumerate(self._read((0, self._bottom, self._width, end)), self._bottom):
                self._seek(0, y)
                self._file.write(row.data)
            self._top, self._bottom = max(self._top, end - self._capacity), end
        pixels = np.empty((bottom - top, right - left, 3), np.uint8)
        for y, row in enumerate(pixels, top):
            self._seek(left, y)
            self._file.readinto(row.data)
        return pixels

    def _seek(self, x: int, y: int) -> None:
        self._file.seek(3 * (y % self._capacity * self._width + x))
