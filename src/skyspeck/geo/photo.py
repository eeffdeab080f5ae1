"""A photo's pose, from its EXIF tags and DJI's XMP tags."""

import math
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from skyspeck.geo.pose import Overrides, Pose, is_fix, turn
from skyspeck.media.images import open_header

# DJI writes attributes, and editors rewrite them as elements.
_DJI_TAG = re.compile(r"""(?<!/)drone-dji:(\w+)(?:\s*=\s*["']|>)([^"'<]*)""")
_MILLIMETRES = {2: 25.4, 3: 10, 4: 1, 5: 0.001}
"""In each EXIF FocalPlaneResolutionUnit."""
_ROLLS = {1: 0, 3: 180, 6: -90, 8: 90}
"""What showing the sensor's pixels upright adds to the roll, for each EXIF orientation."""
MAX_PAN = 30
"""Degrees by which a gimbal that is said to face exactly north may differ from its aircraft."""


def photo_pose(path: str | Path, overrides: Overrides | None = None) -> Pose | None:
    """None for a photo without a GPS fix. Tags that are damaged count as missing."""
    with open_header(path) as image:
        if image.format != "TIFF" and not image.info.keys() & {"exif", "xmp"}:
            return None
        main, gps, lens = _exif(image)
        xmp, size = image.info.get("xmp", b""), image.size
        orientation = main.get(Base.Orientation, 1)
        if image.format == "TIFF" and orientation in (5, 6, 7, 8):  # Pillow has turned the size.
            size = size[::-1]
    text = xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)
    dji = {key: value.strip() for key, value in _DJI_TAG.findall(text)}
    if (position := _position(gps, dji)) is None:
        return None
    pose = Pose(*position, _number(dji.get("RelativeAltitude")), _altitude(gps, dji))
    overrides = overrides or Overrides()
    # A crop moves the optical centre to an unknown place, and a mirror or a turn of the pixels
    # themselves parts the picture from the gimbal's angles.
    if orientation not in (2, 4, 5, 7) and _keeps_shape(size, lens, dji):
        pose = _with_angles(pose, dji, _ROLLS.get(orientation, 0))
        pose = _with_lens(pose, lens, dji, turned=orientation in (6, 8))
    return overrides.applied_to(pose)


def _exif(image: Image.Image) -> tuple[Mapping[int, Any], ...]:
    with suppress(SyntaxError, ValueError, TypeError, OSError, struct.error):
        # The PNG class's own method would decode the whole picture to look for late tags.
        tags = Image.Image.getexif(image)
        return dict(tags), tags.get_ifd(IFD.GPSInfo), tags.get_ifd(IFD.Exif)
    return {}, {}, {}


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, ZeroDivisionError):
        return float(value) if math.isfinite(float(value)) else None
    return None


def _degrees(parts: Any, side: Any, sides: str) -> float | None:
    """From degrees, minutes and seconds. Without its hemisphere, the sign is unknown."""
    side = str(side).strip("\0 ").upper()[:1] if isinstance(side, str) else ""
    numbers = [_number(part) for part in (parts if isinstance(parts, tuple) else [parts])]
    if not side or side not in sides or None in numbers:
        return None
    total = sum(abs(number or 0) / 60**place for place, number in enumerate(numbers[:3]))
    return total if side == sides[0] else -total


def _position(gps: Mapping[int, Any], dji: dict[str, str]) -> tuple[float, float] | None:
    if str(gps.get(GPS.GPSStatus)).startswith("V") or dji.get("GpsStatus") == "Invalid":
        return None
    lat = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "NS")
    lon = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "EW")
    if lat is None or lon is None:
        lat = _number(dji.get("GpsLatitude"))
        lon = _number(dji.get("GpsLongitude", dji.get("GpsLongtitude")))
    return None if lat is None or lon is None or not is_fix(lat, lon) else (lat, lon)


def _altitude(gps: Mapping[int, Any], dji: dict[str, str]) -> float | None:
    altitude = _number(gps.get(GPS.GPSAltitude))
    if altitude is None:
        return _number(dji.get("AbsoluteAltitude"))
    return -altitude if gps.get(GPS.GPSAltitudeRef) in (1, b"\1") else altitude


def _size_as_taken(lens: Mapping[int, Any], dji: dict[str, str]) -> tuple[float, float] | None:
    """Editors bring EXIF's sizes up to date, or not, but never touch DJI's calibration."""
    x, y = (_number(dji.get(f"CalibratedOpticalCenter{axis}")) for axis in "XY")
    if x and y:
        return 2 * x, 2 * y
    width, height = (_number(lens.get(tag)) for tag in (Base.ExifImageWidth, Base.ExifImageHeight))
    return (width, height) if width and height else None


def _keeps_shape(size: tuple[int, int], lens: Mapping[int, Any], dji: dict[str, str]) -> bool:
    width, height = _size_as_taken(lens, dji) or size
    return math.isclose(size[0] / size[1], width / height, rel_tol=0.02)


def _with_angles(pose: Pose, dji: dict[str, str], added_roll: int) -> Pose:
    yaw, pitch, roll = (_number(dji.get(f"Gimbal{a}Degree")) for a in ("Yaw", "Pitch", "Roll"))
    heading = _number(dji.get("FlightYawDegree"))
    # Some models write zeros where they record nothing.
    if yaw == pitch == 0 and not roll:
        yaw = pitch = roll = None
    elif yaw == 0 and heading is not None and abs(turn(heading - (roll or 0))) > MAX_PAN:
        yaw = None
    if added_roll and pitch is not None:  # Angles that the user gives are the upright picture's.
        roll = turn((roll or 0) + added_roll)
    return replace(pose, yaw=yaw, pitch=pitch, roll=roll)


def _with_lens(pose: Pose, lens: Mapping[int, Any], dji: dict[str, str], turned: bool) -> Pose:
    # Models differ on whether the focal length includes a digital zoom.
    if (_number(lens.get(Base.DigitalZoomRatio)) or 1) > 1.01:
        return pose
    equivalent = max(_number(lens.get(Base.FocalLengthIn35mmFilm)) or 0, 0) or None
    pixels = _number(dji.get("CalibratedFocalLength"))
    if not pixels and not equivalent:
        focal = _number(lens.get(Base.FocalLength)) or 0
        density = _number(lens.get(Base.FocalPlaneXResolution)) or 0
        pixels = (
            focal * density / _MILLIMETRES.get(lens.get(Base.FocalPlaneResolutionUnit, 2), 25.4)
        )
    taken = _size_as_taken(lens, dji)
    if pixels and pixels > 0 and taken:
        return replace(pose, fov=math.degrees(2 * math.atan(abs(taken[turned]) / 2 / pixels)))
    return replace(pose, focal=equivalent)
