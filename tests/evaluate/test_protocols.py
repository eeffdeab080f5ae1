"""The VisDrone and UAVDT rules: cases worked by hand, and the official toolkit's own scores."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck import SkyspeckError, score_dataset
from skyspeck.core.boxes import from_xywh
from skyspeck.evaluate import score
from skyspeck.evaluate.protocols import protocol_for

BOX, OTHER, FAR = [10, 10, 30, 30], [50, 10, 70, 30], [200, 200, 220, 220]


def test_visdrone_equals_the_official_toolkit(shared):
    folder = shared / "data/visdrone-scoring"
    run = score_dataset(shared / "data/visdrone", results=folder / "results", protocol="visdrone")
    ours, official = run.scores.to_json(), json.loads((folder / "expected.json").read_text())
    for name in ("AP", "AP50", "AP75", "AR1", "AR10", "AR100", "AR500"):
        assert ours[name] == pytest.approx(official[name], abs=1e-4)


HALVES = st.tuples(*(st.integers(-10, top).map(lambda v: v / 2) for top in (840, 640, 500, 500)))


@given(st.lists(HALVES, min_size=1, max_size=6), st.lists(HALVES, max_size=30))
def test_visdrone_regions_act_as_the_toolkits_pixel_mask(scenes, regions, boxes):
    def whole(box):
        return [max(int(np.floor(value + 0.5)), 1) for value in box]

    mask, outside = np.zeros((300, 400)), []
    for x, y, width, height in map(whole, regions):
        mask[y - 1 : y + height, x - 1 : x + width] = 1
    for index, (x, y, width, height) in enumerate(map(whole, boxes)):
        if mask[y : y + height, x : x + width].sum() / (width * height) < 0.5:
            outside.append(index)
    sample = scenes.sample([], ignored=from_xywh(np.array(regions)))
    found = from_xywh(np.array(boxes).reshape(-1, 4))
    assert protocol_for("visdrone", [sample]).select(sample, found)[1].tolist() == outside


def test_visdrone_drops_objects_in_the_union_of_regions(scenes):
    sample = scenes.sample([BOX, OTHER], ignored=[[50, 10, 56, 30], [64, 10, 70, 30]])
    scores = score([sample], [scenes.found([BOX])], scenes.names, "visdrone")
    assert (scores.ap, scores.best.objects) == (100, 1)


def test_visdrone_caps_rows_as_they_come_over_all_classes(scenes):
    found = scenes.found([FAR] * 500 + [BOX], [0.1] * 500 + [0.9], [1] * 500 + [0])
    visdrone, coco = (
        score([scenes.sample([BOX])], [found], scenes.names, name) for name in ("visdrone", "coco")
    )
    assert (visdrone.ap, visdrone.tables.capped) == (0, 1)
    assert (coco.ap, coco.tables.capped) == (100, 0)


def test_visdrone_weighs_a_class_by_the_images_that_have_it(scenes):
    samples = [scenes.sample([BOX]), scenes.sample([BOX]), scenes.sample([BOX, OTHER], [0, 1])]
    scores = score(samples, [scenes.found([BOX])] * 3, scenes.names, "visdrone")
    assert scores.ap == pytest.approx(75)
    assert scores.extras["AR1"] == pytest.approx(75)


def test_uavdt_has_one_class_one_iou_and_the_whole_area(scenes):
    sample = scenes.sample([BOX, OTHER, FAR], [0, 2, 0])
    loose, tight = [50, 10, 70, 23], [200, 200, 220, 214]  # IoU 0.65 and 0.7
    scores = score(
        [sample], [scenes.found([BOX, loose, tight], None, [2, 0, 0])], scenes.names, "uavdt"
    )
    assert scores.ap == pytest.approx(100 * (1 + 2 / 3) / 3)
    assert scores.ap50 == pytest.approx(100)
    assert [part.name for part in scores.classes] == ["vehicle"]
    assert str(scores.protocol) == "uavdt protocol, no detection cap"


@pytest.mark.parametrize(
    ("regions", "ap"),
    [
        ([[199, 199, 221, 221]], 100),
        ([[200, 199, 221, 221]], 50),
        ([[190, 190, 211, 230], [209, 190, 230, 230]], 50),
        ([[0, 0, 400, 300]], 0),
    ],
)
def test_uavdt_drops_only_detections_strictly_inside_one_region(scenes, regions, ap):
    sample = scenes.sample([BOX], ignored=regions)
    assert score([sample], [scenes.found([FAR, BOX])], scenes.names, "uavdt").ap == ap


def test_uavdt_reports_its_sets_of_sequences(scenes):
    samples = [scenes.sample([BOX], path=f"{name}/img000001.jpg") for name in ("M0208", "M0701")]
    extras = score(samples, [scenes.found([BOX]), scenes.found([])], scenes.names, "uavdt").extras
    assert (extras["AP day"], extras["AP fog"]) == (100, 0)
    assert "AP night" not in extras


def test_an_unknown_protocol_is_named(scenes):
    with pytest.raises(SkyspeckError, match="voc: is not a protocol"):
        score([scenes.sample([BOX])], [scenes.found([])], scenes.names, "voc")
