"""Notices when the camera moves, and measures how."""

from typing import Any, cast

import cv2
import numpy as np

from skyspeck.core.arrays import Floats, Pixels

_LONG_SIDE = 480
_ROWS, _COLUMNS = 6, 10
"""One landmark for each cell, so that neither a flyer nor a caption can outvote the scene."""
_FAINTEST_CORNER = 1e-4
_FEWEST_LANDMARKS = 8
_TREMBLE = 2.0
"""Pixels by which a camera at rest may shift, as a mast does in the wind."""
_STILL_SHARE = 0.35
"""Clouds, trees and traffic may move the other landmarks."""
_MISMATCH = 20
_SECONDS_OF_LANDMARKS = 1.0
_SECONDS_TO_SETTLE = 0.3


class CameraWatch:
    """Follows landmarks from a recent frame, so that a slow pan adds up until it is seen."""

    def __init__(self) -> None:
        self._reference: Pixels | None = None
        self._landmarks = np.zeros((0, 2), np.float32)
        self._chosen_at = self._moved_at = -np.inf

    def move(self, grey: Pixels, time: float, width: int) -> Floats | None:
        """The (2, 3) map from the last frame to this, or None for a camera at rest.

        `grey` is a shrunk copy of a frame `width` wide. A move that cannot be measured, such as a
        cut, gives the identity.
        """
        while max(grey.shape) > 1.4 * _LONG_SIDE and min(grey.shape) > 1:
            grey = halved(grey)
        shrunk = width / grey.shape[1]
        settling = 0 <= time - self._moved_at < _SECONDS_TO_SETTLE
        camera: Floats = np.eye(2, 3)
        moved = False
        if self._reference is not None and self._reference.shape != grey.shape:
            moved = True
        elif len(self._landmarks) >= _FEWEST_LANDMARKS:
            moved, camera = self._measure(grey, max(_TREMBLE / shrunk, 0.5), settling)
        if moved:
            self._moved_at = time
        if moved or settling or not 0 <= time - self._chosen_at < _SECONDS_OF_LANDMARKS:
            self._reference, self._landmarks, self._chosen_at = grey, _landmarks(grey), time
        camera[:, 2] *= shrunk
        return camera if moved or settling else None

    def _measure(self, grey: Pixels, tremble: float, even_if_still: bool) -> tuple[bool, Floats]:
        assert self._reference is not None
        # Optical flow takes a change of exposure for motion.
        gain = (cv2.mean(self._reference)[0] + 1) / (cv2.mean(grey)[0] + 1)
        grey = cast(Pixels, cv2.convertScaleAbs(grey, alpha=gain))
        now, status, mismatch = cv2.calcOpticalFlowPyrLK(
            self._reference, grey, self._landmarks, cast(Any, None), winSize=(15, 15), maxLevel=3
        )
        followed = np.logical_and(status[:, 0], mismatch[:, 0] < _MISMATCH)
        before, now = self._landmarks[followed], now[followed]
        still = np.count_nonzero(np.hypot(*(now - before).T) < tremble)
        enough = _STILL_SHARE * len(followed)
        moved = bool(still < enough)
        if (moved or even_if_still) and len(now) >= _FEWEST_LANDMARKS:
            camera, agree = cv2.estimateAffinePartial2D(before, now, ransacReprojThreshold=1)
            if camera is not None and agree.sum() >= max(_FEWEST_LANDMARKS, enough):
                return moved, cast(Floats, camera)
        return moved, np.eye(2, 3)


def halved(grey: Pixels) -> Pixels:
    """Half the size. An odd row or column is dropped, which keeps OpenCV on its fast path."""
    height, width = (side // 2 for side in grey.shape)
    even = grey[: 2 * height, : 2 * width]
    return cast(Pixels, cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))


def _landmarks(grey: Pixels) -> Floats:
    """The strongest corner of each cell that has one."""
    tall, wide = grey.shape[0] // _ROWS, grey.shape[1] // _COLUMNS
    if min(tall, wide) < 4:
        return np.zeros((0, 2), np.float32)
    strength = cv2.cornerMinEigenVal(grey, 7)[: tall * _ROWS, : wide * _COLUMNS]
    cells = strength.reshape(_ROWS, tall, _COLUMNS, wide).swapaxes(1, 2).reshape(-1, tall * wide)
    row, column = np.divmod(np.arange(len(cells)), _COLUMNS)
    y, x = np.divmod(cells.argmax(1), wide)
    points = np.stack([column * wide + x, row * tall + y], 1).astype(np.float32)
    # Sensor noise has corners too, but none that stands out from its cell.
    return points[cells.max(1) > np.maximum(_FAINTEST_CORNER, 4 * np.median(cells[:, ::7], axis=1))]
