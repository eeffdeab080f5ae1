"""Where a pixel's ray meets flat ground."""

import math
from dataclasses import replace

import numpy as np

from skyspeck.core.arrays import Floats
from skyspeck.core.boxes import centres
from skyspeck.core.detections import Detections
from skyspeck.geo.pose import Pose

MIN_DIP = 2
"""Degrees below the horizon. Nearer to it, a gimbal's error of one degree doubles the distance."""
_EQUATORIAL_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.694_379_990_14e-3  # WGS 84


def locate(found: Detections, pose: Pose | None) -> Detections:
    """`found` with its `camera`, and the position of each box's centre where that can be known."""
    if pose is None:
        return found
    size = found.width, found.height
    positions = None if pose.missing else ground_positions(pose, centres(found.boxes), *size)
    return replace(found, camera=pose.to_json(*size), positions=positions)


def ground_positions(pose: Pose, points: Floats, width: int, height: int) -> Floats:
    """(n, 2) latitudes and longitudes of (n, 2) pixels x, y. NaN where there is no telling."""
    north, east = ground_offsets(pose, points, width, height).T
    lat = pose.lat + north / _metres_per_degree(pose.lat)[0]
    lon = pose.lon + east / _metres_per_degree((pose.lat + lat) / 2)[1]
    positions = np.stack([lat, (lon + 180) % 360 - 180], 1)
    return np.where(np.abs(lat)[:, None] <= 90, positions, np.nan)


def ground_offsets(pose: Pose, points: Floats, width: int, height: int) -> Floats:
    """(n, 2) metres north and east of the point below the camera."""
    focal = pose.focal_pixels(width, height)
    if pose.missing:
        return np.full((len(points), 2), np.nan)
    # A camera's axes are forward, right and down. Level and facing north, they are the world's.
    off_axis = np.asarray(points, float) - (width / 2, height / 2)
    rays = np.column_stack([np.full(len(points), focal), off_axis])
    rays = rays @ (_about(2, pose.yaw) @ _about(1, pose.pitch) @ _about(0, pose.roll)).T
    dips = rays[:, 2] >= np.linalg.norm(rays, axis=1) * math.sin(math.radians(MIN_DIP))
    return rays[:, :2] * (pose.height / np.where(dips, rays[:, 2], np.nan))[:, None]


def _about(axis: int, degrees: float | None) -> Floats:
    """A right-handed rotation."""
    first, second, angle = (axis + 1) % 3, (axis + 2) % 3, math.radians(degrees or 0)
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle)
    matrix[second, first], matrix[first, second] = math.sin(angle), -math.sin(angle)
    return matrix


def _metres_per_degree(lat: float | Floats) -> tuple[Floats, Floats]:
    """Northwards and eastwards, on the ellipsoid."""
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    across = np.radians(_EQUATORIAL_RADIUS / np.sqrt(squeeze))
    return across * (1 - _ECCENTRICITY_SQUARED) / squeeze, across * np.cos(np.radians(lat))
