"""Cuts a large picture into overlapping tiles, and joins their finds into whole boxes."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from skyspeck.core.arrays import Boxes, Ints, Mask
from skyspeck.core.boxes import intersections, ious
from skyspeck.infer.decode import Finds

MAX_OVERLAP = 128
EDGE = 3
"""A box this close to a tile's inner edge, in pixels, is taken to be cut by it."""
SAME_OBJECT_IOU = 0.4


def plan_tiles(width: int, height: int, tile_width: int, tile_height: int) -> Ints:
    """(tiles, 4) corners of the fewest equal tiles, no larger than given, that cover a picture."""
    spans = itertools.product(_spans(height, tile_height), _spans(width, tile_width))
    return np.array([(left, top, right, bottom) for (top, bottom), (left, right) in spans])


def _spans(length: int, longest: int) -> list[tuple[int, int]]:
    if length <= longest:
        return [(0, length)]
    overlap = min(longest // 4, MAX_OVERLAP)
    count = math.ceil((length - overlap) / (longest - overlap))
    # Sides are rounded up to whole strides, since the network would see padding there otherwise.
    side = min(math.ceil((length + (count - 1) * overlap) / count / 32) * 32, longest)
    starts = np.linspace(0, length - side, count).round().astype(int).tolist()
    return [(start, start + side) for start in starts]


def join_tiles(tiles: Ints, per_tile: Sequence[Finds]) -> Finds:
    """Give each object one box. `per_tile` boxes are in the whole picture's pixels."""
    if len(tiles) == 1:
        return per_tile[0]
    per_tile = [
        _without_scraps(finds, tile, tiles) for finds, tile in zip(per_tile, tiles, strict=True)
    ]
    finds = Finds(*map(np.concatenate, zip(*per_tile, strict=True)))
    starts = np.cumsum([0, *(len(part.scores) for part in per_tile)])
    own_tiles = np.repeat(tiles, np.diff(starts), 0)
    whole = _cut_sides(finds.boxes, own_tiles, tiles).sum(1) == 0

    groups: dict[int, list[int]] = {}
    for first, second in zip(*np.nonzero(np.triu(intersections(tiles, tiles), 1)), strict=True):  # type: ignore[arg-type]
        for a, b in _same_objects(per_tile[first], per_tile[second], tiles[first], tiles[second]):
            a, b = a + starts[first], b + starts[second]
            joined = sorted({*groups.get(a, [a]), *groups.get(b, [b])})
            groups.update(dict.fromkeys(joined, joined))

    keep = np.ones(len(whole), bool)
    for index, members in groups.items():
        if index != members[0]:
            continue
        best = max(members, key=lambda member: (whole[member], finds.scores[member]))
        if not whole[best]:
            pieces = finds.boxes[members]
            finds.boxes[best] = [*pieces[:, :2].min(0), *pieces[:, 2:].max(0)]
        finds.scores[best] = finds.scores[members].max()
        keep[members], keep[best] = False, True
    return finds.take(keep)


def _cut_sides(boxes: Boxes, own: Ints, tiles: Ints) -> Mask:
    """(n, 4): which sides touch an edge of their tile that is not the picture's edge."""
    inner = own != [0, 0, *tiles[-1, 2:]]
    return inner & ((boxes - own) * [1, 1, -1, -1] < EDGE)


def _without_scraps(finds: Finds, tile: Ints, tiles: Ints) -> Finds:
    """Drop each cut box that the neighbour across the cut sees all of, and more."""
    cut = _cut_sides(finds.boxes, tile, tiles)
    scrap = np.zeros(len(cut), bool)
    for low, high in ((0, 2), (1, 3)):
        next_start = tiles[tiles[:, low] > tile[low], low].min(initial=tiles.max())
        previous_end = tiles[tiles[:, high] < tile[high], high].max(initial=0)
        scrap |= cut[:, high] & (finds.boxes[:, low] > next_start + 2 * EDGE)
        scrap |= cut[:, low] & (finds.boxes[:, high] < previous_end - 2 * EDGE)
    return finds.take(~scrap)


def _same_objects(
    first: Finds, second: Finds, first_tile: Ints, second_tile: Ints
) -> Iterator[tuple[int, int]]:
    """Pair finds, one to one, that agree within the part of the picture that both tiles see."""
    low = np.tile(np.maximum(first_tile[:2], second_tile[:2]), 2)
    high = np.tile(np.minimum(first_tile[2:], second_tile[2:]), 2)
    seen = [np.clip(finds.boxes, low, high) for finds in (first, second)]
    a, b = (np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(1)) for boxes in seen)
    overlap = ious(seen[0][a], seen[1][b])
    rows, columns = np.nonzero(overlap > SAME_OBJECT_IOU)
    strength = overlap[rows, columns] * np.minimum(first.scores[a[rows]], second.scores[b[columns]])
    used_rows, used_columns = set(), set()
    for pair in np.argsort(-strength, kind="stable"):
        row, column = rows[pair], columns[pair]
        if row not in used_rows and column not in used_columns:
            used_rows.add(row)
            used_columns.add(column)
            yield a[row], b[column]
