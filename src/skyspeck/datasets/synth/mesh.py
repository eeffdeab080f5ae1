"""Coloured quadrilaterals, and the few solids that every flying thing is built from.

Axes: x points forward, y to the left and z up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from skyspeck.core.arrays import Floats

_SIDES = 6
_ANGLES = np.linspace(0, 2 * np.pi, _SIDES + 1)
_RING = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


@dataclass(frozen=True, eq=False, slots=True)
class Mesh:
    quads: Floats
    """(n, 4, 3) corners."""
    colours: Floats
    """(n, 4) red, green, blue and opacity, from 0 to 1."""

    def moved(self, x: float, y: float, z: float) -> Self:
        return type(self)(self.quads + np.array((x, y, z)), self.colours)

    def turned(self, yaw: float = 0, pitch: float = 0, roll: float = 0) -> Self:
        return type(self)(self.quads @ rotation(yaw, pitch, roll).T, self.colours)

    def paired(self) -> "Mesh":
        """This part and its mirror image on the other side."""
        return joined([self, Mesh(self.quads * (1, -1, 1), self.colours)])

    def around(self, count: int, start: float = 0) -> "Mesh":
        """Copies spaced evenly about the vertical axis."""
        return joined([self.turned(start + math.tau * step / count) for step in range(count)])


def rotation(yaw: float, pitch: float, roll: float) -> Floats:
    """Roll about x, then pitch about y (nose down), then yaw about z."""
    cy, cp, cr = map(math.cos, (yaw, pitch, roll))
    sy, sp, sr = map(math.sin, (yaw, pitch, roll))
    return np.array(
        [
            (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
            (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
            (-sp, cp * sr, cp * cr),
        ]
    )


def joined(parts: Sequence[Mesh]) -> Mesh:
    return Mesh(
        np.concatenate([part.quads for part in parts]),
        np.concatenate([part.colours for part in parts]),
    )


def sheet(grid: ArrayLike, colour: Floats, opacity: float = 1) -> Mesh:
    """The surface through a (rows, columns, 3) grid of points."""
    points = np.asarray(grid, float)
    corners = points[:-1, :-1], points[:-1, 1:], points[1:, 1:], points[1:, :-1]
    quads = np.concatenate(corners, axis=2).reshape(-1, 4, 3)
    colours = np.empty((len(quads), 4))
    colours[:, :3], colours[:, 3] = colour, opacity
    return Mesh(quads, colours)


def hull(stations: ArrayLike, colour: Floats, flat: float = 1) -> Mesh:
    """A body along x through rows of (x, z, radius). `flat` is its height over its width."""
    x, z, radius = np.asarray(stations, float).T[..., None]
    grid = np.empty((len(x), _SIDES + 1, 3))
    grid[..., 0] = x
    grid[..., 1] = radius * _RING[:, 0]
    grid[..., 2] = z + flat * radius * _RING[:, 1]
    return sheet(grid, colour)


def pod(length: float, radius: float, colour: Floats, flat: float = 1) -> Mesh:
    """A rounded body that reaches `length` before and behind the origin."""
    stations = [(-length, 0, 0), (-0.7 * length, 0, radius), (0.7 * length, 0, radius)]
    return hull([*stations, (length, 0, 0)], colour, flat)


def rod(points: ArrayLike, radius: float, colour: Floats) -> Mesh:
    """A strut through `points`: three crossed ribbons, which look round from any side."""
    path = np.asarray(points, float)[:, None]
    return joined([sheet(path + np.array([-axis, axis]), colour) for axis in np.eye(3) * radius])


def wing(stations: ArrayLike, colour: Floats, thickness: float = 0.12) -> Mesh:
    """An aerofoil through rows of (x of the leading edge, y, z, chord)."""
    rows = np.asarray(stations, float)
    section = [
        (0, 0, 0),
        (-0.3, 0, thickness / 2),
        (-1, 0, 0),
        (-0.3, 0, -thickness / 2),
        (0, 0, 0),
    ]
    return sheet(rows[:, None, :3] + rows[:, None, 3:] * np.array(section), colour)


def rotor(radius: float, blades: int, chord: float, sweep: float, colour: Floats) -> Mesh:
    """Blades that turn through `sweep` radians during the exposure, and so fade into sectors."""
    width = min(chord + sweep, math.tau / blades)
    angles = np.linspace(0, width, 2 + int(width * 2))
    rim = radius * np.stack([np.cos(angles), np.sin(angles), 0.25 * chord * np.cos(angles)], axis=1)
    hub = np.array([(0, side, 0) for side in np.linspace(-1, 1, len(rim))]) * radius * chord / 3
    return sheet([hub, rim], colour, chord / width).around(blades)
