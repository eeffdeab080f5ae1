"""Gives a run's results their positions, and says once what stands in the way."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.geo.flight import Flight
from skyspeck.geo.ground import MIN_DIP, locate
from skyspeck.geo.photo import photo_pose
from skyspeck.geo.pose import Overrides, Pose

_NEEDS = {
    "height": "height above the ground",
    "fov": "field of view",
    "yaw": "gimbal yaw",
    "pitch": "gimbal pitch",
}


class Locator:
    """Call it with each result in turn. It reads the photo's tags, or the SRT beside the video.

    Each kind of gap is logged for the first source that has it, and kept in `notes`.
    """

    def __init__(self, overrides: Overrides | None = None) -> None:
        self.overrides = overrides or Overrides()
        self._notes: dict[object, str] = {}
        self._video: str | None = None
        self._flight: Flight | None = None

    @property
    def notes(self) -> list[str]:
        return list(self._notes.values())

    def __call__(self, found: Detections) -> Detections:
        if found.source is None or found.positions is not None:
            return found
        try:
            pose = self._photo(found.source) if found.frame is None else self._frame(found)
        except SkyspeckError as error:
            self._say(str(error), f"{error}, so its positions are left out")
            return found
        found = locate(found, pose)
        if pose is not None and (missing := pose.missing):
            what = ", ".join(_NEEDS[name] for name in missing)
            options = ", ".join(f"--{name}" for name in missing)
            if "fov" in missing and self.overrides.fov:
                options = "--fov for a part of the video in which the zoom does not change"
            note = f"{found.source}: objects get no position where this is unknown: {what}"
            self._say(tuple(missing), f"{note}; give {options}")
        elif pose is not None and found.positions is not None and len(found):
            level = "" if self.overrides.height else ", level with the take-off point"
            self._say("flat", f"positions assume flat ground{level}")
            if np.isnan(found.positions).any():
                where = f"above the horizon, or within {MIN_DIP} degrees of it,"
                self._say("horizon", f"{found.source}: objects {where} get no position")
        return found

    def _photo(self, source: str) -> Pose | None:
        pose = None
        with suppress(SkyspeckError):  # It was read, so it is a raster that only GDAL can open.
            pose = photo_pose(source, self.overrides)
        if pose is None and self.overrides.given:
            self._say("no tags", f"{source}: has no GPS position, so its objects get none")
        return pose

    def _frame(self, found: Detections) -> Pose | None:
        if found.source != self._video:
            self._video, self._flight = found.source, None
            if Path(str(found.source)).is_file():
                self._flight = Flight.beside(str(found.source), self.overrides)
        if (flight := self._flight) is None:
            if self.overrides.given:
                self._say("no srt", f"{found.source}: has no .SRT file beside it, so no positions")
            return None
        pose = flight.pose_at(found.time or 0)
        if not flight.has_fix:
            hint = "if it has GPS(a, b, c) in the other order, give --gps-order"
            self._say("no fix", f"{flight.path}: holds no usable GPS position; {hint}")
        elif pose is None:
            when = f"no GPS fix at {found.time or 0:.1f} s"
            self._say("gap", f"{flight.path}: has {when}; such frames get no positions")
        return pose

    def _say(self, kind: object, note: str) -> None:
        if kind not in self._notes:
            self._notes[kind] = note
            log.warning("note: %s", note)
