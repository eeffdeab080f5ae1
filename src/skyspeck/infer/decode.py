"""From a network's raw outputs to boxes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.arrays import Boxes, Floats, Ints, Mask
from skyspeck.core.boxes import no_boxes, to_xywh

SAME_OBJECT_IOU = 0.7
"""For boxes of different classes. A rider and a bicycle overlap less."""
JUST_BELOW = 0.99
RUNNER_UP_GAP = 2
"""In logits: a runner-up has at least a seventh of the odds of its anchor's best class."""


class Finds(NamedTuple):
    """Bare detections, on their way through the pipeline."""

    boxes: Boxes
    scores: Floats
    classes: Ints

    @classmethod
    def none(cls) -> "Finds":
        return cls(no_boxes(), np.zeros(0, np.float32), np.zeros(0, np.intp))

    @classmethod
    def together(cls, parts: Sequence["Finds"]) -> "Finds":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: Mask | Ints | slice) -> "Finds":
        return Finds(self.boxes[which], self.scores[which], self.classes[which])

    def best(self, count: int | None = None) -> "Finds":
        """Sorted by falling score, and cut to `count`."""
        return self.take(np.argsort(-self.scores, kind="stable")[:count])


@lru_cache(maxsize=16)
def anchor_table(height: int, width: int, strides: Sequence[int]) -> Floats:
    """(anchors, 3) centre x, centre y and stride, by level, then row, then column."""
    levels = []
    for stride in strides:
        y, x = (np.mgrid[: height // stride, : width // stride].reshape(2, -1) + 0.5) * stride
        levels.append(np.stack([x, y, np.full_like(x, stride)], 1))
    return np.concatenate(levels).astype(np.float32)


def logit(score: float) -> float:
    return -math.inf if score <= 0 else math.inf if score >= 1 else math.log(score / (1 - score))


def decode(
    logits: Floats, distances: Floats, anchors: Floats, conf: float, runners_up: bool = False
) -> Finds:
    """A box for each anchor that scores at least `conf`, in its best class and any runners-up.

    `distances` reach from an anchor's centre to the left, top, right and bottom, in strides. A head
    with anchor boxes gives several rows in turn for each row of `anchors`.
    """
    floor = logit(conf)
    passed = np.flatnonzero(logits >= floor) // logits.shape[1]
    passed = passed[np.diff(passed, prepend=-1) > 0]
    rows = logits[passed]
    if runners_up:
        close = rows >= rows.max(1, keepdims=True) - RUNNER_UP_GAP
        which, classes = np.nonzero(close & (rows >= floor))
        passed = passed[which]
    else:
        classes = rows.argmax(1)
    cells = anchors[passed // (len(logits) // len(anchors))]
    centres, reach = cells[:, :2], distances[passed] * cells[:, 2:]
    boxes = np.concatenate([centres - reach[:, :2], centres + reach[:, 2:]], 1)
    return Finds(boxes, np.exp(-np.logaddexp(0, -logits[passed, classes])), classes)


def suppress(finds: Finds, iou: float) -> Finds:
    """Greedy non-maximum suppression within each class."""
    kept: list[Ints] = [np.zeros(0, np.intp)]
    for label in np.unique(finds.classes):
        kept.append(_survivors(finds, np.flatnonzero(finds.classes == label), iou))
    return finds.take(np.concatenate(kept))


def demote_second_guesses(finds: Finds, threshold: float) -> Finds:
    """Of one object's boxes in several classes, leave only the best at or above `threshold`.

    The others stay just below it: they are often right, and dropping them costs a tenth of the AP.
    """
    below = JUST_BELOW * threshold
    confident = np.flatnonzero(finds.scores > below)
    best = _survivors(finds, confident, SAME_OBJECT_IOU)
    scores = np.minimum(finds.scores, below)
    scores[best] = finds.scores[best]
    return finds._replace(scores=scores)


def _survivors(finds: Finds, members: Ints, iou: float) -> Ints:
    if len(members) < 2:
        return members
    boxes = to_xywh(finds.boxes[members]).astype(np.float64)
    chosen = cv2.dnn.NMSBoxes(boxes, finds.scores[members], 0, iou)  # type: ignore[arg-type]
    return members[np.asarray(chosen, np.intp)]
