"""GeoJSON (RFC 7946: WGS 84, longitude first), written as results come."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from skyspeck.core.arrays import Floats
from skyspeck.core.detections import Detections

DECIMALS = 8
"""A millimetre."""
MAX_PATH_POINTS = 1024
"""A longer track is thinned evenly, so memory stays flat."""


class GeoJson(ExitStack):
    """Use it in a `with` block. The file appears with the first feature, and is valid however the
    block ends.
    """

    def __init__(self, path: str | Path) -> None:
        super().__init__()
        self.path = Path(path)
        self.features = 0
        self._file: TextIO | None = None
        self._paths: dict[int, _Path] = {}

    @property
    def written(self) -> bool:
        return self._file is not None

    def add_objects(self, found: Detections) -> None:
        """A feature for each object with a position: its outline on a raster, or else a point."""
        if found.outlines is not None:
            self._start()  # An empty layer says that nothing was found.
        if found.positions is None:
            return
        line = found.to_json()
        shared = {key: line[key] for key in ("source", "frame", "time") if key in line}
        for index, each in enumerate(line["detections"]):
            if "lat" not in each:
                continue
            corners = dict(zip(("x1", "y1", "x2", "y2"), each.pop("box"), strict=True))
            if found.outlines is None:
                self._add("Point", [each["lon"], each["lat"]], each | shared | corners)
            else:
                self._add("Polygon", [_ring(found.outlines[index])], each | shared | corners)

    def extend_tracks(self, found: Detections) -> None:
        """Remember where each tracked object is, until `end_track`."""
        if found.tracks is None or found.positions is None:
            return
        places = found.positions[:, ::-1].round(DECIMALS).tolist()
        for track, place in zip(found.tracks.tolist(), places, strict=True):
            if not np.isnan(place[0]):
                self._paths.setdefault(track, _Path()).add(place)

    def end_track(self, track: int, properties: Mapping[str, Any] | None) -> None:
        """Write the track as a line, or as a point if it never moved. None forgets it."""
        path = self._paths.pop(track, None)
        if path is not None and properties is not None:
            points = path.points()
            kind, shape = ("LineString", points) if len(points) > 1 else ("Point", points[0])
            self._add(kind, shape, {"track": track, **properties})

    def _start(self) -> TextIO:
        if self._file is None:
            file = self.path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
            self._file = self.enter_context(file)
            file.write('{"type": "FeatureCollection", "features": [')
            self.callback(file.write, "\n]}\n")
        return self._file

    def _add(self, kind: str, coordinates: list[Any], properties: Mapping[str, Any]) -> None:
        geometry = {"type": kind, "coordinates": coordinates}
        feature = {"type": "Feature", "geometry": geometry, "properties": properties}
        text = json.dumps(feature, ensure_ascii=False)
        self._start().write((",\n" if self.features else "\n") + text)
        self.features += 1


def _ring(corners: Floats) -> list[list[float]]:
    """Closed and anticlockwise, from (4, 2) latitudes and longitudes."""
    ring = corners[:, ::-1].round(DECIMALS).tolist()
    for corner in ring:  # A box on the antimeridian must not reach round the world.
        corner[0] += 360 * round((ring[0][0] - corner[0]) / 360)
    (ax, ay), (bx, by), (cx, cy) = ring[:3]
    ring = ring if (bx - ax) * (cy - ay) >= (by - ay) * (cx - ax) else ring[::-1]
    return [*ring, ring[0]]


class _Path:
    def __init__(self) -> None:
        self._kept: list[list[float]] = []
        self._last: list[float] = []
        self._seen, self._every = 0, 1

    def add(self, place: list[float]) -> None:
        if place == self._last:
            return
        if self._seen % self._every == 0:
            self._kept.append(place)
        if len(self._kept) > MAX_PATH_POINTS:
            self._kept, self._every = self._kept[::2], self._every * 2
        self._last, self._seen = place, self._seen + 1

    def points(self) -> list[list[float]]:
        return self._kept if self._kept[-1] == self._last else [*self._kept, self._last]
