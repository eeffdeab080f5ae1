"""A second, reduced look at a picture, for objects too big for a model of tiny ones."""

import numpy as np

from skyspeck.core.arrays import Boxes, Ints
from skyspeck.core.boxes import areas, centres, shared_areas, sides, sizes
from skyspeck.core.pairing import pairs_within
from skyspeck.infer.decode import JUST_BELOW, Finds, demote_second_guesses
from skyspeck.infer.fit import Fit

LONGEST_WITHOUT = 2048
REDUCTION = 3
"""It adds a ninth to the work."""
LARGE = 96
"""In pixels of the tiles, which see smaller objects better."""
SHARED = 0.7
"""Two boxes of a class are one object if this much of the smaller lies in the other."""


def overview_of(fit: Fit, always: bool = False) -> Fit | None:
    """None for a picture that is small or is run whole, unless the model `always` has one."""
    if not always and (max(fit.size) <= LONGEST_WITHOUT or len(fit.tiles()) == 1):
        return None
    width, height = (max(round(side / REDUCTION), 1) for side in fit.size)
    return fit._replace(size=(width, height))


def any_large(regions: Boxes) -> bool:
    """In pixels of the tiles. One long side is enough, as a region may be an object's edge."""
    return bool((sides(regions) >= LARGE).any())


def with_large_objects(close: Finds, distant: Finds, fit: Fit, threshold: float) -> Finds:
    """Add the overview's large finds to the tiles'. Of two for one object, the better stays."""
    least = LARGE * fit.factors[0]
    distant = distant.take(sizes(distant.boxes) >= least)
    contested = sizes(close.boxes) >= least / 2
    safe, rivals = close.take(~contested), close.take(contested)
    # The smaller box of such a pair has its centre in the larger.
    a, b = np.hstack([_near(rivals.boxes, distant.boxes), _near(distant.boxes, rivals.boxes)[::-1]])
    first, second = rivals.take(a), distant.take(b)
    smaller = np.minimum(areas(first.boxes), areas(second.boxes))
    nested = shared_areas(first.boxes, second.boxes) > SHARED * smaller
    same, wins = nested & (first.classes == second.classes), first.scores >= second.scores
    # A large box of another class within a surer one is most often a part, such as a bonnet.
    parts = a[nested & ~wins & (sizes(first.boxes) >= least)]
    rivals.scores[parts] = np.minimum(rivals.scores[parts], JUST_BELOW * threshold)
    kept = _without(rivals, a[same & ~wins]), _without(distant, b[same & wins])
    return Finds.together([safe, demote_second_guesses(Finds.together(kept), threshold)])


def _near(boxes: Boxes, others: Boxes) -> tuple[Ints, Ints]:
    return pairs_within(centres(boxes), sides(boxes).max(1) / 2, centres(others))


def _without(finds: Finds, dropped: Ints) -> Finds:
    return finds.take(np.bincount(dropped, minlength=len(finds.scores)) == 0)
