from dataclasses import replace

import cv2
import numpy as np
import pytest

from skyspeck import Detections, SkyspeckError
from skyspeck.core.boxes import areas, from_xywh, intersections
from skyspeck.core.card import View
from skyspeck.media.video import Frame
from skyspeck.video import follow
from skyspeck.video.gate import SWEEP_FRAMES, Gate, sweep

WIDTH, HEIGHT = 640, 360
NOISE = np.random.default_rng(1).integers(0, 9, (7, HEIGHT, WIDTH, 3), np.uint8)
GROUND = cv2.resize(
    np.random.default_rng(0).integers(60, 170, (60, 160, 1), np.uint8).repeat(3, 2), (1280, 480)
)


class DarkSpots:
    """Stands in for a detector. It sees nothing before frame `blind_until`."""

    conf, view = 0.4, View(size=WIDTH)

    def __init__(self, blind_until=0):
        self.blind_until, self.searched, self.overviews = blind_until, [], []

    def __call__(self, frame):
        found = self.detect_regions(frame.pixels, np.array([[0, 0, WIDTH, HEIGHT]]))
        return replace(found, frame=frame.index, time=frame.time)

    def stream(self, frames):
        return map(self, frames)

    def detect_regions(self, pixels, regions, overview=True):
        self.overviews.append(overview)
        self.searched.append(areas(regions).sum() / (WIDTH * HEIGHT))
        stats = cv2.connectedComponentsWithStats((pixels[..., 0] < 20).astype(np.uint8))[2]
        boxes = from_xywh(stats[1:, :4]).astype(np.float32)
        awake = len(self.searched) > self.blind_until
        boxes = boxes[intersections(boxes, regions).any(1) & awake]
        scores, classes = np.full(len(boxes), 0.8), np.zeros(len(boxes), int)
        return Detections(boxes, scores, classes, ("drone",), WIDTH, HEIGHT)


def frame(n, places=(), pan=0, exposure=1.0, size=6):
    pixels = cv2.convertScaleAbs(GROUND[:HEIGHT, pan : pan + WIDTH], alpha=exposure) + NOISE[n % 7]
    for x, y in places:
        pixels[y : y + size, x - pan : x - pan + size] = 0
    return Frame(pixels, "clip", n, n / 30)


def ids(steps):
    return [step.found.tracks.tolist() for step in steps]


def test_a_fixed_camera_is_searched_in_parts_and_misses_no_frame_of_a_flyer():
    detector = DarkSpots()
    frames = (frame(n, [(10 * n, 100)] * (n >= 10), size=3) for n in range(40))
    steps = list(follow(detector, frames))
    assert [step.found.frame for step in steps] == list(range(40))
    assert ids(steps) == [[]] * 10 + [[1]] * 30
    assert all(step.gated and not step.camera_moved for step in steps[1:])
    assert np.mean(detector.searched[1:]) < 0.15


def test_the_sweep_finds_what_never_moves():
    steps = list(follow(DarkSpots(blind_until=3), (frame(n, [(500, 300)]) for n in range(40))))
    (track,) = steps[-1].ended
    assert track.first_frame <= 3 + SWEEP_FRAMES
    assert track.sightings == 40 - track.first_frame


def test_the_overview_runs_once_a_sweep_while_everything_is_small():
    detector = DarkSpots()
    list(follow(detector, (frame(n, [(5 * n, 100)]) for n in range(2 * SWEEP_FRAMES + 5))))
    assert np.flatnonzero(detector.overviews).tolist() == [0, SWEEP_FRAMES, 2 * SWEEP_FRAMES]


def test_the_overview_runs_from_when_a_large_object_comes_and_while_it_stays():
    detector = DarkSpots()
    steps = list(follow(detector, (frame(n, [(200, 100)] * (n >= 5), size=110) for n in range(28))))
    assert detector.overviews[1:] == [False] * 4 + [True] * 23
    assert ids(steps) == [[]] * 5 + [[1]] * 23 and steps[-1].gated


@pytest.mark.parametrize(
    ("width", "height", "scale"), [(1920, 1080, 1), (321, 77, 2), (4000, 3000, 0.3)]
)
def test_the_sweep_covers_the_frame(width, height, scale):
    squares = sweep(width, height, scale)
    assert np.trace(intersections(squares, squares)) == pytest.approx(width * height)
    assert intersections(squares, squares).sum() == pytest.approx(width * height)
    assert [*squares.min(0)[:2], *squares.max(0)[2:]] == [0, 0, width, height]


def test_exposure_and_waving_trees_soon_draw_no_search():
    gate, spots = Gate(), []
    for n in range(60):
        shown = frame(n, exposure=1.3 if n >= 50 else 1)
        shown.pixels[200:, :160] = GROUND[200:HEIGHT, round(3 + 3 * np.sin(n)) :][:, :160]
        look = gate.look(shown, 1)
        assert look.camera is None
        if n >= 30:
            spots.append(len(look.regions))
    assert np.mean(spots) < 2 and max(spots) < 6


def test_a_pan_is_noticed_measured_and_tracked_through():
    pans = [0] * 10 + [23 * n for n in range(1, 11)] + [230] * 20
    steps = list(follow(DarkSpots(), (frame(n, [(400, 99)], pan) for n, pan in enumerate(pans))))
    assert ids(steps) == [[1]] * 40
    for step in steps[10:20]:
        assert not step.gated
        np.testing.assert_allclose(step.camera @ [320, 180, 1], [297, 180], atol=0.5)
    assert all(step.gated for step in [*steps[1:10], *steps[32:]])


def test_frames_may_change_size():
    gate, large = Gate(), frame(0)
    sizes = [(640, 360), (640, 360), (1280, 720), (333, 201), (20, 10), (640, 360)]
    looks = [
        gate.look(Frame(cv2.resize(large.pixels, size), "", n, n / 30), 1)
        for n, size in enumerate(sizes)
    ]
    assert [look.regions is None for look in looks] == [True, False, True, True, True, True]


@pytest.mark.parametrize("gate", [True, False])
@pytest.mark.parametrize("fault", [KeyboardInterrupt, SkyspeckError])
def test_a_fault_loses_no_frame_and_ends_the_tracks(fault, gate):
    def frames():
        yield from (frame(n, [(50, 50)]) for n in range(12))
        raise fault

    steps = []
    with pytest.raises(fault):
        steps.extend(follow(DarkSpots(), frames(), gate=gate))
    assert ids(steps) == [[1]] * 12
    assert [track.last_frame for track in steps[-1].ended] == [11]


def test_a_live_result_never_waits_for_the_next_frame():
    read = []
    frames = (read.append(n) or frame(n, [(50, 50)]) for n in range(5))
    steps = [(len(read), step) for step in follow(DarkSpots(), frames, live=True)]
    assert [count for count, _ in steps] == [1, 2, 3, 4, 5, 5]
    assert [step.closing for _, step in steps] == [False] * 5 + [True]
    assert len(steps[-1][1].ended) == 1


def test_a_crowd_is_searched_whole():
    crowd = [(x, y) for x in range(20, 600, 60) for y in (50, 150, 250)]
    steps = list(follow(DarkSpots(), (frame(n, crowd) for n in range(5))))
    assert [(len(step.found), step.gated) for step in steps] == [(30, False)] * 5
