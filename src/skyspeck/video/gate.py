"""Decides where a fixed camera's frame is worth searching."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from skyspeck.core.arrays import Boxes, Floats, Pixels
from skyspeck.infer.overview import any_large
from skyspeck.infer.tiles import CONTEXT, SMALLEST_WINDOW
from skyspeck.media.video import Frame
from skyspeck.video.camera import CameraWatch, halved

SWEEP_FRAMES = 30
"""Every part of the frame is searched at least once in this many frames."""

_CELL = 8
"""Changes are pooled over squares of this side, in the halved frame."""
_BACKGROUND_RATE, _UNREST_RATE = 0.25, 0.04
_FAINTEST_CHANGE, _TIMES_USUAL = 4.0, 2.5
"""A cell has moved when it changed by so many grey levels plus so many times its usual change."""
_BUSY_SHARE = 0.1
_PLAIN, _MOST_FAINT = 2.5, 3
"""Spots that pass their bar so many times are all searched, and so many of the fainter ones."""


class Look(NamedTuple):
    frame: Frame
    camera: Floats | None
    """How the camera moved, if it did."""
    regions: Boxes | None
    """None for everywhere."""
    overview: bool = False
    """Whether the regions need the detector's overview: something large moved, or it is time."""


class Gate:
    """Give `look` each frame in turn, with the scale at which the detector sees it."""

    def __init__(self, enabled: bool = True) -> None:
        self._enabled, self._camera = enabled, CameraWatch()
        self._changes: Changes | None = None
        self._turn = 0

    def look(self, frame: Frame, scale: float) -> Look:
        height, width = frame.pixels.shape[:2]
        if min(height, width) < 4 * _CELL:
            return Look(frame, None, None)
        grey = halved(cast(Pixels, cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)))
        camera = self._camera.move(grey, frame.time, width)
        if camera is not None or not self._enabled:
            self._changes = None
        elif self._changes is None:
            self._changes = Changes(grey)
        elif (spots := self._changes.spots(grey)) is not None:
            self._turn = (self._turn + 1) % SWEEP_FRAMES
            swept = sweep(width, height, scale)[self._turn :: SWEEP_FRAMES]
            overview = self._turn == 0 or any_large(2 * spots * scale)
            return Look(frame, None, np.concatenate([2 * spots, swept]), overview)
        return Look(frame, camera, None)


def sweep(width: int, height: int, scale: float) -> Boxes:
    """Squares that cover a frame. With its context, each fills one of the detector's windows."""
    side = (2 * SMALLEST_WINDOW - 2 * CONTEXT) / scale - 1
    xs, ys = (np.linspace(0, length, int(length // side) + 2) for length in (width, height))
    corners = [np.meshgrid(xs[:-1], ys[:-1]), np.meshgrid(xs[1:], ys[1:])]
    return np.reshape(corners, (4, -1)).T


class Changes:
    """Finds what differs from the recent frames by more than is usual in that place.

    So sensor noise, compression flicker and waving trees each raise their own bar.
    """

    def __init__(self, grey: Pixels) -> None:
        self._background = grey.astype(np.float32)
        self._usual: Floats | None = None
        self._frames = 0

    def spots(self, grey: Pixels) -> Boxes | None:
        """Boxes around what moved, or None if too much did."""
        change = self._change(grey)
        if self._usual is None:
            self._usual = np.full_like(change, np.median(change))
        bar = _FAINTEST_CHANGE + _TIMES_USUAL * self._usual
        surprise = change / bar
        self._frames += 1
        # Capped, so that an object which passes leaves no blind trail behind it.
        rate = max(_UNREST_RATE, 1 / (self._frames + 1))
        self._usual += rate * (np.minimum(change, bar) - self._usual)
        # A key frame redraws every cell a little.
        moved = surprise > max(1, 3 * np.median(surprise))
        if moved.mean() > _BUSY_SHARE:
            return None
        count, spot, stats, _ = cv2.connectedComponentsWithStats(moved.astype(np.uint8))
        strength = np.zeros(count)
        np.maximum.at(strength, spot[moved].astype(np.intp), surprise[moved])
        order = 1 + np.argsort(-strength[1:])
        chosen = stats[order[: np.count_nonzero(strength > _PLAIN) + _MOST_FAINT]]
        return _CELL * np.concatenate([chosen[:, :2], chosen[:, :2] + chosen[:, 2:4]], 1) * 1.0

    def _change(self, grey: Pixels) -> Floats:
        """The largest change in each cell, apart from changes of exposure and broad shadows."""
        self._background *= (grey[::4, ::4].mean() + 1) / (self._background[::4, ::4].mean() + 1)
        difference = cv2.subtract(grey, cv2.convertScaleAbs(self._background), dtype=cv2.CV_16S)
        cv2.accumulateWeighted(grey, self._background, _BACKGROUND_RATE)
        detail = cv2.convertScaleAbs(cv2.subtract(difference, cv2.blur(difference, (15, 15))))
        peaks = cv2.dilate(detail, np.ones((_CELL, _CELL), np.uint8), anchor=(0, 0))
        return peaks[::_CELL, ::_CELL].astype(np.float32)
