"""Lines and zones that a user draws on the frame, in pixels of the upright source."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from skyspeck.core.arrays import Floats, Mask
from skyspeck.core.errors import SkyspeckError

Kind: TypeAlias = Literal["line", "zone", "mask"]
Drawn: TypeAlias = str | Sequence[float] | Sequence[Sequence[float]]
"""Text such as "gate=0,300,640,300", or the numbers, flat or as points."""

ANYWHERE = "anywhere"
"""What counts call the whole frame."""
MOST_PIXELS = 1e6
MOST_CORNERS = 1000
_BETWEEN_NUMBERS = re.compile(r"[\s,;()\[\]]+")


@dataclass(frozen=True, eq=False)
class Shape:
    kind: Kind
    name: str
    points: Floats
    """(n, 2): a line's two ends, or a polygon's corners."""

    @property
    def directions(self) -> tuple[str, str]:
        """What a move towards negative, and towards positive, `depths` is called."""
        if self.kind != "line":
            return "out", "in"
        return ("up", "down") if self._normal[1] >= abs(self._normal[0]) else ("left", "right")

    @property
    def _normal(self) -> Floats:
        """Of a line. It points mostly down or mostly right, whichever end was given first."""
        run, rise = self.points[1] - self.points[0]
        normal = np.array([-rise, run]) / np.hypot(run, rise)
        return normal * np.sign(normal[int(abs(run) >= abs(rise))])

    def depths(self, places: Floats) -> Floats:
        """How far each of (n, 2) places is beyond the line, or inside the polygon."""
        if self.kind == "line":
            return (places - self.points[0]) @ self._normal
        edges = np.roll(self.points, -1, axis=0) - self.points
        offsets = places[:, None] - self.points
        along = (offsets * edges).sum(2) / np.maximum((edges**2).sum(1), 1e-12)
        distances = np.linalg.norm(offsets - along.clip(0, 1)[..., None] * edges, axis=2).min(1)
        return np.where(self.holds(places), distances, -distances)

    def holds(self, places: Floats) -> Mask:
        """By the even-odd rule."""
        (x, y), (ax, ay) = places.T[..., None], self.points.T
        bx, by = np.roll(self.points, -1, axis=0).T
        left_of_edge = ((x - ax) * (by - ay) < (y - ay) * (bx - ax)) == (by > ay)
        return (((ay > y) != (by > y)) & left_of_edge).sum(1) % 2 == 1

    def spans(self, before: Floats, after: Floats) -> bool:
        """Whether a step from one side to the other goes between a line's ends, and not round."""
        if self.kind != "line":
            return True
        first, second = self.depths(np.array([before, after]))
        met = before + (after - before) * (first / (first - second) if first != second else 0)
        line = self.points[1] - self.points[0]
        return bool(0 <= (met - self.points[0]) @ line <= line @ line)

    def check_within(self, width: int, height: int) -> None:
        if (self.points.min(0) >= (width, height)).any() or (self.points.max(0) <= 0).any():
            raise SkyspeckError(f"{self.name}: lies outside the frame of {width}x{height} px")


def read_shapes(
    lines: Iterable[Drawn] = (), zones: Iterable[Drawn] = (), masks: Iterable[Drawn] = ()
) -> list[Shape]:
    """Those without a name are numbered: "line 1". Two points make a zone or mask a rectangle."""
    given: dict[Kind, Iterable[Drawn]] = {"line": lines, "zone": zones, "mask": masks}
    shapes: dict[str, Shape] = {}
    for kind, several in given.items():
        for number, drawn in enumerate([several] if isinstance(several, str) else several, 1):
            shape = _read_shape(kind, number, drawn)
            if shapes.setdefault(shape.name, shape) is not shape or shape.name == ANYWHERE:
                raise SkyspeckError(f"--{kind} {drawn}: the name {shape.name!r} is taken")
    return list(shapes.values())


def _read_shape(kind: Kind, number: int, drawn: Drawn) -> Shape:
    def refuse(cause: str) -> SkyspeckError:
        return SkyspeckError(f"--{kind} {drawn}: {cause}")

    name, _, text = (drawn if isinstance(drawn, str) else "").rpartition("=")
    wanted = "give x1,y1,x2,y2" + ("" if kind == "line" else ", or x,y of three or more corners")
    try:
        numbers = [part for part in _BETWEEN_NUMBERS.split(text) if part] if text else drawn
        points = np.array(numbers, float).reshape(-1, 2)
    except (ValueError, TypeError):
        raise refuse(wanted) from None
    most = 2 if kind == "line" else MOST_CORNERS
    if not (2 <= len(points) <= most and (np.abs(points) < MOST_PIXELS).all()):
        raise refuse(wanted)
    if kind != "line" and len(points) == 2:
        points = points.ravel()[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    if np.linalg.matrix_rank(points - points[0]) < (1 if kind == "line" else 2):
        raise refuse("has no length" if kind == "line" else "has no area")
    if np.abs(points).max() <= 1:
        raise refuse("give pixels, not shares of the frame")
    return Shape(kind, name.strip() or f"{kind} {number}", points)
