"""Which detection claims which object: one matcher for every protocol and analysis.

Detections choose in order of score, and each takes the free object that it overlaps best. That is
a greedy pass over a list of pairs sorted by detection and preference, and only pairs that overlap
well are ever listed, so the work grows with the detections and not with detections x objects.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from skyspeck.core.arrays import Floats, Ints, Mask
from skyspeck.core.boxes import areas, sides
from skyspeck.evaluate.tables import Objects

LEAST_IOU = 0.5
_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Pairs:
    """Indices of detections and objects, with their overlap."""

    finds: Ints
    objects: Ints
    ious: Floats

    def __getitem__(self, which: Mask | Ints) -> Self:
        return type(self)(self.finds[which], self.objects[which], self.ious[which])

    @classmethod
    def joined(cls, *parts: "Pairs") -> Self:
        columns = zip(*((part.finds, part.objects, part.ious) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def in_choosing_order(self) -> Self:
        """By detection, then best overlap. Of two equal overlaps the later object comes first."""
        return self[np.lexsort((-self.objects, -self.ious, self.finds))]


def overlapping(finds: Objects, objects: Objects) -> Pairs:
    """Every pair in one image with an IoU of `LEAST_IOU` or more, whatever their classes."""
    parts = []
    for find, other in _neighbours(finds, objects):
        first, second = finds.boxes[find], objects.boxes[other]
        common = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
        shared = np.maximum(common[:, 0], 0) * np.maximum(common[:, 1], 0)
        ious = shared / np.maximum(areas(first) + areas(second) - shared, 1e-12)
        parts.append(Pairs(find, other, ious)[ious >= LEAST_IOU])
    return Pairs.joined(*parts).in_choosing_order()


def _neighbours(finds: Objects, objects: Objects) -> Iterator[tuple[Ints, Ints]]:
    """Pairs whose left edges are close enough for that IoU, a bounded number at a time."""
    # With the images laid side by side on one axis, a single search serves them all.
    edge = np.abs(objects.boxes[:, 0]).max(initial=0) + 1
    lefts = objects.images * 3 * edge + objects.boxes[:, 0]
    by_left = np.argsort(lefts)
    lefts = lefts[by_left]
    by_image = np.argsort(finds.images, kind="stable")
    boxes, offsets = finds.boxes[by_image], finds.images[by_image] * 3 * edge
    widths = np.maximum(sides(boxes)[:, 0], 0) + 0.01
    starts, stops = (
        np.searchsorted(lefts, offsets + np.clip(boxes[:, 0] + reach * widths, -edge, edge))
        for reach in (1 - 1 / LEAST_IOU, 1 - LEAST_IOU)
    )
    counts = np.maximum(stops - starts, 0)
    before = np.cumsum(counts) - counts
    cuts = np.searchsorted(before, np.arange(_PAIRS_AT_ONCE, counts.sum(), _PAIRS_AT_ONCE))
    for first, last in pairwise([0, *cuts, len(counts)]):
        rows = np.repeat(np.arange(first, last), counts[first:last])
        steps = np.arange(len(rows)) + before[rows[:1]] - before[rows]
        yield by_image[rows], by_left[starts[rows] + steps]


def greedy(pairs: Pairs) -> Pairs:
    """The pairs that a pass from first to last keeps, when nothing may be used twice.

    The pairs of one detection must be adjacent. A pair that is the first left for both its
    detection and its object is certain to be kept, so each round settles all such pairs at once.
    """
    finds, objects = pairs.finds, pairs.objects
    rows = np.arange(len(finds))
    kept = np.zeros(len(rows), bool)
    first_row = np.empty(objects.max(initial=0) + 1, int)
    taken = np.zeros(len(first_row), bool)
    served = np.zeros(finds.max(initial=0) + 1, bool)
    while len(rows):
        first_row[objects] = len(kept)
        np.minimum.at(first_row, objects, rows)
        certain = (first_row[objects] == rows) & (np.diff(finds, prepend=-1) != 0)
        kept[rows[certain]] = served[finds[certain]] = taken[objects[certain]] = True
        live = ~(served[finds] | taken[objects])
        rows, finds, objects = rows[live], finds[live], objects[live]
    return pairs[kept]
