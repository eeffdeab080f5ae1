"""The camera's pose at each moment of a video."""

import itertools
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from skyspeck.geo.pose import Overrides, Pose, turn
from skyspeck.geo.srt import Cue, read_cues

ROUNDING = 0.002
"""Subtitles keep whole milliseconds, so a frame may seem to come this long before its own cue."""
MAX_GAP = 0.1
"""Seconds that a pose holds past its cue's end."""
MAX_SWING = 45
"""Degrees. A longer step in roll is DJI's change of notation at straight down, not a turn."""


class Flight:
    """A video's telemetry, from a DJI SRT file."""

    def __init__(self, path: str | Path, overrides: Overrides | None = None) -> None:
        self.path = Path(path)
        self.overrides = overrides or Overrides()
        self.cues: Sequence[Cue] = read_cues(self.path, self.overrides.gps_order)
        self._starts = [cue.start - ROUNDING for cue in self.cues]
        self.has_fix = any(cue.pose for cue in self.cues)

    @classmethod
    def beside(cls, video: str | Path, overrides: Overrides | None = None) -> Self | None:
        """From the SRT file that has the video's name, if there is one."""
        for letters in itertools.product("Ss", "Rr", "Tt"):
            if (path := Path(video).with_suffix("." + "".join(letters))).is_file():
                return cls(path, overrides)
        return None

    def pose_at(self, time: float) -> Pose | None:
        """Interpolated between cues. None where there is no cue, or no GPS fix."""
        index = bisect_right(self._starts, time) - 1
        if index < 0 or (cue := self.cues[index]).pose is None or time > cue.end + MAX_GAP:
            return None
        pose = cue.pose
        following = self.cues[min(index + 1, len(self.cues) - 1)]
        if following.pose and cue.start + ROUNDING < time < following.start <= cue.end + MAX_GAP:
            share = (time - cue.start) / (following.start - cue.start)
            pose = _between(pose, following.pose, share)
        pose = self.overrides.applied_to(pose)
        # A field of view that the user gives is that of the first frame, and a zoom ends it.
        return pose if cue.lens == self.cues[0].lens else replace(pose, fov=None)


def _between(first: Pose, second: Pose, share: float) -> Pose:
    steps = {
        name: end - start
        for name in ("lat", "lon", "height", "altitude", "yaw", "pitch", "roll")
        if (start := getattr(first, name)) is not None
        and (end := getattr(second, name)) is not None
    }
    circular = steps.keys() & {"lon", "yaw", "roll"}
    steps |= {name: turn(steps[name]) for name in circular}
    if abs(steps.get("roll", 0)) > MAX_SWING:
        steps |= dict.fromkeys(steps.keys() & {"yaw", "pitch", "roll"}, 0)
    values = {name: getattr(first, name) + step * share for name, step in steps.items()}
    return replace(first, **values | {name: turn(values[name]) for name in circular})
