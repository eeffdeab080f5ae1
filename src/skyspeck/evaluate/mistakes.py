"""What goes wrong at the best-F1 threshold: classes confused, objects missed, false alarms."""

from dataclasses import dataclass

import numpy as np

from skyspeck.core.arrays import Floats, Ints
from skyspeck.core.boxes import sizes
from skyspeck.evaluate.matching import Pairs, greedy
from skyspeck.evaluate.protocols import places_in_groups
from skyspeck.evaluate.scores import Scores

MOST_PER_CLIP = 2
"""Among the worst, so that one crowd, or one object in many frames, does not take every place."""


@dataclass(frozen=True)
class Mistake:
    image: int
    """An index into the samples."""
    box: tuple[float, ...]
    label: str
    size: float
    score: float | None
    """A false alarm's score, or that of the best detection of a missed object."""
    cause: str


class Mistakes:
    """Detections first claim objects of their own class, as in scoring, and then any others."""

    def __init__(self, scores: Scores, clips: Ints | None = None) -> None:
        """`clips` has each image's clip. By default each image stands alone."""
        self._clips = np.arange(scores.tables.images) if clips is None else clips
        self._tables = tables = scores.tables
        self._pairs = pairs = scores.pairs[scores.pairs.ious >= scores.protocol.main_iou]
        objects, finds = tables.objects, tables.finds
        shown = finds.scores >= scores.threshold
        self._own = finds.classes[pairs.finds] == objects.classes[pairs.objects]
        self._hits = greedy(pairs[self._own & shown[pairs.finds]])
        self._missed = np.ones(len(objects.classes), bool)
        self._missed[self._hits.objects] = False
        self._wrong = shown & scores.false_alarms
        self._mixed = greedy(pairs[self._wrong[pairs.finds] & self._missed[pairs.objects]])

    def confusion(self) -> Ints:
        """Counts by labelled class (rows) and detected class (columns), with "nothing" last."""
        labelled, detected = self._tables.objects.classes, self._tables.finds.classes
        nothing = len(self._tables.names)
        matched = Pairs.joined(self._hits, self._mixed)
        taken_for = np.full(len(labelled), nothing)
        taken_for[matched.objects] = detected[matched.finds]
        spare = self._wrong.copy()
        spare[self._mixed.finds] = False
        counts = np.zeros((nothing + 1, nothing + 1), int)
        np.add.at(counts, (labelled, taken_for), 1)
        np.add.at(counts[nothing], detected[spare], 1)
        return counts

    def worst_misses(self, count: int) -> list[Mistake]:
        """The largest objects missed: they have the least excuse."""
        objects, finds, names = self._tables.objects, self._tables.finds, self._tables.names
        missed = np.flatnonzero(self._missed)
        missed = missed[np.argsort(-sizes(objects.boxes[missed]), kind="stable")]
        mistakes = []
        for row in _spread(missed, self._clips[objects.images], count):
            mixed = self._mixed.finds[self._mixed.objects == row]
            near = self._pairs.finds[(self._pairs.objects == row) & self._own]
            weak = np.setdiff1d(near, self._hits.finds)
            if len(mixed):
                score, cause = finds.scores[mixed[0]], f"taken for {names[finds.classes[mixed[0]]]}"
            elif len(weak):
                score, cause = finds.scores[weak[0]], "under the threshold"
            else:
                score, cause = None, "no box fits"
            label = names[objects.classes[row]]
            mistakes.append(_mistake(objects.images[row], objects.boxes[row], label, score, cause))
        return mistakes

    def worst_false_alarms(self, count: int) -> list[Mistake]:
        """The most confident. Many turn out to be objects that nobody labelled."""
        objects, finds, names = self._tables.objects, self._tables.finds, self._tables.names
        mistakes = []
        for row in _spread(np.flatnonzero(self._wrong), self._clips[finds.images], count):
            near = self._pairs.finds == row
            if self._own[near].any():
                cause = "found twice"
            elif near.any():
                cause = f"labelled {names[objects.classes[self._pairs.objects[near][0]]]}"
            else:
                cause = "no label fits"
            label, score = names[finds.classes[row]], finds.scores[row]
            mistakes.append(_mistake(finds.images[row], finds.boxes[row], label, score, cause))
        return mistakes


def _spread(rows: Ints, clips: Ints, count: int) -> Ints:
    """The first `count` rows, passing over a clip's later ones while other clips have some."""
    turns = places_in_groups(clips[rows]) // MOST_PER_CLIP
    return rows[np.sort(np.argsort(turns, kind="stable")[:count])]


def _mistake(image: int, box: Floats, label: str, score: float | None, cause: str) -> Mistake:
    score = None if score is None else float(score)
    return Mistake(int(image), tuple(box.tolist()), label, float(sizes(box)), score, cause)
