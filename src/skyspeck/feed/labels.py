"""Carries boxes and ignored regions into a layout's inputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skyspeck.core.arrays import Boxes, Ints, Mask
from skyspeck.core.boxes import areas, no_boxes
from skyspeck.core.sample import Sample
from skyspeck.feed.layout import Layout
from skyspeck.models.batch import IGNORE_CELL

MIN_VISIBLE = 0.4
"""What shows of a box that is cut to less than this share is ignored, not background."""
SMALLEST_BUCKET = 64


class Labels(NamedTuple):
    """The label fields of a `Batch`, on the host."""

    boxes: Boxes
    classes: Ints
    owners: Ints
    real: Mask
    ignored: Mask


def place_labels(samples: Sequence[Sample], layout: Layout, flipped: Mask, lost: Mask) -> Labels:
    """`lost` marks (batch, 4) quadrants whose image could not be read; they are left blank."""
    side, shown = layout.side, np.nonzero(layout.shown & ~lost)
    sources = [samples[index] for index in layout.images[shown].tolist()]
    counts = np.array([(len(s.boxes), len(s.ignored)) for s in sources], np.int64).reshape(-1, 2)
    owners, quadrants = (np.repeat(axis, counts.sum(1)) for axis in shown)
    is_object = np.repeat(np.tile([True, False], len(sources)), counts.ravel())
    classes = np.concatenate([np.zeros(0, np.int64), *(sample.classes for sample in sources)])
    boxes = np.concatenate([no_boxes(), *(part for s in sources for part in (s.boxes, s.ignored))])

    placed = boxes * layout.scales[owners, quadrants, None]
    placed = placed + np.tile(layout.offsets, 2)[owners, quadrants]
    corners = layout.quadrants[owners, quadrants]
    visible = placed.clip(corners[:, [0, 1, 0, 1]], corners[:, [2, 3, 2, 3]])
    share = areas(visible) / np.maximum(areas(placed), 1e-12)
    mirrored = visible[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [side, 0, side, 0]
    visible = np.where(flipped[owners, None], mirrored, visible)
    # A box wider than the quadrant is kept, or objects that large would never be learnt.
    kept = is_object & ((share >= MIN_VISIBLE) | (areas(visible) >= MIN_VISIBLE * side**2))

    ignored = np.zeros((len(flipped), side // IGNORE_CELL, side // IGNORE_CELL), bool)
    regions = np.column_stack([owners, np.rint(visible / IGNORE_CELL)])[~kept & (share > 0)]
    for owner, left, top, right, bottom in regions.astype(int).tolist():
        ignored[owner, top:bottom, left:right] = True

    boxes, count = visible[kept].astype(np.float32), int(kept.sum())
    labels = Labels(boxes, classes[kept[is_object]], owners[kept], np.ones(count, bool), ignored)
    return padded(labels, _bucket(count))


def padded(labels: Labels, rows: int) -> Labels:
    if not (spare := rows - len(labels.boxes)):
        return labels
    boxes = np.concatenate([labels.boxes, np.tile([0, 0, 1, 1], (spare, 1))], dtype=np.float32)
    classes, owners, real = (np.pad(column, (0, spare)) for column in labels[1:4])
    return Labels._make([boxes, classes, owners, real, labels.ignored])


def _bucket(count: int) -> int:
    """The next of 64, 96, 128, 192, 256..., so that few shapes occur and little is padding."""
    size = SMALLEST_BUCKET
    while size * 3 // 2 < count:
        size *= 2
    return size if count <= size else size * 3 // 2
