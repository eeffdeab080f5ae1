"""Cuts a large picture into overlapping tiles, and joins their finds into whole boxes."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from skyspeck.core.arrays import Boxes, Ints, Mask
from skyspeck.core.boxes import areas, centres, clip, intersections, ious, sides
from skyspeck.infer.decode import Finds

MAX_OVERLAP = 128
EDGE = 3
"""A box this close to a tile's inner edge, in pixels, is taken to be cut by it."""
SAME_OBJECT_IOU = 0.4
SMALLEST_WINDOW, CONTEXT = 128, 24
"""In pixels: the side of a window on a small region, and the least that it shows around one."""
INWARDS = np.array([1, 1, -1, -1])
"""The direction from each side of a box towards its middle."""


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


def plan_windows(regions: Boxes, width: int, height: int) -> Ints:
    """(windows, 4) corners that show each region with some context, in few different sizes."""
    limit = np.array([width, height])
    windows: list[Ints] = []
    for region in regions[np.argsort(-areas(regions), kind="stable")]:
        needed = clip(region + np.array([-1, -1, 1, 1]) * CONTEXT, width, height)
        if any(((needed - window) * INWARDS >= 0).all() for window in windows):
            continue
        doublings = max(math.ceil(math.log2(sides(needed).max() / SMALLEST_WINDOW)), 0)
        extent = np.minimum(SMALLEST_WINDOW << doublings, limit)
        start = np.clip((centres(region) - extent / 2).round(), 0, limit - extent).astype(int)
        windows.append(np.concatenate([start, start + extent]))
    return np.array(windows, int).reshape(-1, 4)


def join_tiles(tiles: Ints, per_tile: Sequence[Finds], width: int, height: int) -> Finds:
    """Give each object one box. Boxes are in pixels of the whole picture, which has this size."""
    if len(tiles) <= 1:
        return per_tile[0] if per_tile else Finds.none()
    neighbours = [
        np.flatnonzero(intersections(tile[None], tiles)[0]).tolist()  # type: ignore[arg-type]
        for tile in tiles
    ]
    per_tile = [
        _without_scraps(finds, tile, tiles[near], width, height)
        for finds, tile, near in zip(per_tile, tiles, neighbours, strict=True)
    ]
    finds = Finds.together(per_tile)
    starts = np.cumsum([0, *(len(part.scores) for part in per_tile)])
    own_tiles = np.repeat(tiles, np.diff(starts), 0)
    whole = _cut_sides(finds.boxes, own_tiles, width, height).sum(1) == 0

    groups: dict[int, list[int]] = {}
    occupied = np.diff(starts) > 0
    pairs = ((a, b) for a, near in enumerate(neighbours) for b in near if a < b)
    for first, second in ((a, b) for a, b in pairs if occupied[a] and occupied[b]):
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


def _cut_sides(boxes: Boxes, own: Ints, width: int, height: int) -> Mask:
    """(n, 4): which sides touch an edge of their tile that is not the picture's edge."""
    return (own != [0, 0, width, height]) & ((boxes - own) * INWARDS < EDGE)


def _without_scraps(finds: Finds, tile: Ints, others: Ints, width: int, height: int) -> Finds:
    """Drop each cut box that another tile sees all of, and more of across the cut."""
    beyond = (tile - others) * INWARDS
    roomy = (finds.boxes[:, None] - others) * INWARDS > 2 * EDGE
    cut = _cut_sides(finds.boxes, tile, width, height)[:, None]
    scrap = (roomy | (beyond >= 0)).all(2) & (cut & (beyond > 0)).any(2)
    return finds.take(~scrap.any(1))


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
