"""The rules in which the benchmarks differ. Matching and averaging are common to all."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from skyspeck.core.arrays import Boxes, Floats, Ints, Mask
from skyspeck.core.boxes import areas, from_xywh, to_xywh
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample

ProtocolName: TypeAlias = Literal["coco", "visdrone", "uavdt"]

EVAL_CONF = 0.001
"""The confidence that a model is run at for scoring: AP needs the whole curve."""

VEHICLE = "vehicle"
"""UAVDT's only scored class."""

Selection: TypeAlias = tuple[Mask | slice, Ints]
"""Which of an image's objects, and which of its detections, are scored."""


@dataclass(frozen=True)
class Protocol:
    name: ProtocolName
    cap: int | None
    cap_unit: str
    select: Callable[[Sample, Detections, int | None], Selection]
    ious: tuple[float, ...]
    """AP is the mean over these."""
    main_iou: float = 0.5
    """For precision, recall, the threshold and the analysis of mistakes."""
    recall_points: int | None = None
    """Where the curve is sampled. None takes its whole area, as Pascal VOC does."""
    regions_are_crowds: bool = False
    weighs_classes_by_images: bool = False
    only_class: str | None = None
    recall_caps: tuple[int, ...] = ()

    def __str__(self) -> str:
        cap = f"at most {self.cap} detections {self.cap_unit}" if self.cap else "no detection cap"
        return f"{self.name} protocol, {cap}"


def detection_cap(samples: Sequence[Sample]) -> int:
    """500, or half as many again as the most crowded image has objects."""
    most = max((len(sample.boxes) for sample in samples), default=0)
    return max(500, 100 * math.ceil(1.5 * most / 100))


def protocol_for(name: str, samples: Sequence[Sample]) -> Protocol:
    # The two lists of IoUs differ in their last bits, which matters to boxes in whole pixels.
    if name == "coco":
        return Protocol(
            "coco",
            detection_cap(samples),
            "an image and class",
            _select_coco,
            tuple(np.linspace(0.5, 0.95, 10).tolist()),
            recall_points=101,
            regions_are_crowds=True,
        )
    if name == "visdrone":
        return Protocol(
            "visdrone",
            500,
            "an image",
            _select_visdrone,
            tuple(min(0.5 + 0.05 * step, 0.95) for step in range(10)),
            weighs_classes_by_images=True,
            recall_caps=(1, 10, 100, 500),
        )
    if name == "uavdt":
        return Protocol("uavdt", None, "", _select_uavdt, (0.7,), 0.7, only_class=VEHICLE)
    raise SkyspeckError(f"{name}: is not a protocol; choose coco, visdrone or uavdt")


def _select_coco(sample: Sample, found: Detections, cap: int | None) -> Selection:
    """The best of each class."""
    if cap is None or len(found) <= cap:
        return slice(None), np.arange(len(found))
    order = np.lexsort((-found.scores, found.classes))
    classes = found.classes[order]
    places = np.arange(len(order)) - np.searchsorted(classes, classes)
    return slice(None), np.sort(order[places < cap])


def _select_visdrone(sample: Sample, found: Detections, cap: int | None) -> Selection:
    """What lies under half in the ignored regions; then the first rows, as they come."""
    if not len(sample.ignored):
        return slice(None), np.arange(len(found))[:cap]
    outside = _ignored_share(np.concatenate([sample.boxes, found.boxes]), sample) < 0.5
    return outside[: len(sample.boxes)], np.flatnonzero(outside[len(sample.boxes) :])[:cap]


def _ignored_share(boxes: Boxes, sample: Sample) -> Floats:
    """The share of each box in the union of the regions, on the toolkit's whole pixels.

    The regions' edges cut the image into a few cells, which stand in for its pixel mask.
    """
    size = np.array([sample.width, sample.height])
    regions = np.minimum(from_xywh(_whole_pixels(sample.ignored)) - (1, 1, 0, 0), np.tile(size, 2))
    rounded = _whole_pixels(boxes)
    rounded[:, :2] = np.minimum(rounded[:, :2], size)
    boxes = from_xywh(rounded)
    xs, ys = np.unique(regions[:, 0::2]), np.unique(regions[:, 1::2])

    def widths(of: Boxes) -> Floats:
        return np.diff(np.clip(xs, of[:, 0:1], of[:, 2:3]))

    def heights(of: Boxes) -> Floats:
        return np.diff(np.clip(ys, of[:, 1:2], of[:, 3:4]))

    cells = heights(regions).T @ widths(regions) > 0
    return (heights(boxes) @ cells * widths(boxes)).sum(1) / areas(boxes)


def _whole_pixels(boxes: Boxes) -> Floats:
    """Left, top, width and height, each at least 1. Halves round up, as in MATLAB."""
    # Rounding first undoes the error of storing a width as the difference of two corners.
    return np.maximum(np.floor(to_xywh(boxes.astype(float)).round(9) + 0.5), 1)


def _select_uavdt(sample: Sample, found: Detections, cap: int | None) -> Selection:
    """All but the detections strictly inside one ignored region."""
    boxes, regions = found.boxes[:, None], sample.ignored[None]
    inside = (boxes[..., :2] > regions[..., :2]) & (boxes[..., 2:] < regions[..., 2:])
    return slice(None), np.flatnonzero(~inside.all(2).any(1))
