import json

import numpy as np
import pytest

from skyspeck import SkyspeckError
from skyspeck.evaluate import detection_cap, score
from skyspeck.evaluate.mistakes import Mistakes


def square(place, side=10):
    x, y = place % 30 * 12, place // 30 * 12
    return [x, y, x + side, y + side]


@pytest.mark.parametrize(("count", "cap"), [(3, 500), (400, 600), (900, 1400)])
def test_a_crowd_found_perfectly_scores_100(scenes, count, cap):
    boxes = [square(place) for place in range(count)]
    samples = [scenes.sample(boxes)]
    scores = score(samples, [scenes.found(boxes)], scenes.names)
    assert (scores.ap, scores.precision, scores.recall) == pytest.approx((100, 100, 100))
    assert detection_cap(samples) == scores.to_json()["max_detections"] == cap


@pytest.mark.parametrize("protocol", ["coco", "visdrone", "uavdt"])
def test_a_confident_detection_in_an_ignored_region_changes_nothing(scenes, protocol):
    sample = scenes.sample([square(0)], ignored=[[100, 100, 200, 200]])
    found = scenes.found([[120, 120, 130, 130], [140, 120, 150, 130], square(0)], None, [0, 2, 0])
    scores = score([sample], [found], scenes.names, protocol)
    assert (scores.ap, scores.best.false_alarms) == (pytest.approx(100), 0)


@pytest.mark.parametrize("seed", range(4))
def test_no_threshold_has_a_better_f1(scenes, seed):
    samples, found = scenes.random(seed)
    scores = score(samples, found, scenes.names)
    assert scores.best.f1 == max(scores.at(level / 40).f1 for level in range(41))
    kept = score(samples, [each[each.scores >= scores.threshold] for each in found], scenes.names)
    assert (kept.at(0).precision, kept.at(0).recall) == (scores.precision, scores.recall)


def test_the_threshold_lies_between_hits_and_false_alarms(scenes):
    samples = [scenes.sample([square(0), square(1)]), scenes.sample([])]
    found = [scenes.found([square(0), square(1)], [0.9, 0.8]), scenes.found([square(5)], [0.2])]
    scores = score(samples, found, scenes.names)
    assert scores.threshold == 0.5
    assert scores.at(0.1).false_alarms_per_image == 0.5


def test_an_object_is_in_one_size_band(scenes):
    boxes = [square(0, 7), square(1, 8), square(2, 8)]
    sizes = score([scenes.sample(boxes)], [scenes.found(boxes[:2])], scenes.names).sizes
    assert [part.objects for part in sizes] == [1, 2, 0, 0, 0]
    assert [part.recall for part in sizes] == [100, 50, None, None, None]


def test_classes_are_matched_by_name(scenes):
    sample = scenes.sample([square(0), square(1)], [0, 1])
    found = scenes.found(
        [square(2), square(1), square(0)], None, [0, 1, 2], ["dog", "Fire_Truck", "CAR"]
    )
    scores = score([sample], [found], ["car", "fire truck"])
    assert (scores.ap, scores.tables.unscored) == (pytest.approx(100), ("dog",))
    with pytest.raises(SkyspeckError, match=r"\(dog, Fire_Truck, CAR\).*\(drone, bird\)"):
        score([sample], [found], ["drone", "bird"])


@pytest.mark.parametrize("protocol", ["coco", "visdrone", "uavdt"])
@pytest.mark.parametrize(("truth", "found"), [([], []), ([square(0)], []), ([], [square(0)])])
def test_nothing_to_find_or_nothing_found(scenes, protocol, truth, found):
    scores = score([scenes.sample(truth)], [scenes.found(found)], scenes.names, protocol)
    document = json.loads(json.dumps(scores.to_json(), allow_nan=False))
    assert (document["AP"], document["false_alarms_per_image"]) == (0, len(found))
    assert Mistakes(scores).confusion().sum() == len(truth) + len(found)


def test_the_boxes_of_a_diverged_model_are_false_alarms(scenes):
    found = scenes.found([[np.nan] * 4, [5, 5, 0, 0], square(0)])
    assert score([scenes.sample([square(0)])], [found], scenes.names).ap == pytest.approx(100 / 3)


def test_mistakes_are_counted_and_explained(scenes):
    truth = [square(0), square(1), square(2), square(3, 11), square(4, 9)]
    boxes = [
        square(9),
        square(0),
        square(0),
        square(2),
        square(1),
        square(8),
        square(7),
        square(4, 9),
    ]
    found = scenes.found(
        boxes, [0.95, 0.9, 0.85, 0.8, 0.7, 0.3, 0.2, 0.1], [2, 0, 0, 1, 0, 0, 0, 0]
    )
    extra = [scenes.found([square(0)] * 3, [0.25] * 3)]
    mistakes = Mistakes(
        score([scenes.sample(truth), scenes.sample([])], [found, *extra], scenes.names)
    )
    assert mistakes.confusion().tolist() == [[2, 1, 0, 2], [0] * 4, [0] * 4, [1, 0, 1, 0]]
    assert [(each.size, each.cause, each.score) for each in mistakes.worst_misses(9)] == [
        (11, "no box fits", None),
        (10, "taken for person", 0.8),
        (9, "under the threshold", 0.1),
    ]
    assert [(each.label, each.cause) for each in mistakes.worst_false_alarms(9)] == [
        ("bus", "no label fits"),
        ("car", "found twice"),
        ("person", "labelled car"),
    ]


def test_the_worst_mistakes_come_from_many_images(scenes):
    samples = [scenes.sample([square(at, side) for at in range(5)]) for side in (10, 5)]
    mistakes = Mistakes(score(samples, [scenes.found([])] * 2, scenes.names))
    assert [each.image for each in mistakes.worst_misses(4)] == [0, 0, 1, 1]


def test_the_worst_mistakes_come_from_many_clips(scenes):
    samples = [scenes.sample([square(0, side)]) for side in (10, 9, 8, 7)]
    scores = score(samples, [scenes.found([])] * 4, scenes.names)
    mistakes = Mistakes(scores, np.array([0, 0, 0, 1]))
    assert [each.image for each in mistakes.worst_misses(3)] == [0, 1, 3]


def test_the_confusion_matrix_adds_up_to_the_scores(scenes):
    scores = score(*scenes.random(1), scenes.names)
    counts = Mistakes(scores).confusion()
    assert np.trace(counts) == scores.best.hits
    assert counts[:-1].sum() == scores.best.objects
    assert counts[:, :-1].sum() == scores.best.hits + scores.best.false_alarms
