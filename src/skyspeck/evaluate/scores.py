"""The scores of one set of detections: overall, by class and by object size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skyspeck.core.arrays import Floats, Ints, Mask
from skyspeck.core.detections import Detections
from skyspeck.core.sample import Sample
from skyspeck.evaluate.curves import (
    ClassCurves,
    Verdicts,
    curves_by_class,
    judge,
    mean_over_classes,
)
from skyspeck.evaluate.matching import overlapping
from skyspeck.evaluate.protocols import Protocol, ProtocolName, protocol_for
from skyspeck.evaluate.tables import Tables, tabulate

SIZE_BANDS = {
    "under 8 px": (0, 8),
    "8 to 16 px": (8, 16),
    "16 to 32 px": (16, 32),
    "32 to 96 px": (32, 96),
    "96 px and up": (96, np.inf),
}
_COCO_BANDS = {"APsmall": (0, 32), "APmedium": (32, 96), "APlarge": (96, np.inf)}
_THRESHOLD_WITHOUT_HITS = 0.25


@dataclass(frozen=True)
class Point:
    """What a user sees at one confidence threshold, over all classes together."""

    threshold: float
    hits: int
    false_alarms: int
    objects: int
    images: int

    @property
    def precision(self) -> float:
        return 100 * self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return 100 * self.hits / max(self.objects, 1)

    @property
    def f1(self) -> float:
        return 200 * self.hits / max(self.hits + self.false_alarms + self.objects, 1)

    @property
    def false_alarms_per_image(self) -> float:
        return self.false_alarms / self.images

    def to_json(self) -> dict[str, float]:
        return {
            "threshold": self.threshold,
            "P": self.precision,
            "R": self.recall,
            "F1": self.f1,
            "false_alarms_per_image": self.false_alarms_per_image,
        }


@dataclass(frozen=True)
class Part:
    """The scores of one class or size band, in percent. They are None when it has no objects."""

    name: str
    objects: int
    ap: float | None = None
    ap50: float | None = None
    precision: float | None = None
    """At the best-F1 threshold of the whole, as is `recall`."""
    recall: float | None = None
    max_recall: float | None = None
    """With every detection, however weak."""

    def to_json(self) -> dict[str, float | None]:
        return {
            "objects": self.objects,
            "AP": self.ap,
            "AP50": self.ap50,
            "P": self.precision,
            "R": self.recall,
            "max_R": self.max_recall,
        }


class Scores:
    """All in percent. The breakdowns are worked out when they are first asked for."""

    def __init__(self, tables: Tables, protocol: Protocol) -> None:
        self.tables, self.protocol = tables, protocol
        self.pairs = overlapping(tables.finds, tables.objects)
        """Whatever their classes."""
        classes = tables.finds.classes[self.pairs.finds], tables.objects.classes[self.pairs.objects]
        self._own_pairs = self.pairs[classes[0] == classes[1]]
        self._ious = list(dict.fromkeys([*protocol.ious, 0.5, 0.75]))
        self._main = self._ious.index(protocol.main_iou)
        self._once = np.ones((tables.images, 1), np.int32)
        self._verdicts = judge(tables, self._own_pairs, self._ious)
        self._curves = curves_by_class(tables, self._verdicts)
        self.ap, self.ap50, self.ap75 = self.weighted(self._once)[:, 0].tolist()
        self.best = self.at(self._best_threshold())
        """At the threshold with the best F1."""
        self.threshold = self.best.threshold
        self.precision, self.recall = self.best.precision, self.best.recall

    def __repr__(self) -> str:
        return f"Scores(AP {self.ap:.2f}, AP50 {self.ap50:.2f}; {self.protocol})"

    @property
    def false_alarms(self) -> Mask:
        """Which detections are wrong at the protocol's main IoU, whatever their score."""
        return ~(self._verdicts.hits[self._main] | self._verdicts.excused[self._main])

    def weighted(self, weights: Ints, curves: Sequence[ClassCurves] | None = None) -> Floats:
        """(3, samplings) AP, AP50 and AP75, with images counted (images, samplings) times."""
        curves = curves or self._curves
        by_iou = mean_over_classes(
            [curve.areas(weights, self.protocol) for curve in curves],
            [curve.share(weights, self.protocol) for curve in curves],
        )
        ap = by_iou[: len(self.protocol.ious)].mean(0)
        return np.array([ap, by_iou[self._ious.index(0.5)], by_iou[self._ious.index(0.75)]])

    def at(self, threshold: float) -> Point:
        """Counts for the detections that score `threshold` or more."""
        return self._point(threshold, self._verdicts)

    def _point(self, threshold: float, verdicts: Verdicts, of_class: int | None = None) -> Point:
        finds, counted = self.tables.finds, verdicts.counted
        judged = (finds.scores >= threshold) & ~verdicts.excused[self._main]
        if of_class is not None:
            judged &= finds.classes == of_class
            counted = counted & (self.tables.objects.classes == of_class)
        hits = int((judged & verdicts.hits[self._main]).sum())
        wrong = int(judged.sum()) - hits
        return Point(threshold, hits, wrong, int(counted.sum()), self.tables.images)

    def _best_threshold(self) -> float:
        """Halfway from the last score worth keeping to the next, so rounding changes nothing."""
        judged = ~self._verdicts.excused[self._main]
        hits, scores = self._verdicts.hits[self._main][judged], self.tables.finds.scores[judged]
        if not hits.any():
            return _THRESHOLD_WITHOUT_HITS
        f1 = np.cumsum(hits) / (np.arange(1, len(hits) + 1) + len(self._verdicts.counted))
        f1[:-1][scores[:-1] == scores[1:]] = 0  # no threshold parts equal scores
        last = int(f1.argmax())
        return float(scores[last : last + 2].mean())

    def _part(self, name: str, verdicts: Verdicts, of_class: int | None = None) -> Part:
        point = self._point(self.threshold, verdicts, of_class)
        if not point.objects:
            return Part(name, 0)
        if of_class is None:
            curves = curves_by_class(self.tables, verdicts)
        else:
            curves = [self._curves[of_class]]
        ap, ap50, _ = self.weighted(self._once, curves)[:, 0].tolist()
        reached = 100 * sum(len(curve.hits[self._main]) for curve in curves) / point.objects
        return Part(name, point.objects, ap, ap50, point.precision, point.recall, reached)

    def _band(self, name: str, low: float, high: float) -> Part:
        return self._part(name, judge(self.tables, self._own_pairs, self._ious, (low, high)))

    @cached_property
    def classes(self) -> list[Part]:
        names = self.tables.names
        return [self._part(name, self._verdicts, index) for index, name in enumerate(names)]

    @cached_property
    def sizes(self) -> list[Part]:
        """By the square root of an object's area, in pixels of the source."""
        return [self._band(name, low**2, high**2) for name, (low, high) in SIZE_BANDS.items()]

    @cached_property
    def extras(self) -> dict[str, float | None]:
        """The other figures that the protocol's own tool prints."""
        if self.protocol.name == "coco":  # its bands include both of their ends
            return {
                name: self._band(name, low**2, np.nextafter(high**2, np.inf)).ap
                for name, (low, high) in _COCO_BANDS.items()
            }
        recalls: dict[str, float | None] = {
            f"AR{cap}": self._average_recall(cap) for cap in self.protocol.recall_caps
        }
        return recalls | {
            f"AP {name}": float(self.weighted(self._once * images[:, None])[0, 0])
            for name, images in self.protocol.subsets.items()
        }

    def _average_recall(self, cap: int) -> float:
        pairs = self._own_pairs[self.tables.finds.places[self._own_pairs.finds] < cap]
        curves = curves_by_class(self.tables, judge(self.tables, pairs, self.protocol.ious))
        shares = [curve.share(self._once, self.protocol) for curve in curves]
        return float(mean_over_classes([each.recalls()[:, None] for each in curves], shares).mean())

    def curve(self, of_class: int, recalls: Floats) -> Floats:
        """A class's precision at these recalls, at the main IoU. Both run from 0 to 1."""
        recall, precision = self._curves[of_class].points(self._once)[self._main]
        return np.append(precision, 0)[np.searchsorted(recall[:, 0], recalls)]

    def to_json(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol.name,
            "max_detections": self.protocol.cap,
            "images": self.tables.images,
            "objects": self.best.objects,
            "detections": len(self.tables.finds.scores),
            "AP": self.ap,
            "AP50": self.ap50,
            "AP75": self.ap75,
            **self.extras,
            **self.best.to_json(),
            "classes": {part.name: part.to_json() for part in self.classes},
            "sizes": {part.name: part.to_json() for part in self.sizes},
        }


def score(
    samples: Sequence[Sample],
    found: Iterable[Detections],
    names: Sequence[str],
    protocol: ProtocolName = "coco",
) -> Scores:
    """Score `found`, which is parallel to `samples`. Its classes are matched to `names` by name."""
    rules = protocol_for(protocol, samples)
    return Scores(tabulate(samples, found, names, rules), rules)
