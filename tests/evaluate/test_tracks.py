from dataclasses import astuple

import numpy as np
import pytest

from skyspeck import SkyspeckError
from skyspeck.evaluate.tracks import TrackedBoxes, score_tracks


def video(*tracks):
    return [
        TrackedBoxes(np.tile([0, 0, 9, 9], (len(ids), 1)), np.array(ids, int)) for ids in tracks
    ]


def test_hand_worked_cases():
    truth = video([7], [7], [7], [7])
    assert astuple(score_tracks([(truth, video([1], [1], [1], [1]))])) == (100, 100, 100, 100)
    assert astuple(score_tracks([(truth, video([], [], [], []))])) == (0, 0, 0, 0)
    split = score_tracks([(truth, video([1], [1], [2], [2]))])
    assert astuple(split) == pytest.approx((100 * 0.5**0.5, 100, 50, 50))
    half = score_tracks([(truth, video([1], [1], [], []))])
    assert astuple(half) == pytest.approx((50, 50, 50, 200 / 3))


def test_videos_of_different_lengths_are_refused():
    with pytest.raises(SkyspeckError, match="1 frames do not fit 2"):
        score_tracks([(video([1], [1]), video([1]))])


def crowd(seed):
    rng = np.random.default_rng(seed)
    truth, found, places = [], [], rng.uniform(0, 60, (8, 2))
    for frame in range(30):
        places = places + rng.normal(0, 2, places.shape)
        boxes = np.hstack([places, places + 20])
        there, seen = np.flatnonzero(rng.random(8) < 0.9), np.flatnonzero(rng.random(8) < 0.8)
        truth.append(TrackedBoxes(boxes[there], there))
        shaken = boxes[seen] + rng.normal(0, 2, (len(seen), 4))
        found.append(TrackedBoxes(shaken, (seen + frame // 12) % 8))
    return truth, found


def test_scores_equal_those_that_trackeval_gave():
    assert astuple(score_tracks([crowd(0), crowd(1)])) == pytest.approx(
        (29.09617, 54.34625, 15.77857, 40.0), abs=1e-4
    )
