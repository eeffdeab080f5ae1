import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.core.pairing import best_pairs, pairs_within

seeds, counts = st.integers(0, 10_000), st.integers(0, 5)


@given(seeds, counts, st.integers(0, 60))
def test_pairs_within_agrees_with_comparing_everything(seed, first, second):
    rng = np.random.default_rng(seed)
    points, others = rng.integers(0, 9, (first, 2)), rng.integers(0, 9, (second, 2))
    reach = rng.integers(0, 6, first)
    near = (np.abs(points[:, None] - others) <= reach[:, None, None]).all(2)
    pairs = np.transpose(pairs_within(points, reach, others))
    assert sorted(pairs.tolist()) == np.argwhere(near).tolist()


@given(seeds, counts)
def test_best_pairs_gains_as_much_as_any_pairing(seed, count):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(count, 5)) * (rng.random((count, 5)) < 0.7)
    rows, columns = np.nonzero(table)
    chosen = best_pairs(rows, columns, table[rows, columns])
    orders = itertools.permutations(range(5), count)
    best = max(sum(max(table[pair], 0) for pair in enumerate(order)) for order in orders)
    assert table[rows[chosen], columns[chosen]].sum() == pytest.approx(best)
    assert len(set(rows[chosen])) == len(set(columns[chosen])) == len(chosen)
