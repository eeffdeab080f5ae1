"""Line charts as inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from skyspeck.core.arrays import Floats
from skyspeck.media.palette import css_colour
from skyspeck.report.page import templates

WIDTH, HEIGHT = 440, 260
LEFT, RIGHT, TOP, BOTTOM = 54, 424, 10, 220
MOST_POINTS = 400
"""A longer line is averaged down to this many: about one for each pixel."""
MOST_DOTS = 30


@dataclass(frozen=True)
class Line:
    label: str
    x: ArrayLike
    y: ArrayLike
    """Points that are None or not finite are left out."""
    colour: int | None = None
    """An index into the palette. Default: the line's place in its chart."""
    dashed: bool = False


@dataclass(frozen=True)
class _Axis:
    """Maps values between `low` and `high` to pixels between `start` and `end`."""

    low: float
    high: float
    start: int
    end: int

    def place(self, values: Floats) -> list[float]:
        share = (values - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.end - self.start), 1).tolist()

    def ticks(self) -> list[tuple[float, str]]:
        """The places and texts of a handful of round values."""
        rough = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        values = np.arange(first, last + 1) * step
        return list(zip(self.place(values), (f"{value:,.8g}" for value in values), strict=True))


def _points(line: Line) -> Floats:
    """(n, 2) finite points, few enough to draw."""
    points = np.stack([np.asarray(line.x, float), np.asarray(line.y, float)], axis=1)
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) <= MOST_POINTS:
        return points
    return np.array([run.mean(axis=0) for run in np.array_split(points, MOST_POINTS)])


def _span(values: Floats, headroom: float = 1) -> tuple[float, float]:
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    return low, high * headroom if high > low else low + 1


def line_chart(
    lines: Sequence[Line],
    *,
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    x_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
) -> Markup:
    """A `<figure>`, with a legend if it has several lines. Put charts in `<div class="charts">`.

    An axis without a range covers zero and all the points.
    """
    points = [_points(line) for line in lines]
    every = np.concatenate([np.zeros((0, 2)), *points])
    x_axis = _Axis(*(x_range or _span(every[:, 0])), LEFT, RIGHT)
    y_axis = _Axis(*(y_range or _span(every[:, 1], headroom=1.05)), BOTTOM, TOP)
    drawn = [
        {
            "label": line.label,
            "colour": css_colour(index if line.colour is None else line.colour),
            "dashed": line.dashed,
            "dots": len(xy) <= MOST_DOTS,
            "points": list(zip(x_axis.place(xy[:, 0]), y_axis.place(xy[:, 1]), strict=True)),
        }
        for index, (line, xy) in enumerate(zip(lines, points, strict=True))
    ]
    chart = templates().get_template("line_chart.html")
    return Markup(
        chart.render(
            lines=drawn,
            title=title,
            x=x_axis,
            y=y_axis,
            x_label=x_label,
            y_label=y_label,
            width=WIDTH,
            height=HEIGHT,
        )
    )
