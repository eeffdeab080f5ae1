import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck import Detections, SkyspeckError
from skyspeck.video.counts import Counts
from skyspeck.video.zones import read_shapes

GATE = "100,50,100,150"


def crossings(path, size=10, **shapes):
    counts = Counts(read_shapes(**shapes))
    for frame, place in enumerate(np.array(path, float)):
        box = np.hstack([place - size / 2, place + size / 2])[None]
        origin = {"frame": frame, "time": frame / 10, "tracks": np.array([1])}
        counts.see(Detections(box, np.ones(1), np.zeros(1, int), ("car",), 200, 200, **origin))
    return [(each.direction, each.frame) for each in counts.end(1, "car")]


def along(xs, y=100):
    return [(x, y) for x in xs]


@pytest.mark.parametrize("line", [GATE, "100,150,100,50"])
def test_each_crossing_has_its_direction_and_frame(line):
    there_and_back = along([*range(81, 130, 2), *range(131, 70, -2)])
    assert crossings(there_and_back, lines=[line]) == [("right", 10), ("left", 41)]
    assert crossings([(60, 80), (60, 120)], lines=["0,90,200,110"]) == [("down", 1)]


@pytest.mark.parametrize(("size", "jitter"), [(6, 1.5), (30, 3), (120, 10)])
def test_jitter_on_a_line_counts_once_or_not_at_all(size, jitter):
    parked = list(np.random.default_rng(0).normal(100, jitter, 600))
    passing = along([*range(0, 100, 5), *parked, *range(100, 200, 5)])
    assert crossings(along([100, *parked]), size, lines=[GATE]) == []
    assert [way for way, _ in crossings(passing, size, lines=[GATE])] == ["right"]


def test_going_round_a_lines_end_is_no_crossing():
    round_the_end = [(60, 100), (60, 20), (140, 20), (140, 100)]
    assert crossings(round_the_end, lines=[GATE]) == []
    assert crossings([*round_the_end, (60, 100)], lines=[GATE]) == [("left", 4)]


def test_what_starts_in_a_zone_only_leaves_it():
    zone = ["50,50,150,150"]
    assert crossings(along(range(5, 200, 10)), zones=zone) == [("in", 5), ("out", 15)]
    assert crossings(along(range(105, 200, 10)), zones=zone) == [("out", 5)]


@given(st.integers(0, 2**32 - 1), st.integers(3, 8))
def test_depths_in_any_polygon_agree_with_opencv(seed, corners):
    points, places = np.split(np.random.default_rng(seed).uniform(0, 99, (30, 2)), [corners])
    [zone] = read_shapes(zones=[points])
    expected = [cv2.pointPolygonTest(np.float32(points), tuple(each), True) for each in places]
    assert zone.depths(places) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "drawn",
    [
        "1,2,30,40",
        " 1, 2  30, 40 ",
        "(1,2),(30,40)",
        "1,2;30.0,40",
        [1, 2, 30, 40],
        [(1, 2), (30, 40)],
    ],
)
def test_a_rectangle_as_people_type_it(drawn):
    [zone] = read_shapes(zones=[drawn])
    assert zone.name == "zone 1" and zone.points.tolist() == [[1, 2], [30, 2], [30, 40], [1, 40]]


@pytest.mark.parametrize(
    ("zones", "cause"),
    [
        (["0.1,0.2,0.5,0.9"], "pixels"),
        (["5,5,5,90"], "no area"),
        (["1,2,nan,4"], "x1,y1"),
        (["a="], "x1,y1"),
        (["a=1,2,30,40", "a=1,2,50,60"], "taken"),
        (["anywhere=1,2,30,40"], "taken"),
    ],
)
def test_a_faulty_zone_is_refused(zones, cause):
    with pytest.raises(SkyspeckError, match=cause):
        read_shapes(zones=zones)


@given(st.text("0123456789,.-=e( nai", max_size=24))
def test_any_text_is_a_shape_or_a_refusal(text):
    try:
        [line] = read_shapes(lines=[text])
    except SkyspeckError:
        return
    assert np.isfinite(line.depths(np.zeros((1, 2)))).all()
