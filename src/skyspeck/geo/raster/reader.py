"""Any window of a raster as 8-bit RGB, in memory that does not grow with the raster."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from skyspeck.core.arrays import PADDING, Mask, Pixels
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import tracked
from skyspeck.geo.raster.bands import NoData, choose_bands, palette
from skyspeck.geo.raster.blocks import PIECE, FlatBlocks, Strips, Window
from skyspeck.geo.raster.gdal import FAULTS, cause, opened
from skyspeck.geo.raster.georeference import Georeference
from skyspeck.geo.tiff import is_tiff
from skyspeck.media.images import resize
from skyspeck.media.tones import Tones

MAX_SIDE = 1_000_000
MAX_BLOCK_BYTES = 1 << 30


@contextmanager
def open_raster(path: str | Path, bands: Sequence[int] | None = None) -> Iterator["Raster"]:
    """`bands`, counted from 1, are those for red, green and blue, or one for grey."""
    path = Path(path)
    if not is_tiff(path):
        raise SkyspeckError(f"{path}: {'is no TIFF file' if path.exists() else 'no such file'}")
    with ExitStack() as stack:
        try:
            raster = Raster(path, bands, stack)
        except FAULTS as error:
            raise SkyspeckError(f"{path}: is damaged ({cause(error)})") from error
        yield raster


class Raster:
    """Made by `open_raster`, for use on that thread."""

    def __init__(self, path: Path, bands: Sequence[int] | None, stack: ExitStack) -> None:
        self.path = path
        self.georeference = Georeference.of(path)
        self._dataset = dataset = stack.enter_context(opened(path))
        self.width: int = dataset.width
        self.height: int = dataset.height
        self.bands = choose_bands(dataset, path, bands)
        self.block_height, block_width = dataset.block_shapes[0]
        self._check_limits(self.block_height * block_width)
        self.fault: str | None = None
        """Why the first window that could not be read was skipped."""

        beside = path.with_name(f"{path.name}.msk")
        mask = stack.enter_context(opened(beside)) if is_tiff(beside) else None
        if mask and mask.shape != dataset.shape:
            raise SkyspeckError(f"{beside}: is not the size of its raster; remove it")
        self._no_data = NoData(dataset, mask, self.bands)
        self._flat = FlatBlocks(dataset, stack.enter_context(path.open("rb")), self.bands)
        self._palette = palette(dataset, self.bands)
        self._striped = block_width >= self.width
        self._strips = None
        if self._striped and self.width > 2 * PIECE:
            self._strips = Strips(self.width, self._filled)
            stack.callback(self._strips.close)
        deep = dataset.dtypes[0] != "uint8" and self._palette is None
        self._tones = self._measure_tones() if deep else None

    def read(self, window: Window, size: tuple[int, int], in_order: bool = True) -> Pixels | None:
        """`window` at the (width, height) `size`, with no-data in grey. None if it shows nothing.

        `in_order` says that the windows come row by row and cover the raster.
        """
        left, top, right, bottom = window
        width, height = right - left, bottom - top
        if width * height <= 2 * PIECE**2 or min(size) < 2:
            pixels = self._piece(window, in_order and 2 * width < self.width)
            return None if pixels is None else resize(pixels, *size)
        # A window that is to be shrunk may be as large as the raster, so it is read in halves.
        across = not self._striped and width > height
        length, span = (size[0], width) if across else (size[1], height)
        half, cut = length // 2, round(span * (length // 2) / length)
        if across:
            windows = (left, top, left + cut, bottom), (left + cut, top, right, bottom)
            sizes = (half, size[1]), (length - half, size[1])
        else:
            windows = (left, top, right, top + cut), (left, top + cut, right, bottom)
            sizes = (size[0], half), (size[0], length - half)
        halves = [self.read(*each, in_order=False) for each in zip(windows, sizes, strict=True)]
        if all(half is None for half in halves):
            return None
        filled = [
            _blank(*its_size) if pixels is None else pixels
            for pixels, its_size in zip(halves, sizes, strict=True)
        ]
        return np.concatenate(filled, int(across))

    def _piece(self, window: Window, through_strips: bool) -> Pixels | None:
        with self._skipping_damage():
            if self._flat.cover(window):
                return None
            strips = self._strips if through_strips else None
            pixels = strips.read(window) if strips else self._rgb(window)
            return None if pixels is None or _is_one_colour(pixels) else pixels
        return None

    def _filled(self, window: Window) -> Pixels:
        with self._skipping_damage():
            if (pixels := self._rgb(window)) is not None:
                return pixels
        return _blank(window[2] - window[0], window[3] - window[1])

    @contextmanager
    def _skipping_damage(self) -> Iterator[None]:
        """One bad block must not cost the results of all the others."""
        try:
            yield
        except FAULTS as error:
            self.fault = self.fault or cause(error)

    def _values(self, window: Window) -> tuple[NDArray[Any], Mask | None]:
        ranges = window[1::2], window[::2]
        values = self._dataset.read(self.bands, window=ranges)
        return values, self._no_data.within(ranges, values)

    def _rgb(self, window: Window) -> Pixels | None:
        values, gaps = self._values(window)
        if gaps is not None and gaps.all():
            return None
        if self._palette is not None:
            pixels = self._palette[values[0]]
        else:
            planes = list(map(self._tones.eight_bits, values) if self._tones else values)
            pixels = cast(Pixels, cv2.merge(planes * (3 // len(planes))))
        if gaps is not None:
            cv2.copyTo(_blank(*gaps.shape[::-1]), gaps.view(np.uint8), pixels)
        return pixels

    def _measure_tones(self) -> Tones:
        """From all of the raster, since a sample would miss a tiny hot object and flatten it."""
        tones = Tones()
        wide = self.width if self._striped else PIECE
        tall = max(PIECE**2 // wide, 2)
        corners = list(itertools.product(range(0, self.height, tall), range(0, self.width, wide)))
        for top, left in tracked(corners, "Measuring tones", len(corners)):
            window = left, top, min(left + wide, self.width), min(top + tall, self.height)
            with self._skipping_damage():
                if not self._flat.cover(window):
                    values, gaps = self._values(window)
                    for plane in values:
                        tones.include(plane if gaps is None else np.where(gaps, 0, plane))
        return tones

    def _check_limits(self, block_pixels: int) -> None:
        if max(self.width, self.height) > MAX_SIDE:
            raise SkyspeckError(f"{self.path}: is past the limit of {MAX_SIDE:,} px a side")
        pixel_bytes = math.prod((self._dataset.count, np.dtype(self._dataset.dtypes[0]).itemsize))
        if block_pixels * pixel_bytes > MAX_BLOCK_BYTES:
            raise SkyspeckError(
                f"{self.path}: is stored in blocks of over 1 GB; "
                "rewrite it with gdal_translate -co TILED=YES"
            )


def _blank(width: int, height: int) -> Pixels:
    return np.full((height, width, 3), PADDING, np.uint8)


def _is_one_colour(pixels: Pixels) -> bool:
    first = pixels[0]
    return bool(
        (first == first[0]).all() and (pixels[-1] == first).all() and (pixels == first).all()
    )
