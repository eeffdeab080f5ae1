"""Fits YOLOv5's anchor boxes to the sizes of a data set's objects."""

import cv2
import numpy as np

from skyspeck.core.arrays import Floats

MAX_RATIO = 4.0
"""An anchor box suits an object when neither side is this many times too long or too short."""
ENOUGH_RECALL = 0.98
MOST_OBJECTS = 5000
GENERATIONS = 1000
SMALLEST_SIDE = 1.0


def fit_anchors(sides: Floats, anchors: Floats, seed: int = 0) -> Floats:
    """(levels, boxes, 2) anchor boxes for objects with these (n, 2) widths and heights.

    `anchors` stay if they suit nearly every object. Otherwise the sizes are clustered, and the
    centres are improved by random mutation.
    """
    recall = anchor_recall(sides, anchors)
    if recall > ENOUGH_RECALL:
        return anchors
    random = np.random.default_rng(seed)
    logs = np.log(random.choice(sides, MOST_OBJECTS).clip(SMALLEST_SIDE), dtype=np.float32)
    best = _cluster(logs, anchors.size // 2)
    best_fitness = _fitness(logs, best)
    for _ in range(GENERATIONS):
        mutant = best + random.normal(0, 0.1 * random.random(), best.shape).astype(np.float32)
        if (fitness := _fitness(logs, mutant)) > best_fitness:
            best, best_fitness = mutant, fitness
    fitted = np.exp(best[np.argsort(best.sum(1))]).reshape(anchors.shape)
    return fitted if anchor_recall(sides, fitted) > recall else anchors


def anchor_recall(sides: Floats, anchors: Floats) -> float:
    """The share of the objects that some anchor box suits."""
    closeness = _closeness(np.log(sides.clip(SMALLEST_SIDE)), np.log(anchors.reshape(-1, 2)))
    return float(np.mean(closeness > 1 / MAX_RATIO))


def _cluster(logs: Floats, count: int) -> Floats:
    """k-means, started from equal groups by area so that it needs no random state."""
    ranks = np.argsort(np.argsort(logs.sum(1), kind="stable"))
    groups = (ranks * count // len(logs)).astype(np.int32)[:, None]
    until = (cv2.TERM_CRITERIA_MAX_ITER, 30, 0.0)
    *_, centres = cv2.kmeans(logs, count, groups, until, 1, cv2.KMEANS_USE_INITIAL_LABELS)
    return np.asarray(centres, np.float32)


def _fitness(logs: Floats, anchor_logs: Floats) -> float:
    closeness = _closeness(logs, anchor_logs)
    return float(np.mean(closeness * (closeness > 1 / MAX_RATIO)))


def _closeness(logs: Floats, anchor_logs: Floats) -> Floats:
    """For each object, the worse side's ratio, up to 1, with the anchor box that fits it best."""
    widths, heights = (np.abs(anchor_logs[:, axis, None] - logs[:, axis]) for axis in (0, 1))
    return np.exp(-np.maximum(widths, heights).min(0))
