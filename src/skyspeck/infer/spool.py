"""The overview of a picture too large to hold, gathered from its tiles as they pass."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from skyspeck.core.arrays import PADDING, Ints
from skyspeck.core.boxes import sides
from skyspeck.infer.batches import Tile
from skyspeck.infer.fit import Fit
from skyspeck.media.images import resize


class Spool:
    """Reduced tiles wait in `file`, so nothing is read twice and memory stays flat."""

    def __init__(self, fit: Fit, overview: Fit, file: BinaryIO) -> None:
        self._overview, self._file = overview, file
        self._factors = np.tile(np.divide(overview.size, fit.size), 2)
        self._pieces: list[tuple[Ints, int]] = []
        """The corners of each in the overview, and its place in the file."""

    def add(self, tile: Tile) -> None:
        corners = (tile.corners * self._factors).round().astype(int)
        if sides(corners).all():
            start = self._file.tell()
            self._file.write(resize(tile.pixels, *sides(corners).tolist()).tobytes())
            self._pieces.append((corners, start))

    def tiles(self) -> Iterator[Tile]:
        """The overview's tiles that show something, with grey where nothing was added."""
        places = np.reshape([corners for corners, _ in self._pieces], (-1, 4))
        for corners in self._overview.tiles():
            shared = np.clip(places, np.tile(corners[:2], 2), np.tile(corners[2:], 2))
            if not len(inside := np.flatnonzero(sides(shared).all(1))):
                continue
            pixels = np.full((*sides(corners)[::-1], 3), PADDING, np.uint8)
            for index in inside:
                own, start = self._pieces[index]
                piece = np.empty((own[3] - own[1], own[2] - own[0], 3), np.uint8)
                self._file.seek(start)
                self._file.readinto(piece.data)  # type: ignore[attr-defined]
                pixels[_part(shared[index], corners)] = piece[_part(shared[index], own)]
            yield Tile(corners, pixels)


def _part(box: Ints, of: Ints) -> tuple[slice, slice]:
    left, top, right, bottom = box - np.tile(of[:2], 2)
    return slice(top, bottom), slice(left, right)
