"""The COCO protocol, against pycocotools."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from skyspeck.core.boxes import to_xywh
from skyspeck.evaluate import detection_cap, score
from skyspeck.evaluate.scores import SIZE_BANDS

BANDS = [(0, 1e10), (0, 32**2), (32**2, 96**2), (96**2, 1e10)]
BANDS += [(low**2, high**2 - 1e-6) for low, high in SIZE_BANDS.values()]


def reference(samples, found, classes):
    """pycocotools' precision: (IoUs, recalls, classes, bands), NaN where there are no objects."""
    objects, results = [], []
    for image, (sample, seen) in enumerate(zip(samples, found, strict=True)):
        rows = [(*row, 0) for row in zip(sample.boxes, sample.classes.tolist(), strict=True)]
        rows += [(box, index, 1) for box in sample.ignored for index in range(classes)]
        for box, index, crowd in rows:
            bbox = to_xywh(box).tolist()
            objects.append(
                {"id": len(objects) + 1, "image_id": image, "category_id": index, "bbox": bbox}
                | {"area": bbox[2] * bbox[3], "iscrowd": crowd}
            )
        results += [
            {"image_id": image, "category_id": int(index), "bbox": box.tolist(), "score": value}
            for box, value, index in zip(
                to_xywh(seen.boxes), seen.scores, seen.classes, strict=True
            )
        ]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": image} for image in range(len(samples))],
        "categories": [{"id": index} for index in range(classes)],
        "annotations": objects,
    }
    truth.createIndex()
    run = COCOeval(truth, truth.loadRes(results), "bbox")
    run.params.maxDets, run.params.areaRng = [detection_cap(samples)], BANDS
    run.evaluate()
    run.accumulate()
    precision = run.eval["precision"][..., 0]
    return np.where(precision < 0, np.nan, 100 * precision)


def mean(values):
    return None if np.isnan(values).all() else pytest.approx(np.nanmean(values), abs=1e-9)


@pytest.mark.parametrize(
    ("seed", "shape"),
    [*((seed, {}) for seed in range(6)), (7, {"images": 2, "guesses": 1500})],
)
def test_every_figure_equals_pycocotools(scenes, seed, shape):
    samples, found = scenes.random(seed, **shape)
    ours = score(samples, iter(found), scenes.names)
    theirs = reference(samples, found, len(scenes.names))
    whole = theirs[..., 0]
    assert ours.ap > 1
    assert (ours.ap, ours.ap50, ours.ap75) == (mean(whole), mean(whole[0]), mean(whole[5]))
    for index, part in enumerate(ours.classes):
        assert (part.ap, part.ap50) == (mean(whole[..., index]), mean(whole[0, :, index]))
    assert list(ours.extras.values()) == [mean(theirs[..., band]) for band in (1, 2, 3)]
    for band, part in enumerate(ours.sizes, 4):
        assert (part.ap, part.ap50) == (mean(theirs[..., band]), mean(theirs[0, ..., band]))
    assert 100 * ours.curve(0, np.linspace(0, 1, 101)) == pytest.approx(whole[0, :, 0])
