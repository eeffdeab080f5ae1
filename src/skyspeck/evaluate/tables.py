"""A whole split's objects and detections as flat arrays, so that no later step loops on images."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from skyspeck.core.arrays import Boxes, Floats, Ints
from skyspeck.core.boxes import areas, intersections
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample
from skyspeck.evaluate.protocols import VEHICLE, Protocol


@dataclass(frozen=True, eq=False)
class Objects:
    """In the order of their images."""

    images: Ints
    boxes: Boxes
    classes: Ints


@dataclass(frozen=True, eq=False)
class Finds(Objects):
    """Detections, best score first. Ties keep the order of images, then of rows."""

    scores: Floats
    places: Ints
    """The row's place among those kept for its image."""
    cover: Floats
    """The largest share of the box that lies in one crowd region."""


@dataclass(frozen=True, eq=False)
class Tables:
    names: tuple[str, ...]
    images: int
    objects: Objects
    finds: Finds
    unscored: tuple[str, ...]
    """The classes that were detected, and that the data does not have."""
    capped: int
    """The number of images that lost detections to the cap."""


def class_map(theirs: Sequence[str], names: Sequence[str], protocol: Protocol) -> Ints:
    """The scored class for each of a detector's classes, or -1. Case and separators may differ."""

    def plain(name: str) -> str:
        return re.sub(r"[\s_-]+", " ", name).strip().casefold()

    known = [*names, protocol.only_class] if protocol.only_class else names
    loose = {plain(name): index for index, name in enumerate(known)}
    exact = {name: index for index, name in enumerate(known)}
    indices = np.array([exact.get(name, loose.get(plain(name), -1)) for name in theirs], int)
    if len(theirs) and indices.max() < 0:
        hint = "; pass --protocol uavdt" if tuple(theirs) == (VEHICLE,) else ""
        raise SkyspeckError(
            f"none of the detected classes ({_few(theirs)}) is one of the data's"
            f" ({_few(names)}), and classes are matched by name{hint}"
        )
    return np.minimum(indices, 0) if protocol.only_class else indices


def _few(names: Sequence[str]) -> str:
    return ", ".join([*names[:10], "..."] if len(names) > 10 else names)


def tabulate(
    samples: Sequence[Sample], found: Iterable[Detections], names: Sequence[str], protocol: Protocol
) -> Tables:
    """Keep what the protocol scores. `found` is read once, and only that much of it is held."""
    unscored: set[str] = set()

    @cache
    def mapped(theirs: tuple[str, ...]) -> Ints:
        return class_map(theirs, names, protocol)

    truths, rows, capped = [], [], 0
    for sample, seen in zip(samples, found, strict=True):
        classes = mapped(tuple(seen.names))[seen.classes]
        unscored.update(seen.names[index] for index in seen.classes[classes < 0].tolist())
        objects, selected = protocol.select(sample, seen.boxes)
        kept = selected[protocol.within_cap(classes[selected], seen.scores[selected])]
        capped += len(kept) < len(selected)
        boxes = seen.boxes[kept].astype(float)
        cover = np.zeros(len(kept))
        if protocol.regions_are_crowds and len(sample.ignored):
            shared = intersections(boxes, sample.ignored.astype(float)).max(1)
            cover = shared / np.maximum(areas(boxes), 1e-12)
        truths.append((sample.boxes[objects], sample.classes[objects]))
        rows.append((boxes, classes[kept], seen.scores[kept], np.arange(len(kept)), cover))
    if not rows:
        raise SkyspeckError("there are no images to score")

    images, boxes, classes = _joined(truths)
    if protocol.only_class:
        names, classes = [protocol.only_class], np.zeros_like(classes)
    truth = Objects(images, boxes.astype(float), classes.astype(int))
    images, boxes, classes, scores, places, cover = _joined(rows)
    order = np.argsort(-scores, kind="stable")
    order = order[classes[order] >= 0]
    columns: list[np.ndarray] = [images, boxes, classes, scores.astype(float), places, cover]
    finds = Finds(*(column[order] for column in columns))
    return Tables(tuple(names), len(samples), truth, finds, tuple(sorted(unscored)), capped)


def _joined(parts: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Each row's image, then each column over all images."""
    images = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    return [images, *map(np.concatenate, zip(*parts, strict=True))]
