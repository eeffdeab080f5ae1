"""Finds neighbours and pairs things one to one, without comparing everything with everything."""

import numpy as np

from skyspeck.core.arrays import Floats, Ints


def pairs_within(points: Floats, reach: Floats, others: Floats) -> tuple[Ints, Ints]:
    """Indices of each point and other that lie within the point's `reach` on both axes."""
    order = np.argsort(others[:, 0])
    xs, ys = others[order].T
    first = np.searchsorted(xs, points[:, 0] - reach)
    counts = np.searchsorted(xs, points[:, 0] + reach, "right") - first
    rows = np.repeat(np.arange(len(points)), counts)
    places = np.arange(len(rows)) + np.repeat(first + counts - np.cumsum(counts), counts)
    near = np.abs(ys[places] - np.repeat(points[:, 1], counts)) <= np.repeat(reach, counts)
    return rows[near], order[places[near]]


def best_pairs(rows: Ints, columns: Ints, gains: Floats) -> Ints:
    """Which of the offered pairs gain most in total, when no row or column may serve twice."""
    useful = np.flatnonzero(gains > 0)
    rows, columns = rows[useful], columns[useful]
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if alone.all():
        return useful
    import lap

    contested = useful[~alone]
    rows, columns = (np.unique(side[~alone], return_inverse=True)[1] for side in (rows, columns))
    costs = np.zeros((max(rows.max(), columns.max()) + 1,) * 2)
    costs[rows, columns] = -gains[contested]
    column_of_row, _ = lap.lapjv(costs, return_cost=False)
    return np.concatenate([useful[alone], contested[column_of_row[rows] == columns]])
