"""Which bands make the picture, and which of their pixels hold data."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags

from skyspeck.core.arrays import Mask
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log

COLOURS = ("red", "green", "blue")
SMALLEST_GAP = 31
"""Pixels. Where 255 or 0 means no data, a smaller patch of it is a white roof or a deep shadow."""


def choose_bands(dataset: Any, path: Path, wanted: Sequence[int] | None) -> tuple[int, ...]:
    """Three bands for red, green and blue, or one. Counted from 1."""
    if dataset.dtypes[0].startswith("complex"):
        raise SkyspeckError(f"{path}: holds complex numbers; give a raster of their magnitudes")
    if wanted:
        if len(wanted) not in (1, 3) or not set(wanted) <= set(dataset.indexes):
            listed = ",".join(map(str, wanted))
            raise SkyspeckError(
                f"{path}: --bands {listed}: give one band or three, from 1 to {dataset.count}"
            )
        return tuple(wanted)
    roles = [role.name for role in dataset.colorinterp]
    # GDAL calls any first three bytes red, green and blue, so a band's own name counts for more.
    for names in ([str(name).strip().lower() for name in dataset.descriptions], roles):
        if set(COLOURS) <= set(names):
            return tuple(names.index(colour) + 1 for colour in COLOURS)
    plain = [band for band, role in enumerate(roles, 1) if role != "alpha"] or [1]
    chosen = tuple(plain[:3] if len(plain) >= 3 else plain[:1])
    if len(plain) > len(chosen):
        log.warning(
            "note: %s: does not say which of its %d bands are red, green and blue; "
            "using --bands %s",
            *(path, dataset.count, ",".join(map(str, chosen))),
        )
    return chosen


def palette(dataset: Any, bands: tuple[int, ...]) -> NDArray[np.uint8] | None:
    if len(bands) > 1 or dataset.colorinterp[bands[0] - 1] != ColorInterp.palette:
        return None
    table = np.zeros((2**16, 3), np.uint8)
    for index, colour in dataset.colormap(bands[0]).items():
        table[index] = colour[:3]
    return table


class NoData:
    """By value, by alpha band, by the file's own mask, or by a `.msk` file opened as `mask`."""

    def __init__(self, dataset: Any, mask: Any, bands: tuple[int, ...]) -> None:
        self._dataset, self._mask = dataset, mask
        roles = enumerate(dataset.colorinterp, 1)
        alphas = (band for band, role in roles if role == ColorInterp.alpha and band not in bands)
        self._alpha = next(alphas, None)
        self._own_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]

    def within(self, window: Any, values: NDArray[Any]) -> Mask | None:
        """For the (bands, height, width) `values` of a rasterio window. None if all hold data."""
        gaps = []
        if self._alpha:
            gaps.append(self._dataset.read(self._alpha, window=window) == 0)
        if self._own_mask:
            gaps.append(self._dataset.read_masks(1, window=window) == 0)
        if self._mask:
            gaps.append(self._mask.read(1, window=window) == 0)
        if values.dtype.kind == "f":
            gaps.append(~np.isfinite(values).all(0))
        if (nodata := self._dataset.nodata) is not None and math.isfinite(nodata):
            if values.dtype.kind != "u" and nodata:  # Such as -9999, which no sensor gives.
                gaps.append((values == nodata).any(0))
            elif values.itemsize > 1:
                gaps.append((values == int(nodata)).all(0))
            elif (empty := (values == int(nodata)).all(0)).any():
                patch = np.ones((SMALLEST_GAP, SMALLEST_GAP), np.uint8)
                gaps.append(cv2.morphologyEx(empty.view(np.uint8), cv2.MORPH_OPEN, patch) > 0)
        gaps = [gap for gap in gaps if gap.any()]
        return np.logical_or.reduce(gaps) if gaps else None
