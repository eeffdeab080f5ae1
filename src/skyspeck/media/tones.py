"""The mapping of 16-bit and float values to 8 bits."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_PATCH = np.ones((2, 2), np.uint8)


class Tones:
    """One linear map for a whole picture, from its coldest 2x2 patch to its hottest.

    Patches keep a stuck pixel from setting the range. Percentiles would do that too, but they
    would also flatten a tiny hot object into the brightest noise. Zero and NaN mean no data.
    `include` every part of the picture, then map each.
    """

    def __init__(self) -> None:
        self._low = self._least = math.inf
        self._high = self._most = -math.inf

    def include(self, array: NDArray[Any]) -> None:
        values, known = _known(array)
        least, most = float(values.min()), float(values.max())
        self._least, self._most = min(self._least, least), max(self._most, most)
        if least < self._low:
            low = cv2.dilate(np.where(known, values, np.inf), _PATCH).min()
            self._low = min(self._low, float(low))
        if most > self._high:
            high = cv2.erode(np.where(known, values, -np.inf), _PATCH).max()
            self._high = max(self._high, float(high))

    def eight_bits(self, array: NDArray[Any]) -> NDArray[np.uint8]:
        low, high = (self._low, self._high) if self._low < self._high else (self._least, self._most)
        if array.dtype.itemsize == 2 and array.dtype.kind == "u" and high - low > 2**15:
            low, high = 0, 2**16 - 1  # A photograph that uses the whole scale keeps its tones.
        if high <= low:
            return np.zeros(array.shape, np.uint8)
        values, known = _known(array)
        values = np.where(known, values, 0).clip(low, high)
        return ((values - low) * (255 / (high - low)) + 0.5).astype(np.uint8)


def _known(array: NDArray[Any]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    values = array.astype(np.float32)
    if array.dtype.kind == "f":
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    return values, (values != 0) & (values > -1e30)
