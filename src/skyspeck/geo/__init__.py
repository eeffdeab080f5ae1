"""Positions on the map: from a drone's telemetry, or from a GeoTIFF's own coordinates.

In a job, `Locator` does all: `found = locator(found)` before writing a result, and `GeoJson` for
the map. `Flight`, `photo_pose` and `locate` are its parts.
"""

from skyspeck.geo.flight import Flight
from skyspeck.geo.geojson import GeoJson
from skyspeck.geo.ground import ground_positions, locate
from skyspeck.geo.locator import Locator
from skyspeck.geo.photo import photo_pose
from skyspeck.geo.pose import Overrides, Pose

__all__ = [
    "Flight",
    "GeoJson",
    "Locator",
    "Overrides",
    "Pose",
    "ground_positions",
    "locate",
    "photo_pose",
]
