"""What a tracker learns as it goes: the pace of frames, and the detector's faults."""

import numpy as np

from skyspeck.core.arrays import Floats, Mask

_USUAL_STEP, _LONGEST_USUAL_STEP = 1 / 30, 0.4


class Clock:
    """The seconds between frames, as the motion model should count them.

    A time-lapse runs as if it had a frame every 0.4 s, so that it is tracked at all, while one
    long gap in an ordinary video counts in full.
    """

    def __init__(self) -> None:
        self.frame, self.time = -1, 0.0
        self._usual: float | None = None

    @property
    def step(self) -> float:
        """The usual seconds from frame to frame."""
        return min(self._usual or _USUAL_STEP, _LONGEST_USUAL_STEP)

    @property
    def novelty(self) -> float:
        """What a frame is worth as evidence: frames close together repeat each other's errors."""
        return min(max(self.step / _USUAL_STEP, 1) ** 0.5, 3)

    def until(self, time: float) -> float:
        passed = time - self.time
        if passed <= 0:
            return self.step
        return passed * min(1, _LONGEST_USUAL_STEP / (self._usual or passed))

    def tick(self, frame: int | None, time: float | None) -> float:
        """Go to the next frame. Without a time, frames come 30 a second."""
        frame = self.frame + 1 if frame is None else frame
        time = frame * _USUAL_STEP if time is None else time
        seconds, passed = self.until(time), time - self.time
        if self.frame >= 0 and passed > 0:
            self._usual = min(passed, 2 * (self._usual or passed))
        self.frame, self.time = frame, time
        return seconds


_MEMORY = 30
"""Frames."""
_LEAST_CLUTTER = np.array([5, 0.1])
"""Stray weak and strong detections a frame. Weak ones get the narrower search."""
_MOST_CLUTTER = np.array([1e-4, 1e-5])
"""A square pixel. Without a limit, a crowd that appears at once would never be matched."""


class DetectorHabits:
    """How much a detector's boxes shake, and how many of them belong to no track."""

    def __init__(self) -> None:
        self._shake = 0.05
        self._strays = np.zeros(2)

    def centre_variance(self, sizes: Floats) -> Floats:
        return (self._shake * sizes) ** 2 + 0.25

    def clutter(self, strong: Mask, area: float) -> Floats:
        """For each detection, the density of strays of its kind."""
        density = np.minimum((self._strays + _LEAST_CLUTTER) / area, _MOST_CLUTTER)
        return density[strong.astype(np.intp)]

    def learn(self, expected_sides: Floats, seen_sides: Floats, strong_strays: Mask) -> None:
        self._strays += (np.bincount(strong_strays, minlength=2) - self._strays) / _MEMORY
        if count := len(seen_sides):
            # Objects change size slowly, so a change is the error of two edges: twice the centre's.
            errors = np.minimum(np.abs(np.log(seen_sides / expected_sides)), 0.4)
            shake = np.sqrt(np.pi / 2) * errors.mean() / 2
            self._shake += (shake - self._shake) * count / (count + _MEMORY)
