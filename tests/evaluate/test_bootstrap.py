from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from skyspeck.evaluate import score
from skyspeck.evaluate.bootstrap import clip_numbers
from skyspeck.evaluate.evaluation import Entry, Evaluation

BOX = [10, 10, 30, 30]


def compared(scenes, samples, *results):
    evaluation = Evaluation(Path("data"), "val", samples, [])
    for found in results:
        scores = score(samples, found, scenes.names)
        evaluation.entries.append(Entry("", "", scores, evaluation.clips))
    return evaluation


def hits(scenes, pattern):
    return [scenes.found([BOX] if hit else []) for hit in pattern]


@pytest.mark.parametrize("protocol", ["coco", "visdrone", "uavdt"])
def test_a_weight_counts_as_that_many_copies_of_the_image(scenes, protocol):
    samples, found = scenes.random(3)
    rng = np.random.default_rng(0)
    found = [replace(each, scores=np.sort(rng.random(len(each)))) for each in found]
    times = np.array([0, 3, 1, 0, 2, 1, 0, 1])
    picks = np.repeat(np.arange(8), times)
    copies = score([samples[i] for i in picks], [found[i] for i in picks], scenes.names, protocol)
    weighted = score(samples, found, scenes.names, protocol).weighted(times[:, None])
    assert weighted[:, 0] == pytest.approx([copies.ap, copies.ap50, copies.ap75])


def test_the_interval_has_the_width_that_theory_gives(scenes):
    samples = [scenes.sample([BOX], path=f"{number}/a.jpg") for number in range(400)]
    interval = compared(scenes, samples, hits(scenes, [0, 1] * 200)).entries[0].intervals["AP"]
    assert interval.low < interval.value < interval.high
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * 50 / 400**0.5, rel=0.25)


def test_frames_of_one_clip_are_no_new_evidence(scenes):
    samples = [scenes.sample([BOX], path=f"clip{n // 40}_{n:04d}.jpg") for n in range(400)]
    found = hits(scenes, [n // 40 % 2 for n in range(400)])
    interval = compared(scenes, samples, found).entries[0].intervals["AP"]
    assert interval.high - interval.low > 45


def test_one_long_sequence_is_cut_into_runs_of_neighbours(scenes):
    samples = [scenes.sample([], path=f"img{number}.jpg") for number in reversed(range(90))]
    assert clip_numbers(samples).tolist() == [number // 3 for number in reversed(range(90))]


def test_pairing_shows_a_gain_that_separate_intervals_hide(scenes):
    samples = [scenes.sample([BOX], path=f"{number}/a.jpg") for number in range(100)]
    better, worse = (hits(scenes, np.arange(100) < count) for count in (58, 50))
    evaluation = compared(scenes, samples, better, worse)
    first, second = (entry.intervals["AP"] for entry in evaluation.entries)
    assert first.low < second.high
    assert evaluation.difference["AP"].value == pytest.approx(8, abs=0.2)
    assert evaluation.difference["AP"].low > 0


@pytest.mark.parametrize("other", [np.arange(100) < 50, np.arange(100) < 49, np.arange(100) > 50])
def test_noise_is_not_called_a_gain(scenes, other):
    samples = [scenes.sample([BOX], path=f"{number}/a.jpg") for number in range(100)]
    results = hits(scenes, np.arange(100) < 50), hits(scenes, other)
    assert not compared(scenes, samples, *results).difference["AP"].excludes_zero
