import numpy as np
import pytest

from skyspeck import Detections
from skyspeck.video import Tracker

NAMES = ("drone", "bird")


def seen(frame, places, size=6, score=0.8, label=0, rate=30):
    places = np.reshape(places, (-1, 2)).astype(np.float32)
    reach = np.reshape(size, (-1, 1)) / 2
    scores, classes = (np.broadcast_to(value, len(places)).copy() for value in (score, label))
    boxes = np.hstack([places - reach, places + reach])
    return Detections(boxes, scores, classes, NAMES, 1920, 1080, None, frame, frame / rate)


def run(frames, hindsight=8):
    tracker = Tracker(0.4, hindsight)
    steps = [tracker.update(frame) for frame in frames]
    return steps, [*(track for step in steps for track in step.ended), *tracker.close()]


def ids(steps):
    return [step.found.tracks.tolist() for step in steps]


@pytest.mark.parametrize(("size", "speed"), [(6, 10), (12, 15), (3, 30), (40, 0)])
def test_a_speck_that_outruns_its_size_keeps_one_identity(size, speed):
    frames = [seen(n, [100 + speed * n, 300], size) for n in range(40)]
    steps, (track,) = run(frames)
    assert ids(steps) == [[1]] * 40
    assert (track.first_frame, track.last_frame, track.sightings) == (0, 39, 40)
    for step, frame in zip(steps, frames, strict=True):
        assert np.abs(step.found.boxes - frame.boxes).max() < 1


def test_a_bounce_and_a_tight_circle_are_followed():
    bounce = [seen(n, [500 - 10 * abs(n - 20), 300]) for n in range(40)]
    circle = [seen(n, 500 + 60 * np.array([np.cos(n / 5), np.sin(n / 5)])) for n in range(60)]
    for frames in (bounce, circle):
        assert ids(run(frames)[0]) == [[1]] * len(frames)


def test_identity_outlasts_misses_and_skipped_frames():
    numbers = [*range(10), 13, 14, 20, 21, *range(22, 70)]
    frames = [seen(n, [] if 30 <= n < 55 else [100 + 10 * n, 300]) for n in numbers]
    (track,) = run(frames)[1]
    assert track.last_frame == 69


def test_objects_that_cross_keep_their_identities():
    steps, _ = run(seen(n, [[100 + 10 * n, 300], [505 - 10 * n, 302]]) for n in range(40))
    assert ids(steps) == [[1, 2]] * 40


@pytest.mark.parametrize("told", [True, False])
def test_still_objects_keep_their_identities_under_a_jerky_pan(told):
    rng = np.random.default_rng(0)
    places, tracker, steps = rng.uniform(400, 700, (30, 2)), Tracker(0.4, 8), []
    for n in range(40):
        shift = rng.uniform(-40, 40, 2) * (n % 4 == 1) + [12, 0]
        places = places + shift
        camera = np.c_[np.eye(2), shift] if told else None
        steps.append(tracker.update(seen(n, places, 8), camera))
    assert ids(steps) == [list(range(1, 31))] * 40


def test_nine_hundred_objects_are_all_followed():
    rng = np.random.default_rng(0)
    places = np.mgrid[100:1600:50, 50:950:30].reshape(2, -1).T
    velocity = rng.uniform(-1, 1, (900, 2))
    steps, _ = run(seen(n, places + n * velocity, 8) for n in range(8))
    assert ids(steps) == [list(range(1, 901))] * 8


@pytest.mark.parametrize("rate", [30, 1])
def test_a_blob_for_two_frames_is_no_track(rate):
    frames = (seen(n, [300, 300] if n in (5, 6) else [], score=0.99, rate=rate) for n in range(20))
    steps, tracks = run(frames)
    assert not tracks and not any(ids(steps))


def test_weak_detections_continue_a_track_but_start_none():
    places = [[300, 300], [900, 600]]
    steps, _ = run(seen(n, places, score=[0.8 if n < 5 else 0.15, 0.15]) for n in range(60))
    assert ids(steps) == [[1]] * 60


def test_clutter_that_now_and_then_passes_the_threshold_is_no_track():
    assert not run(seen(n, [300, 300], score=0.25 if n % 5 else 0.5) for n in range(200))[1]


def test_a_few_frames_do_not_turn_a_bird_into_a_drone():
    frames = (seen(n, [100 + n, 300], label=int(n not in (0, 20, 21, 22))) for n in range(40))
    steps, (track,) = run(frames)
    assert track.label == "bird"
    assert {label for step in steps for label in step.found.labels} == {"bird"}


def test_a_lasting_change_of_class_is_reported_once():
    steps, (track,) = run(seen(n, [300, 300], label=int(n < 10)) for n in range(40))
    assert [changed.label for step in steps for changed in step.relabelled] == ["drone"]
    assert track.label == "drone"


@pytest.mark.parametrize("sizes", [[20, 21], [30, 12]])
def test_two_boxes_on_one_object_make_one_track(sizes):
    frames = (seen(n, [[300, 300]] * 2, sizes, [0.9, 0.45], [1, 0]) for n in range(20))
    assert [track.label for track in run(frames)[1]] == ["bird"]


def test_a_long_gap_ends_tracks_but_a_time_lapse_does_not():
    assert len(run(seen(n, [300, 300]) for n in [*range(10), *range(900, 910)])[1]) == 2
    assert len(run(seen(n, [300 + 5 * n, 300], rate=0.05) for n in range(10))[1]) == 1


def test_without_hindsight_a_track_shows_from_its_confirmation():
    steps, _ = run((seen(n, [300, 300]) for n in range(4)), hindsight=0)
    assert ids(steps) == [[], [], [1], [1]]
    assert [len(step.confirmed) for step in steps] == [0, 0, 1, 0]


def test_nothing_is_kept_of_tracks_that_ended():
    tracker, ended = Tracker(0.4), 0
    for n in range(400):
        places = [100 + 300 * (n // 20 % 6), 300] if n % 20 < 5 else []
        ended += len(tracker.update(seen(n, places, rate=4)).ended)
    assert ended == 20
    assert not len(tracker.expected_boxes(100))


def test_a_burst_of_good_scores_confirms_a_faint_traveller_but_not_scenery():
    def frame(n):
        places = [[300, 300], [600 + 2 * n, 500]]
        return seen(n, places, 20, [0.5 if 40 <= n < 52 else 0.25, 0.45 if n == 3 else 0.25])

    (track,) = run(map(frame, range(80)))[1]
    assert track.box[0] > 600
    assert track.sightings == 80


@pytest.mark.parametrize(("size", "tracks"), [(200, 1), (20, 2)])
def test_a_box_within_a_large_object_is_a_part_of_it(size, tracks):
    places = [[500, 500], [500, 500 + size / 4]]
    assert len(run(seen(n, places, [size, size / 2]) for n in range(9))[1]) == tracks
