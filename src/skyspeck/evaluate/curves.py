"""From matches to precision-recall curves and the areas under them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skyspeck.core.arrays import Floats, Ints, Mask
from skyspeck.core.boxes import areas
from skyspeck.evaluate.matching import LEAST_IOU, Pairs, greedy
from skyspeck.evaluate.protocols import Protocol
from skyspeck.evaluate.tables import Tables


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A detection that is neither a hit nor excused is a false alarm."""

    hits: Mask
    """(IoU thresholds, detections)"""
    excused: Mask
    """Of the same shape: in a crowd region, or of another size than the one being scored."""
    counted: Mask
    """The objects that there are to find."""


def judge(
    tables: Tables,
    pairs: Pairs,
    ious: Sequence[float],
    sizes: tuple[float, float] = (-np.inf, np.inf),
) -> Verdicts:
    """Match at each IoU. `sizes` keeps the objects with an area in [low, high), by COCO's rule."""
    objects, finds = tables.objects, tables.finds
    counted, sized = (
        ~((area < sizes[0]) | (area >= sizes[1]))
        for area in map(areas, (objects.boxes, finds.boxes))
    )
    # A crowd takes any number of detections, so each detection is given its own copy.
    covered = np.flatnonzero(finds.cover >= LEAST_IOU)
    crowds = Pairs(covered, len(counted) + np.arange(len(covered)), finds.cover[covered])
    real = np.concatenate([counted, np.zeros(len(covered), bool)])
    second_best = Pairs.joined(pairs[~counted[pairs.objects]], crowds).in_choosing_order()
    choices = Pairs.joined(pairs[counted[pairs.objects]], second_best)
    choices = choices[np.argsort(choices.finds, kind="stable")]

    hits = np.zeros((len(ious), len(sized)), bool)
    excused = np.tile(~sized, (len(ious), 1))
    for row, iou in enumerate(ious):
        matched = greedy(choices[choices.ious >= iou])
        hits[row, matched.finds] = real[matched.objects]
        excused[row, matched.finds] = ~real[matched.objects]
    return Verdicts(hits, excused, counted)


@dataclass(frozen=True, eq=False)
class ClassCurves:
    """One class's curves, at each IoU.

    `weights` is always (images, samplings): how often each image counts. A column of ones gives
    the plain score, and other columns give the bootstrap's.
    """

    object_images: Ints
    find_images: Ints
    hits: list[Ints]
    """At each IoU, the places of the hits among the class's detections."""
    excused: list[Ints]

    def points(self, weights: Ints) -> list[tuple[Floats, Floats]]:
        """At each IoU, (hits, samplings) recall, and the best precision at that recall or more."""
        total = np.maximum(weights[self.object_images].sum(0), 1)
        each = weights[self.find_images]
        claimed = np.cumsum(each, 0, dtype=each.dtype)
        curves = []
        for hits, excused in zip(self.hits, self.excused, strict=True):
            right, judged = np.cumsum(each[hits], 0, dtype=each.dtype), claimed[hits]
            if len(excused):
                spared = np.cumsum(np.pad(each[excused], ((1, 0), (0, 0))), 0, dtype=each.dtype)
                judged = judged - spared[np.searchsorted(excused, hits)]
            precision = right / np.maximum(judged, 1)
            curves.append((right / total, np.maximum.accumulate(precision[::-1])[::-1]))
        return curves

    def areas(self, weights: Ints, protocol: Protocol) -> Floats:
        """(IoU thresholds, samplings) AP, in percent."""
        found = []
        for recall, precision in self.points(weights):
            if points := protocol.recall_points:
                recall = np.searchsorted(np.linspace(0, 1, points), recall.T, "right").T / points
            found.append((np.diff(recall, axis=0, prepend=0) * precision).sum(0))
        return 100 * np.array(found)

    def recalls(self) -> Floats:
        """The recall reached at each IoU, in percent."""
        return 100 * np.array([len(hits) for hits in self.hits]) / max(len(self.object_images), 1)

    def share(self, weights: Ints, protocol: Protocol) -> Ints:
        """(samplings,) the class's weight in the mean over classes."""
        images = weights[np.unique(self.object_images)].sum(0)
        return images if protocol.weighs_classes_by_images else np.minimum(images, 1)


def curves_by_class(tables: Tables, verdicts: Verdicts) -> list[ClassCurves]:
    objects, finds = tables.objects, tables.finds

    def rows_by_class(classes: Ints, wanted: Mask) -> list[Ints]:
        rows = np.flatnonzero(wanted)
        rows = rows[np.argsort(classes[rows].astype(np.min_scalar_type(count)), kind="stable")]
        return np.split(rows, np.searchsorted(classes[rows], np.arange(1, count)))

    count = len(tables.names)
    return [
        ClassCurves(
            objects.images[object_rows],
            finds.images[find_rows],
            [np.flatnonzero(hits[find_rows]) for hits in verdicts.hits],
            [np.flatnonzero(excused[find_rows]) for excused in verdicts.excused],
        )
        for object_rows, find_rows in zip(
            rows_by_class(objects.classes, verdicts.counted),
            rows_by_class(finds.classes, ~np.all(verdicts.excused, axis=0)),
            strict=True,
        )
    ]


def mean_over_classes(values: Sequence[Floats], shares: Sequence[Ints]) -> Floats:
    """Each class gives (IoU thresholds, samplings) values and (samplings,) shares."""
    weighted = np.array(values) * np.array(shares)[:, None]
    return weighted.sum(0) / np.maximum(np.sum(shares, 0), 1)
