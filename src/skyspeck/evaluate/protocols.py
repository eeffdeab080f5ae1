"""The rules in which the benchmarks differ. Matching and averaging are common to all."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from skyspeck.core.arrays import Boxes, Floats, Ints, Mask
from skyspeck.core.boxes import areas, from_xywh, to_xywh
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample

ProtocolName: TypeAlias = Literal["coco", "visdrone", "uavdt"]

EVAL_CONF = 0.001
"""The confidence that a model is run at for scoring: AP needs the whole curve."""

VEHICLE = "vehicle"
"""UAVDT's only scored class."""

_UAVDT_SUBSETS = {
    "day": "M0208 M0209 M0403 M0601 M0602 M0606 M0801 M0802 M1301 M1302 M1303 M1401",
    "night": "M0203 M0205 M1001 M1007 M1101",
    "fog": "M0701 M1004 M1009",
    "low altitude": "M0203 M0205 M0209 M0801 M0802 M1101 M1303 M1401",
    "medium altitude": "M0208 M0403 M0602 M0606 M1001 M1004 M1007 M1009 M1301 M1302",
    "high altitude": "M0601 M0701",
    "front view": "M0208 M0209 M0403 M0601 M0602 M0606 M1001 M1004 M1007 M1101 M1301 M1401",
    "side view": "M0205 M0209 M0403 M0601 M0606 M0802 M1101 M1302 M1303",
    "bird view": "M0203 M0701 M0801 M1009",
    "long-term": "M0209 M1001",
}

Selection: TypeAlias = tuple[Mask | slice, Ints]
"""Which of an image's objects, and which of its detections, are scored."""


@dataclass(frozen=True, eq=False)
class Protocol:
    name: ProtocolName
    select: Callable[[Sample, Boxes], Selection]
    ious: tuple[float, ...]
    """AP is the mean over these."""
    cap: int | None = None
    caps_each_class: bool = False
    """Keep the best of each class, and not an image's first rows as they come."""
    main_iou: float = 0.5
    """For precision, recall, the threshold and the analysis of mistakes."""
    recall_points: int | None = None
    """Where the curve is sampled. None takes its whole area, as Pascal VOC does."""
    regions_are_crowds: bool = False
    weighs_classes_by_images: bool = False
    only_class: str | None = None
    recall_caps: tuple[int, ...] = ()
    subsets: Mapping[str, Mask] = field(default_factory=dict, repr=False)
    """Sets of images whose AP is reported too."""

    def __str__(self) -> str:
        unit = "an image and class" if self.caps_each_class else "an image"
        cap = f"at most {self.cap} detections {unit}" if self.cap else "no detection cap"
        return f"{self.name} protocol, {cap}"

    def within_cap(self, classes: Ints, scores: Floats) -> Ints | slice:
        if self.cap is None or len(scores) <= self.cap or not self.caps_each_class:
            return slice(self.cap)
        order = np.argsort(-scores, kind="stable")
        return np.sort(order[places_in_groups(classes[order]) < self.cap])


def places_in_groups(groups: Ints) -> Ints:
    """For each item, how many earlier ones are in its group."""
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places


def detection_cap(samples: Sequence[Sample]) -> int:
    """500, or half as many again as the most crowded image has objects."""
    most = max((len(sample.boxes) for sample in samples), default=0)
    return max(500, 100 * math.ceil(1.5 * most / 100))


def protocol_for(name: str, samples: Sequence[Sample]) -> Protocol:
    # The two lists of IoUs differ in their last bits, which matters to boxes in whole pixels.
    if name == "coco":
        return Protocol(
            "coco",
            _select_all,
            tuple(np.linspace(0.5, 0.95, 10).tolist()),
            cap=detection_cap(samples),
            caps_each_class=True,
            recall_points=101,
            regions_are_crowds=True,
        )
    if name == "visdrone":
        return Protocol(
            "visdrone",
            _select_visdrone,
            tuple(min(0.5 + 0.05 * step, 0.95) for step in range(10)),
            cap=500,
            weighs_classes_by_images=True,
            recall_caps=(1, 10, 100, 500),
        )
    if name == "uavdt":
        sequences = np.array([sample.path.parent.name for sample in samples])
        subsets = {name: np.isin(sequences, its.split()) for name, its in _UAVDT_SUBSETS.items()}
        return Protocol(
            "uavdt",
            _select_uavdt,
            (0.7,),
            main_iou=0.7,
            only_class=VEHICLE,
            subsets={name: images for name, images in subsets.items() if images.any()},
        )
    raise SkyspeckError(f"{name}: is not a protocol; choose coco, visdrone or uavdt")


def _select_all(sample: Sample, found: Boxes) -> Selection:
    return slice(None), np.arange(len(found))


def _select_visdrone(sample: Sample, found: Boxes) -> Selection:
    """The objects and detections that lie less than half in the ignored regions."""
    if not len(sample.ignored):
        return _select_all(sample, found)
    outside = _ignored_share(np.concatenate([sample.boxes, found]), sample) < 0.5
    return outside[: len(sample.boxes)], np.flatnonzero(outside[len(sample.boxes) :])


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


def _select_uavdt(sample: Sample, found: Boxes) -> Selection:
    """All but the detections strictly inside one ignored region."""
    boxes, regions = found[:, None], sample.ignored[None]
    inside = (boxes[..., :2] > regions[..., :2]) & (boxes[..., 2:] < regions[..., 2:])
    return slice(None), np.flatnonzero(~np.any(np.all(inside, 2), 1))
