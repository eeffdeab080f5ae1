import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.core.boxes import from_xywh, ious
from skyspeck.evaluate import matching
from skyspeck.evaluate.matching import Pairs, greedy, overlapping
from skyspeck.evaluate.tables import Objects

PLACE, SIDE = st.integers(-3, 4), st.integers(0, 9)
ROWS = st.lists(st.tuples(st.integers(0, 2), PLACE, PLACE, SIDE, SIDE), max_size=40)


def objects(rows):
    table = np.array(rows, float).reshape(-1, 5)
    return Objects(table[:, 0].astype(int), from_xywh(table[:, 1:]), np.zeros(len(table), int))


def listed(pairs):
    return list(zip(pairs.finds.tolist(), pairs.objects.tolist(), strict=True))


@given(ROWS, ROWS, st.sampled_from([3, 1000]))
def test_the_sweep_finds_every_pair_that_comparing_all_would(first, second, at_once):
    finds, truth = objects(first), objects(second)
    wanted = (ious(finds.boxes, truth.boxes) >= 0.5) & (finds.images[:, None] == truth.images)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matching, "_PAIRS_AT_ONCE", at_once)
        assert sorted(listed(overlapping(finds, truth))) == list(map(tuple, np.argwhere(wanted)))


def test_the_sweep_reaches_a_box_of_twice_or_half_the_width():
    truth = objects([(0, 0, 0, 20, 5), (0, 15, 0, 5, 5)])
    assert listed(overlapping(objects([(0, 10, 0, 10, 5)]), truth)) == [(0, 1), (0, 0)]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 6)), unique=True, max_size=40))
def test_rounds_keep_what_a_plain_pass_keeps(links):
    links.sort(key=lambda link: link[0])
    kept = []
    for find, wanted in links:
        if all(find != other and wanted != taken for other, taken in kept):
            kept.append((find, wanted))
    finds, wanted = np.array(links, int).reshape(-1, 2).T
    assert listed(greedy(Pairs(finds, wanted, np.ones(len(links))))) == kept
