"""Detection in GeoTIFFs, and in any TIFF too large to hold."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from skyspeck.core.arrays import PADDING, Pixels
from skyspeck.core.boxes import centres, sides
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.geo.tiff import INSTALL, has_rasterio, is_georeferenced, is_tiff
from skyspeck.media.images import MAX_PIXELS, resize

if TYPE_CHECKING:
    from skyspeck.geo.raster import Raster
    from skyspeck.infer.detector import Detector

OVERVIEW_SIDE = 4096
CLOSE_UP_SIDE, CLOSE_UPS_ACROSS = 96, 32
CONTEXT = 2.5
"""A close-up's side, in lengths of its object."""


class CloseUps(NamedTuple):
    """The best finds in full detail, which an overview loses."""

    sheet: Pixels
    """Squares of `CLOSE_UP_SIDE`, row by row, in the order of the finds."""
    windows: list[list[int]]
    """The corners of each in the raster."""


class Overview(NamedTuple):
    pixels: Pixels
    close_ups: CloseUps | None


def is_raster(path: Path, with_bands: bool = False) -> bool:
    """Whether `detect` reads this file by windows, and not as an ordinary picture."""
    if path.suffix.lower() not in (".tif", ".tiff") or not is_tiff(path):
        return False
    georeferenced = is_georeferenced(path)
    if georeferenced and not with_bands and not has_rasterio():
        log.warning("note: %s: is read as a plain picture; map positions need %s", path, INSTALL)
        return False
    return with_bands or georeferenced is not False


def detect_raster(
    path: str | Path,
    detector: "Detector",
    *,
    bands: Sequence[int] | None = None,
    scale: float | None = None,
    on_error: Callable[[SkyspeckError], None] | None = None,
) -> Detections:
    """Detect in a GeoTIFF of any size. Boxes are in its pixels, with `positions` and `outlines`.

    `bands`, counted from 1, are those for red, green and blue, or one for grey. `scale` resizes the
    raster for the model. With `on_error`, damage is reported to it and the rest is still searched.
    """
    return search_raster(Path(path), detector, bands, scale, on_error, with_overview=False)[0]


def search_raster(
    path: Path,
    detector: "Detector",
    bands: Sequence[int] | None,
    scale: float | None,
    on_error: Callable[[SkyspeckError], None] | None,
    with_overview: bool,
    on_stop: Callable[[], None] | None = None,
) -> tuple[Detections, Overview | None]:
    """With `on_stop`, Ctrl-C is reported to it and the part done is returned, if there is one."""
    if scale is not None and not 0.001 <= scale <= 16:
        raise SkyspeckError(f"scale {scale:g}: must be 0.001 to 16")
    if not has_rasterio():
        kinds = f"GeoTIFFs, multi-band TIFFs and those over {MAX_PIXELS // 10**6} megapixels"
        raise SkyspeckError(f"{path}: if it is not damaged, it is a raster; {kinds} need {INSTALL}")
    from skyspeck.geo.raster import open_raster

    with open_raster(path, bands) as raster:
        longest = max(raster.width, raster.height)
        large = longest > OVERVIEW_SIDE
        canvas = _Canvas(raster, OVERVIEW_SIDE / longest) if with_overview and large else None
        searched = False

        def read(window: tuple[int, int, int, int], size: tuple[int, int]) -> Pixels | None:
            nonlocal searched
            pixels = raster.read(window, size)
            searched |= pixels is not None
            if canvas and pixels is not None:
                canvas.paste(window, pixels)
            return pixels

        def stop() -> None:
            if on_stop is None or not searched:
                raise KeyboardInterrupt
            log.warning("%s: stopped part of the way down; its results are incomplete", path)
            on_stop()

        if not large:  # It is seen as the same picture would be without its coordinates.
            scale = scale or detector.view.scale_for(raster.width, raster.height)
        size = raster.width, raster.height
        found = detector.detect_large(*size, read, scale=scale, source=str(path), on_stop=stop)
        if raster.fault:
            lost = "part of it was not searched" if searched else "cannot be read"
            error = SkyspeckError(f"{path}: is damaged, and {lost} ({raster.fault})")
            if on_error is None or not searched:
                raise error
            on_error(error)
        if raster.georeference:
            found = raster.georeference.locate(found)
        if canvas:
            return found, Overview(canvas.pixels, _close_ups(raster, found))
        if not with_overview:
            return found, None
        whole = raster.read((0, 0, *size), size)
        return found, Overview(_Canvas(raster, 1).pixels if whole is None else whole, None)


class _Canvas:
    """The overview, put together from the windows that detection reads anyway."""

    def __init__(self, raster: "Raster", scale: float) -> None:
        size = [max(round(side * scale), 1) for side in (raster.width, raster.height)]
        self.pixels = np.full((size[1], size[0], 3), PADDING, np.uint8)
        self._factors = np.tile(np.divide(size, (raster.width, raster.height)), 2)

    def paste(self, window: Sequence[int], pixels: Pixels) -> None:
        left, top, right, bottom = (self._factors * window).round().astype(int).tolist()
        if left < right and top < bottom:
            self.pixels[top:bottom, left:right] = resize(pixels, right - left, bottom - top)


def _close_ups(raster: "Raster", found: Detections) -> CloseUps | None:
    boxes = found.boxes[: CLOSE_UPS_ACROSS**2]
    if not len(boxes):
        return None
    reach = CONTEXT / 2 * np.maximum(sides(boxes).max(1, keepdims=True), 12)
    windows = np.hstack([np.floor(centres(boxes) - reach), np.ceil(centres(boxes) + reach)])
    windows = windows.clip(0, [raster.width, raster.height] * 2).astype(int)
    side, rows = CLOSE_UP_SIDE, math.ceil(len(boxes) / CLOSE_UPS_ACROSS)
    sheet = np.full((rows * side, CLOSE_UPS_ACROSS * side, 3), PADDING, np.uint8)
    # In the file's own order, so that neighbours share the blocks that GDAL has decoded.
    for index in np.lexsort((windows[:, 0], windows[:, 1] // raster.block_height)).tolist():
        pixels = raster.read(tuple(windows[index].tolist()), (side, side), in_order=False)
        row, column = (side * place for place in divmod(index, CLOSE_UPS_ACROSS))
        if pixels is not None:
            sheet[row : row + side, column : column + side] = pixels
    return CloseUps(sheet, windows.tolist())
