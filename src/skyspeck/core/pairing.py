"""Finds neighbours and pairs things one to one, without comparing everything with everything."""

import math

import numpy as np

from skyspeck.core.arrays import Floats, Ints, Mask


def pairs_within(points: Floats, reach: Floats, others: Floats) -> tuple[Ints, Ints]:
    """Indices of each point and other that lie within the point's `reach` on both axes."""
    count = len(others)
    by_x, by_y = np.argsort(others.T)
    xs, ys = others[by_x, 0], others[by_y, 1]
    left, right = _ranks(xs, points[:, 0], reach)
    top, bottom = _ranks(ys, points[:, 1], reach)
    # The others are dealt into bands from top to bottom, and each band is sorted from the left.
    per_band = 2 * math.isqrt(count) + 1
    keys = np.sort(np.arange(count) // per_band * count + np.argsort(by_x)[by_y])
    asking, bands = _ranges(top // per_band, -(-bottom // per_band))
    ends = (np.searchsorted(keys, bands * count + side[asking]) for side in (left, right))
    which, places = _ranges(*ends)
    rows, columns = asking[which], by_x[keys[places] % max(count, 1)]
    near = np.abs(others[columns, 1] - points[rows, 1]) <= reach[rows]
    return rows[near], columns[near]


def _ranks(ordered: Floats, middles: Floats, reach: Floats) -> tuple[Ints, Ints]:
    return ordered.searchsorted(middles - reach), ordered.searchsorted(middles + reach, "right")


def _ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """For every number in every range: the index of its range, and the number."""
    counts = stops - starts
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (stops - np.cumsum(counts))[which]


def best_pairs(rows: Ints, columns: Ints, gains: Floats) -> Ints:
    """Which of the offered pairs gain most in total, when no row or column may serve twice."""
    useful = np.flatnonzero(gains > 0)
    rows, columns = rows[useful], columns[useful]
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if alone.all():
        return useful
    contested = useful[~alone]
    rows, columns = (np.unique(side[~alone], return_inverse=True)[1] for side in (rows, columns))
    return np.concatenate([useful[alone], contested[_assigned(rows, columns, gains[contested])]])


def _assigned(rows: Ints, columns: Ints, gains: Floats) -> Mask:
    """The sparse solver must pair everything. So each row and column gets a stand-in to pair with,
    and the stand-ins of an offered pair may pair with each other.
    """
    import lap

    tall, wide = rows.max() + 1, columns.max() + 1
    size = tall + wide
    down = np.concatenate([rows, tall + columns, np.arange(size)])
    across = np.concatenate([columns, wide + rows, (np.arange(size) + wide) % size])
    costs = np.ones(len(down))
    costs[: len(gains)] -= gains / gains.max()
    order = np.argsort(down * size + across)
    starts = np.searchsorted(down[order], np.arange(size + 1))
    column_of_row, _ = lap.lapmod(size, costs[order], starts, across[order], return_cost=False)
    return column_of_row[rows] == columns
