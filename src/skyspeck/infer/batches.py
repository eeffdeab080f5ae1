"""Runs tiles through a back end, several at a time."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skyspeck.core.arrays import PADDING, Ints, Pixels
from skyspeck.core.boxes import areas, clip
from skyspeck.core.card import ModelCard
from skyspeck.infer.backend import Backend, run_above
from skyspeck.infer.decode import (
    Finds,
    anchor_table,
    decode,
    demote_second_guesses,
    logit,
    suppress,
)

BATCH_SIZES = (16, 4, 1)
"""Few, since a runtime compiles or records the network for each."""
CANDIDATES_PER_DETECTION = 16


class Tile(NamedTuple):
    corners: Ints
    """In the resized picture."""
    pixels: Pixels


class Seen(NamedTuple):
    corners: Ints
    finds: Finds
    """In pixels of the resized picture."""


def batches(tiles: Iterable[Tile], backend: Backend) -> Iterator[list[Tile]]:
    """Runs of equal tiles, in order, each within the back end's `batch_pixels`."""
    room = 0 if backend.card.view.shape else getattr(backend, "batch_pixels", 0)
    for shape, alike in itertools.groupby(tiles, lambda tile: tile.pixels.shape[:2]):
        sizes = [size for size in BATCH_SIZES if size == 1 or size * math.prod(shape) <= room]
        while waiting := list(itertools.islice(alike, sizes[0])):
            while waiting:
                size = next(size for size in sizes if size <= len(waiting))
                yield waiting[:size]
                waiting = waiting[size:]


def look(
    backend: Backend, batch: Sequence[Tile], many: bool, conf: float, most: int | None
) -> list[Seen]:
    """What each tile shows. With `most`, only as many are weighed as could be among the best."""
    card = backend.card
    pixels = padded(batch, card)
    logits, distances = run_above(backend, pixels, many, logit(conf))
    anchors = anchor_table(*pixels.shape[1:3], card.strides)
    # Runners-up are second guesses, which a caller who keeps to the threshold does not want.
    runners_up = card.runners_up and card.head == "nms" and conf < card.threshold
    seen = []
    for index, tile in enumerate(batch):
        finds = decode(logits[index], distances[index], anchors, conf, runners_up)
        if card.head == "nms":
            if most:
                finds = finds.best(most * CANDIDATES_PER_DETECTION)
            finds = demote_second_guesses(suppress(finds, card.nms_iou), card.threshold)
            finds = finds.take(finds.scores >= conf)
        boxes = clip(finds.boxes, tile.pixels.shape[1], tile.pixels.shape[0])
        placed = boxes + tile.corners[[0, 1, 0, 1]].astype(np.float32)
        seen.append(Seen(tile.corners, finds._replace(boxes=placed).take(areas(boxes) > 0)))
    return seen


def padded(batch: Sequence[Tile], card: ModelCard) -> Pixels:
    """The network's input: equal tiles, filled out on the right and below to whole strides."""
    (height, width), step = batch[0].pixels.shape[:2], max(card.strides)
    tall, wide = card.view.shape or (height + -height % step, width + -width % step)
    pixels = np.empty((len(batch), tall, wide, 3), np.uint8)
    pixels[:, height:] = pixels[:, :height, width:] = PADDING
    for place, tile in zip(pixels, batch, strict=True):
        place[:height, :width] = tile.pixels
    return pixels
