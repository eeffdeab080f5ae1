"""Carries boxes and ignored regions into a layout's inputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skyspeck.core.arrays import Boxes, Ints, Mask
from skyspeck.core.boxes import areas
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
    side, quadrants = layout.side, layout.quadrants
    ignored = np.zeros((len(flipped), side // IGNORE_CELL, side // IGNORE_CELL), bool)
    boxes, classes, owners = [np.zeros((0, 4))], [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for owner, quadrant in layout.shown():
        if lost[owner, quadrant]:
            continue
        sample, corners = samples[layout.images[owner, quadrant]], quadrants[owner, quadrant]
        placed = np.concatenate([sample.boxes, sample.ignored]) * layout.scales[owner, quadrant]
        placed = placed + layout.offsets[owner, quadrant, [0, 1, 0, 1]]
        visible = placed.clip(corners[[0, 1, 0, 1]], corners[[2, 3, 2, 3]])
        share = areas(visible) / np.maximum(areas(placed), 1e-12)
        if flipped[owner]:
            visible = visible[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [side, 0, side, 0]
        # A box wider than the quadrant is kept, or objects that large would never be learnt.
        kept = (share >= MIN_VISIBLE) | (areas(visible) >= MIN_VISIBLE * side**2)
        kept[len(sample.boxes) :] = False
        boxes.append(visible[kept])
        classes.append(sample.classes[kept[: len(sample.boxes)]])
        owners.append(np.full(kept.sum(), owner))
        regions = np.rint(visible[~kept & (share > 0)] / IGNORE_CELL).astype(int)
        for left, top, right, bottom in regions.tolist():
            ignored[owner, top:bottom, left:right] = True

    count = sum(map(len, boxes))
    spare = _bucket(count) - count
    return Labels(
        np.concatenate([*boxes, np.tile([0, 0, 1, 1], (spare, 1))], dtype=np.float32),
        np.pad(np.concatenate(classes, dtype=np.int64), (0, spare)),
        np.pad(np.concatenate(owners), (0, spare)),
        np.arange(count + spare) < count,
        ignored,
    )


def _bucket(count: int) -> int:
    """The next of 64, 96, 128, 192, 256..., so that few shapes occur and little is padding."""
    size = SMALLEST_BUCKET
    while size * 3 // 2 < count:
        size *= 2
    return size if count <= size else size * 3 // 2
