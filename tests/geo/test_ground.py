"""Hand-worked cases. With a 90 degree view, the focal length is half the picture's width."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck import Detections, SkyspeckError
from skyspeck.geo import Overrides, Pose, ground_positions, locate
from skyspeck.geo.ground import ground_offsets

DOWN = Pose(47, 8, height=100, yaw=0, pitch=-90, fov=90)
ROOT_2 = math.sqrt(2)


def offset(pose, x, y):
    return ground_offsets(pose, np.array([[x, y]]), 1000, 800)[0]


@pytest.mark.parametrize(
    ("changes", "pixel", "north_east"),
    [
        ({}, (500, 400), (0, 0)),
        ({}, (1000, 400), (0, 100)),
        ({}, (500, 0), (80, 0)),
        ({"yaw": 90}, (500, 0), (0, 80)),
        ({"yaw": 90}, (1000, 400), (-100, 0)),
        ({"yaw": -135}, (500, 150), (-50 / ROOT_2, -50 / ROOT_2)),
        ({"pitch": -45}, (500, 400), (100, 0)),
        ({"pitch": -45}, (1000, 400), (100, 100 * ROOT_2)),
        # tan(45 + atan(1/2)) = 3, and tan(45 - atan(1/2)) = 1/3.
        ({"pitch": -45}, (500, 150), (300, 0)),
        ({"pitch": -45}, (500, 650), (100 / 3, 0)),
        ({"pitch": -30, "yaw": 90}, (500, 400), (0, 100 * math.sqrt(3))),
        ({"pitch": 0}, (500, 650), (200, 0)),
        # Rolled clockwise by a quarter turn, the picture's right points at the ground.
        ({"pitch": 0, "roll": 90}, (1000, 400), (100, 0)),
        ({"yaw": 180, "roll": 180}, (750, 0), (80, 50)),
    ],
)
def test_a_ray_meets_the_ground_where_it_should(changes, pixel, north_east):
    assert offset(replace(DOWN, **changes), *pixel) == pytest.approx(north_east, abs=1e-6)


@pytest.mark.parametrize(("pitch", "y"), [(0, 400), (0, 100), (0, 410), (-10, 300), (40, 400)])
def test_no_position_at_above_or_just_below_the_horizon(pitch, y):
    assert np.isnan(offset(replace(DOWN, pitch=pitch), 500, y)).all()


def test_metres_become_degrees_on_the_ellipsoid():
    # At the equator a degree is 110,574 m northwards and 111,319 m eastwards.
    [place] = ground_positions(replace(DOWN, lat=0), np.array([[1000, 0]]), 1000, 800)
    assert place == pytest.approx([80 / 110_574, 8 + 100 / 111_319], abs=1e-8)


@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(-180, 180), st.floats(10, 90))
def test_positions_agree_with_a_geodesic(lat, lon, yaw, dip):
    earth = pytest.importorskip("pyproj").Geod(ellps="WGS84")
    pose = replace(DOWN, lat=lat, lon=lon, yaw=yaw, pitch=-dip)
    [(got_lat, got_lon)] = ground_positions(pose, np.array([[500, 400]]), 1000, 800)
    true_lon, true_lat, _ = earth.fwd(lon, lat, yaw, 100 / math.tan(math.radians(dip)))
    assert earth.inv(true_lon, true_lat, got_lon, got_lat)[2] < 0.2 and abs(got_lon) <= 180


def test_an_equivalent_focal_length_is_for_the_whole_sensor():
    pose = replace(DOWN, fov=None, focal=24)
    assert pose.focal_pixels(6000, 4000) == pytest.approx(4000)
    wide, whole, upright = (4000, 2250), (4000, 3000), (2250, 4000)
    for size in wide, whole, upright:
        assert pose.focal_pixels(*size) == pytest.approx(24 * 5000 / 43.267, rel=1e-4)


def two_boxes():
    boxes = np.float32([[490, 640, 510, 660], [490, 0, 510, 20]])
    return Detections(boxes, np.float32([0.9, 0.8]), np.array([0, 0]), ("car",), 1000, 800, "a.jpg")


def test_a_line_gets_the_camera_and_the_positions_that_can_be_known():
    found = locate(two_boxes(), replace(DOWN, pitch=0))
    line = found.to_json()
    assert line["camera"] == {"lat": 47, "lon": 8, "height": 100, "yaw": 0, "pitch": 0, "fov": 90}
    below, above = line["detections"]
    assert (below["lat"], below["lon"]) == pytest.approx((47 + 200 / 111_171, 8), abs=1e-7)
    assert "lat" not in above and "lon" not in above
    assert found[1:].to_json()["detections"] == [above]


@pytest.mark.parametrize(
    "gap", [{"height": None, "altitude": 300}, {"height": -2}, {"fov": None}, {"yaw": None}]
)
def test_nothing_is_guessed(gap):
    line = locate(two_boxes(), replace(DOWN, **gap)).to_json()
    assert line["camera"]["lat"] == 47 and "lat" not in line["detections"][0]


def test_a_given_yaw_is_not_turned_round_by_a_recorded_half_roll():
    pose = Overrides(yaw=0).applied_to(replace(DOWN, yaw=170, roll=180))
    assert offset(pose, 500, 0) == pytest.approx((80, 0), abs=1e-6)


@pytest.mark.parametrize("wrong", [{"height": -5}, {"fov": 180}, {"pitch": math.nan}])
def test_impossible_overrides_are_refused(wrong):
    with pytest.raises(SkyspeckError, match=f"{next(iter(wrong))} .*must be"):
        Overrides(**wrong)
