"""Where a camera was and how it pointed. What is not known is None."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from skyspeck.core.errors import SkyspeckError

GpsOrder: TypeAlias = Literal["lon-lat", "lat-lon"]

FILM_DIAGONAL = math.hypot(36, 24)
"""In millimetres. An equivalent focal length gives this diagonal the sensor's angle of view."""
_LIMITS = {
    "height": (0.1, 20_000, "metres above the ground"),
    "fov": (0.1, 170, "degrees across the picture's width"),
    "yaw": (-360, 360, "degrees clockwise from north"),
    "pitch": (-90, 90, "degrees, where -90 looks straight down"),
    "roll": (-180, 180, "degrees clockwise"),
}


@dataclass(frozen=True, slots=True)
class Pose:
    lat: float
    lon: float
    """WGS 84 degrees."""
    height: float | None = None
    """Metres above the ground, which telemetry takes to be level with the take-off point."""
    altitude: float | None = None
    """Metres above sea level, as the aircraft reckons it. Never used to place objects."""
    yaw: float | None = None
    """Degrees clockwise from north. The three angles are the gimbal's, not the aircraft's."""
    pitch: float | None = None
    """Degrees above the horizon: -90 looks straight down."""
    roll: float | None = None
    """Degrees clockwise, seen from behind. A gimbal that reports none holds the picture level."""
    fov: float | None = None
    """Degrees across the upright picture's width."""
    focal: float | None = None
    """The 35 mm equivalent focal length, which serves when `fov` is not known."""

    def focal_pixels(self, width: int, height: int) -> float | None:
        if self.fov:
            return width / 2 / math.tan(math.radians(self.fov) / 2)
        if not self.focal:
            return None
        long, short = max(width, height), min(width, height)
        # The focal length is quoted for the whole sensor, and 16:9 is a band cut from a 4:3 one.
        sensor_short = short if long / short < 1.55 else long * 3 / 4
        return self.focal * math.hypot(long, sensor_short) / FILM_DIAGONAL

    @property
    def missing(self) -> list[str]:
        """What placing an object needs and this pose lacks, named as in `Overrides`."""
        known = {
            "height": self.height is not None and self.height > 0,
            "fov": bool(self.fov or self.focal),
            "yaw": self.yaw is not None,
            "pitch": self.pitch is not None,
        }
        return [name for name, is_known in known.items() if not is_known]

    def to_json(self, width: int, height: int) -> dict[str, float]:
        """The `camera` of a line of `detections.jsonl`, for a picture of this size."""
        focal = self.focal_pixels(width, height)
        others = {
            "height": self.height,
            "altitude": self.altitude,
            "yaw": self.yaw,
            "pitch": self.pitch,
            "roll": self.roll,
            "fov": focal and math.degrees(2 * math.atan(width / 2 / focal)),
        }
        known = {name: round(value, 3) for name, value in others.items() if value is not None}
        return {"lat": round(self.lat, 8), "lon": round(self.lon, 8), **known}


@dataclass(frozen=True, slots=True)
class Overrides:
    """What the user knows about the camera. Each value replaces the recorded one, as in `Pose`."""

    height: float | None = None
    fov: float | None = None
    yaw: float | None = None
    pitch: float | None = None
    roll: float | None = None
    gps_order: GpsOrder | None = None
    """How to read `GPS(a, b, c)` in an SRT file. By default, as its dialect has it."""

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            low, high, unit = _LIMITS[name]
            if not low <= value <= high:
                raise SkyspeckError(f"{name} {value:g}: must be {low} to {high} {unit}")
        if self.gps_order not in (None, "lon-lat", "lat-lon"):
            raise SkyspeckError(f"GPS order {self.gps_order}: choose lon-lat or lat-lon")

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name in _LIMITS if (value := getattr(self, name)) is not None}

    def applied_to(self, pose: Pose) -> Pose:
        if not (given := self.given):
            return pose
        yaw, pitch, roll = pose.yaw, pose.pitch or 0, pose.roll or 0
        flipped = yaw is not None and pitch < -80 and abs(roll) > 90
        if flipped and given.keys() & {"yaw", "pitch", "roll"}:
            # Just past straight down, DJI adds half a turn to both yaw and roll. Replacing only one
            # of the pair would turn the picture round.
            pose = replace(
                pose, yaw=turn((yaw or 0) + 180), pitch=-180 - pitch, roll=turn(roll + 180)
            )
        return replace(pose, **given)


def turn(degrees: float) -> float:
    """The same direction or longitude, from -180 to 180."""
    return (degrees + 180) % 360 - 180


def is_fix(lat: float, lon: float) -> bool:
    """A receiver without a fix writes zeros."""
    return abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0)
