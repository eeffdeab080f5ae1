"""Counts of distinct objects, and of their crossings of lines and zones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skyspeck.core.arrays import Floats
from skyspeck.core.boxes import centres, sizes
from skyspeck.core.detections import Detections
from skyspeck.video.zones import ANYWHERE, Shape

SEEN = "seen"
LEAST_MARGIN, MARGIN_PER_SIZE = 3.0, 0.2
"""A box's centre jitters by up to this many pixels, or this share of its size."""
PROOF = 2
"""A side is reached when the depths past the margin, frame after frame, add up to this many."""


class Crossing(NamedTuple):
    place: str
    direction: str
    frame: int
    time: float
    """When the object's centre was first seen on the new side."""


@dataclass(slots=True)
class _Passage:
    """One track beside one shape."""

    last: Floats
    leaning: bool
    """Whether the centre was last on the positive side, by however little."""
    side: bool | None = None
    proof: float = 0
    changed: tuple[int, float] | None = None
    """When `leaning` last changed, unless that was by going round a line's end."""
    was_inside: bool = False
    crossings: list[Crossing] = field(default_factory=list)

    def move(self, shape: Shape, place: Floats, depth: float, when: tuple[int, float]) -> None:
        """`depth` is in margins."""
        if (depth > 0) != self.leaning:
            self.leaning, self.proof = depth > 0, 0
            self.changed = when if shape.spans(self.last, place) else None
        self.last = place
        self.was_inside |= depth > 0
        self.proof = self.proof + abs(depth) - 1 if abs(depth) > 1 else 0
        if self.side != self.leaning and self.proof >= PROOF:
            if self.side is not None and self.changed:
                direction = shape.directions[self.leaning]
                self.crossings.append(Crossing(shape.name, direction, *self.changed))
            self.side = self.leaning


class Counts:
    """A track is counted when it ends, under the class that it then has."""

    def __init__(self, shapes: Sequence[Shape] = ()) -> None:
        self._shapes = [shape for shape in shapes if shape.kind != "mask"]
        self._passages: dict[int, list[_Passage]] = {}
        self._totals: Counter[tuple[str, str, str]] = Counter()
        self.objects: Counter[str] = Counter()

    def see(self, found: Detections) -> None:
        if not self._shapes or found.tracks is None:
            return
        places = centres(found.boxes).astype(float)
        margins = np.maximum(sizes(found.boxes) * MARGIN_PER_SIZE, LEAST_MARGIN)
        table = np.column_stack([shape.depths(places) / margins for shape in self._shapes])
        when = found.frame or 0, found.time or 0.0
        for track, place, depths in zip(found.tracks.tolist(), places, table.tolist(), strict=True):
            if track not in self._passages:
                # One frame must do for a track's first side, since it may cross in its second.
                self._passages[track] = [
                    _Passage(place, depth > 0, depth > 0 if abs(depth) > 1.5 else None)
                    for depth in depths
                ]
            for shape, passage, depth in zip(
                self._shapes, self._passages[track], depths, strict=True
            ):
                passage.move(shape, place, depth, when)

    def end(self, track: int, label: str) -> list[Crossing]:
        self.objects[label] += 1
        crossings: list[Crossing] = []
        for shape, passage in zip(self._shapes, self._passages.pop(track, ()), strict=False):
            if shape.kind == "zone" and passage.was_inside:
                self._totals[shape.name, SEEN, label] += 1
            crossings += passage.crossings
        self._totals.update((each.place, each.direction, label) for each in crossings)
        return sorted(crossings, key=lambda each: each.frame)

    def rows(self) -> list[tuple[str, str, str, int]]:
        """Place, direction, class and count, zeros included, for each class that was seen."""
        rows = [(ANYWHERE, SEEN, *each) for each in self.objects.most_common()]
        labels = [row[2] for row in rows]
        for shape in self._shapes:
            ways = (SEEN, "in", "out") if shape.kind == "zone" else shape.directions
            keys = [(shape.name, way, label) for way in ways for label in labels]
            rows += [(*key, self._totals[key]) for key in keys]
        return rows
