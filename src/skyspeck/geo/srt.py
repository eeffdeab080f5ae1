"""The telemetry that DJI aircraft write as subtitles, each model in its own dialect."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from skyspeck.core.errors import SkyspeckError
from skyspeck.geo.pose import GpsOrder, Pose, is_fix

MAX_BYTES = 500_000_000
"""Two hours at 120 frames a second, in the wordiest dialect."""
FOOT = 0.3048

# A number counts only if something ends it, so that a file cut within one gives no wrong value.
_NUMBER = r"[-+]?\d{1,9}(?:\.\d+)?(?![\d.]|,\d)"
_STAMP = r"(\d{1,3}):(\d\d?):(\d\d?(?:[,.]\d+)?)"
_TIMING = re.compile(rf"{_STAMP}\s*-->\s*{_STAMP}")
_COUNTER = re.compile(r"^[ \t]*\d+[ \t]*$", re.MULTILINE)
_CLOCK = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.](\d{3}))?")
_KEYS = (
    "latitude|longt?itude|rel_alt|abs_alt|altitude|barometer|hb|h"
    "|gb_yaw|gb_pitch|gb_roll|focal_len|dzoom_ratio|dzoom"
)
_FIELD = re.compile(rf"[\[\s,]({_KEYS})\b[ \t:]*({_NUMBER}) ?(ft)?(?=[\s\],m<]|x\b)")
_GPS = re.compile(r"\b(?:gps|rtk) ?\(([^()]*)\)")
_GIMBAL = re.compile(r"g\.pry ?\(([^()]*)\)")
_IN_MILLIMETRES = re.compile(r"focal_len[ :]*\d+\.")
"""Older dialects write whole tenths: 240 is 24 mm, but 240.00 is a long lens."""
_STEADIED = re.compile(r"\[eis ?: ?(?!close|off)\w")


class Lens(NamedTuple):
    """As recorded. A field of view that the user gives holds for one such setting."""

    focal: float | None
    zoom: float


class Cue(NamedTuple):
    start: float
    end: float
    """Seconds into the video."""
    pose: Pose | None
    lens: Lens


def read_cues(path: Path, order: GpsOrder | None = None) -> list[Cue]:
    """In order of time. Those without a GPS fix have no pose."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SkyspeckError(f"{path}: is past the limit of {MAX_BYTES // 10**6} MB")
        data = path.read_bytes()
    except OSError as error:
        raise SkyspeckError(f"{path}: {error.strerror}") from error
    text = data.decode(json.detect_encoding(data), errors="replace")
    return parse_cues(text, order)


def parse_cues(text: str, order: GpsOrder | None = None) -> list[Cue]:
    text = text.lower().replace("\r", "\n").replace("\N{MINUS SIGN}", "-").replace("\xa0", " ")
    entries = _by_timing(text) if _TIMING.search(text) else _by_clock(text)
    cues = [Cue(start, end, *_read_entry(body, order)) for start, end, body in entries]
    return sorted(cues, key=lambda cue: cue.start)


def _by_timing(text: str) -> Iterator[tuple[float, float, str]]:
    def seconds(hours: str, minutes: str, rest: str) -> float:
        return 3600 * int(hours) + 60 * int(minutes) + float(rest.replace(",", "."))

    timings = _TIMING.finditer(text)
    timing = next(timings, None)
    while timing:
        following = next(timings, None)
        body = text[timing.end() : following.start() if following else None]
        yield seconds(*timing.group(1, 2, 3)), seconds(*timing.group(4, 5, 6)), body
        timing = following


def _by_clock(text: str) -> Iterator[tuple[float, float, str]]:
    """Some files have no timing lines, only the time of day. The first entry starts the video."""
    first = None
    for body in _COUNTER.split(text):
        if clock := _CLOCK.search(body):
            year, month, day, hour, minute, second, milli = map(int, clock.groups("0"))
            with suppress(ValueError):
                moment = datetime(year, month, day, hour, minute, second, milli * 1000)
                first = first or moment
                start = (moment - first).total_seconds()
                yield start, start + 1, body


def _read_entry(body: str, order: GpsOrder | None) -> tuple[Pose | None, Lens]:
    fields = {key: float(text) * (FOOT if ft else 1) for key, text, ft in _FIELD.findall(body)}
    lens = _lens(body, fields)
    lat, lon = _position(body, fields, order)
    if not is_fix(lat, lon):
        return None, lens
    pitch, roll, yaw = (fields.get(f"gb_{angle}") for angle in ("pitch", "roll", "yaw"))
    if (gimbal := _GIMBAL.search(body)) and len(
        angles := re.findall(_NUMBER, _spaced(gimbal))
    ) == 3:
        pitch, roll, yaw = map(float, angles)
    # Models differ on whether the focal length includes a digital zoom, and none records how far
    # electronic steadying crops the picture.
    whole_view = lens.zoom == 1 and not _STEADIED.search(body)
    pose = Pose(
        lat,
        lon,
        height=_first(fields, "rel_alt", "h", "barometer", "hb"),
        altitude=_first(fields, "abs_alt", "altitude"),
        yaw=yaw,
        pitch=pitch,
        roll=roll,
        focal=lens.focal if whole_view else None,
    )
    return pose, lens


def _first(fields: dict[str, float], *keys: str) -> float | None:
    return next((fields[key] for key in keys if key in fields), None)


def _spaced(brackets: re.Match[str]) -> str:
    return brackets[1].replace(",", " ")


def _position(body: str, fields: dict[str, float], order: GpsOrder | None) -> tuple[float, float]:
    lon = _first(fields, "longitude", "longtitude")
    if "latitude" in fields and lon is not None:
        return fields["latitude"], lon
    if gps := _GPS.search(body):
        with suppress(ValueError):
            first, second, *rest = map(str.strip, gps[1].split(","))
            # The Matrice 300 puts latitude first, and alone gives the third value a unit.
            matrice = any(value.endswith("m") for value in rest)
            lat_first = order == "lat-lon" if order else matrice
            if len(rest) <= 1:
                return (float(first), float(second)) if lat_first else (float(second), float(first))
    return math.nan, math.nan


def _lens(body: str, fields: dict[str, float]) -> Lens:
    focal, zoom = fields.get("focal_len"), _first(fields, "dzoom_ratio", "dzoom") or 1
    if focal and focal >= 100 and not _IN_MILLIMETRES.search(body):
        focal /= 10
    return Lens(focal if focal and focal > 0 else None, zoom / 10_000 if zoom >= 1000 else zoom)
