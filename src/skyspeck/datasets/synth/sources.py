"""Reads the user's backgrounds and real objects, and shares them between train and val."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.boxes import no_boxes
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log, tracked
from skyspeck.core.sample import Sample, spread
from skyspeck.core.threads import threaded_map
from skyspeck.datasets.dataset import Dataset
from skyspeck.datasets.recognise import NoLabelsError, open_dataset
from skyspeck.datasets.synth.cutouts import Cutout, cut_out, fitting
from skyspeck.datasets.synth.flyers import KINDS, NAMES
from skyspeck.media.images import IMAGE_SUFFIXES, find_files, image_size, resize
from skyspeck.media.samples import read_sample

Item = TypeVar("Item")

OUR_FILE = re.compile(r"synth_(train|val|clip)_\d{6,}\.(jpg|txt|mp4|csv)")
_VAL_SHARE = 0.15
_MOST_FOR_OBJECTS, _MOST_FOR_BACKGROUNDS, _MOST_FOR_TEXTURES = 4000, 1000, 200
"""Pictures read from a larger set are spread evenly over it."""
_SAME_VIEW = 5
"""Grey levels by which thumbnails of one view differ, on average."""
_TEXTURE = (144, 96)


def val_count(total: int) -> int:
    return min(max(round(total * _VAL_SHARE), 1), total)


def train_and_val(items: Sequence[Item]) -> tuple[Sequence[Item], Sequence[Item]]:
    """Neighbours by name tend to look alike, so val takes a block and not a scatter."""
    first_val = len(items) - val_count(len(items))
    return items[:first_val] or items, items[first_val:]


def find_backgrounds(path: Path) -> tuple[list[Sample], str]:
    """A picture, a folder's pictures or a data set's distinct training views, and their terms."""
    if not path.exists():
        raise SkyspeckError(f"{path}: no such file or folder")
    found = list(find_files(path, IMAGE_SUFFIXES)) if path.is_dir() else [path]
    # Our own earlier output holds objects, which would now go unlabelled.
    pictures = [picture for picture in found if not OUR_FILE.fullmatch(picture.name)]
    data = _data_set_at(path) if len(pictures) == len(found) else None
    if data:
        samples = _distinct(spread(data.train_val()[0], _MOST_FOR_BACKGROUNDS))
    else:  # Reading the sizes refuses a wrong file before any work is done.
        samples = [Sample(p, *image_size(p), no_boxes(), np.zeros(0, int)) for p in pictures]
    if not samples:
        raise SkyspeckError(f"{path}: holds no pictures to use as backgrounds")
    if len(samples) == 1:
        log.warning(f"{path}: train and val share this one picture, so val scores will flatter")
    return samples, data.terms if data else ""


def _data_set_at(path: Path) -> Dataset | None:
    if path.is_file() and path.suffix.lower() not in (".yaml", ".yml"):
        return None
    try:
        return open_dataset(path)
    except NoLabelsError:
        if path.is_file():
            raise
        return None


def _distinct(samples: list[Sample]) -> list[Sample]:
    """One frame of each view, or a fixed camera's long clip would crowd out the rest."""

    def thumbnail(sample: Sample) -> Pixels | None:
        pixels = read_sample(sample)
        # A contrail would outlast the painting over of its airplane.
        cutouts = (cut_out(pixels, box, may_trail=True) for box in sample.boxes[:3])
        return None if any(cut and cut.trails for cut in cutouts) else resize(pixels, 20, 16)

    views = np.zeros((len(samples), 16, 20, 3), np.int16)
    kept: list[Sample] = []
    thumbnails = tracked(threaded_map(thumbnail, samples), "Reading backgrounds", len(samples))
    for sample, view in zip(samples, thumbnails, strict=True):
        if view is None:
            continue
        if (np.abs(views[: len(kept)] - view).mean(axis=(1, 2, 3)) > _SAME_VIEW).all():
            views[len(kept)] = view
            kept.append(sample)
    return kept


def emptied(sample: Sample) -> Pixels:
    """The picture with each labelled object and ignored region painted over from its edges."""
    pixels = read_sample(sample)
    boxes = np.concatenate([sample.boxes, sample.ignored]) + np.array([-3, -3, 4, 4])
    holes = np.zeros(pixels.shape[:2], np.uint8)
    corners = boxes.astype(int).clip(0).tolist()
    for x1, y1, x2, y2 in corners:
        holes[y1:y2, x1:x2] = 255
    for x1, y1, x2, y2 in corners:
        # Filling is slow, and smooth anyway, so it is done on a small copy.
        shrink = max(x2 - x1, y2 - y1) // 16 + 1
        rim = 3 * shrink
        around = np.s_[max(y1 - rim, 0) : y2 + rim, max(x1 - rim, 0) : x2 + rim]
        part, hole = pixels[around], holes[around]
        height, width = hole.shape
        small = (max(width // shrink, 1), max(height // shrink, 1))
        unknown = cv2.resize(hole, small, interpolation=cv2.INTER_AREA)
        known = cv2.resize(part, small, interpolation=cv2.INTER_AREA)
        filled = cv2.resize(cv2.inpaint(known, unknown, 2, cv2.INPAINT_NS), (width, height))
        part[hole > 0] = filled[hole > 0]
    return pixels


class Dealer:
    """Deals pictures to `count` scenes in runs, so that each is decoded about once."""

    def __init__(self, samples: Sequence[Sample], count: int) -> None:
        self._samples, self._count = samples, count
        self._read = lru_cache(maxsize=4)(emptied)

    def background(self, index: int) -> Pixels | None:
        own = self._samples
        return self._read(own[index * len(own) // self._count]) if own else None


def find_textures(samples: Sequence[Sample]) -> list[Pixels]:
    found = threaded_map(_busiest_parts, spread(samples, _MOST_FOR_TEXTURES))
    return [part for parts in found for part in parts]


def _busiest_parts(sample: Sample) -> list[Pixels]:
    pixels = emptied(sample)
    width, height = _TEXTURE
    edges = cv2.Canny(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 30, 70)
    density: Any = cv2.blur(edges, _TEXTURE, anchor=(0, 0))[:-height, :-width]
    parts: list[Pixels] = []
    while density.size and len(parts) < 4 and density.max() > 0.05 * 255:
        y, x = divmod(int(density.argmax()), density.shape[1])
        parts.append(pixels[y : y + height, x : x + width].copy())
        density[max(y - height, 0) : y + height, max(x - width, 0) : x + width] = 0
    return parts


def find_cutouts(path: Path, sizes: tuple[float, float]) -> tuple[dict[int, list[Cutout]], str]:
    """By class, the training objects that can be cut out and shown at `sizes`; and their terms."""
    data = open_dataset(path)
    kinds = {
        own: NAMES.index(name.casefold())
        for own, name in enumerate(data.names)
        if name.casefold() in NAMES
    }
    if not kinds:
        raise SkyspeckError(
            f"{path}: has no class named {', '.join(NAMES)}; rename its classes in a mix"
        )

    def cut_all(sample: Sample) -> list[tuple[int, Cutout]]:
        pixels = read_sample(sample)
        labels: list[tuple[int, Floats]] = [
            (kinds[own], box)
            for own, box in zip(sample.classes.tolist(), sample.boxes, strict=True)
            if own in kinds
        ]
        return [(k, cut) for k, box in labels if (cut := cut_out(pixels, box, KINDS[k].trails))]

    wanted = [s for s in data.train_val()[0] if kinds.keys() & set(s.classes.tolist())]
    samples = spread(wanted, _MOST_FOR_OBJECTS)
    cutouts: dict[int, list[Cutout]] = {}
    for found in tracked(threaded_map(cut_all, samples), "Cutting out", len(samples)):
        for kind, cutout in found:
            if fitting(cutout, *sizes):
                cutouts.setdefault(kind, []).append(cutout)
    if not cutouts:
        raise SkyspeckError(
            f"{path}: none of its training objects is alone on a plain sky, "
            f"and about {sizes[0]:g} px or longer"
        )
    counts = ", ".join(f"{NAMES[kind]} {len(cutouts[kind])}" for kind in sorted(cutouts))
    log.info("%s: cut out %s", path, counts)
    return cutouts, data.terms
