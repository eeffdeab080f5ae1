import re

import numpy as np
import pytest

from skyspeck.report.charts import BOTTOM, LEFT, MOST_POINTS, RIGHT, TOP, Line, line_chart


def points(chart):
    pairs = re.search(r'points="(.*?)"', chart)[1].split()
    return [tuple(map(float, pair.split(","))) for pair in pairs]


def test_points_land_on_their_axes_and_gaps_are_left_out():
    chart = line_chart([Line("<b>", [0, 0.5, 1], [0, None, 100])], y_range=(0, 100))
    assert points(chart) == [(LEFT, BOTTOM), (RIGHT, TOP)]
    assert re.findall(r'"end">(.*?)<', chart) == ["0", "20", "40", "60", "80", "100"]
    assert "<b>" not in chart


def test_a_long_line_is_thinned():
    steps = np.arange(100_000)
    assert len(points(line_chart([Line("loss", steps, steps)]))) == MOST_POINTS


@pytest.mark.parametrize("values", [[], [0], [-3], [1e-9, 1e-9], [1e30, np.inf]])
def test_any_values_stay_inside_the_chart(values):
    drawn = points(line_chart([Line("loss", range(len(values)), values)]))
    assert len(drawn) == np.isfinite(values).sum()
    assert all(LEFT <= x <= RIGHT and TOP <= y <= BOTTOM for x, y in drawn)
