"""Decides which detection continues which track.

A pair's gain is the log of the odds that the detection is the track's object and not something new,
from its place, size and class. Boxes need not overlap.
"""

from typing import NamedTuple

import numpy as np

from skyspeck.core.arrays import Floats, Ints, Mask
from skyspeck.core.pairing import best_pairs, pairs_within
from skyspeck.video import courses

_SAME_SHAPE_ODDS, _OTHER_SHAPE_ODDS = 6, 0.3
_SHAPE_SPREAD, _OTHER_SHAPE_SPREAD = 0.15, 0.6
"""Of the log of a side, between two boxes on one object: usually, and when one is badly drawn."""
_OTHER_CLASS_ODDS = 0.3
_SURE_GAIN = 5
_FEWEST_VOTERS, _MOST_VOTERS = 3, 48
_SHIFT_COST = 12
"""What a shift of the whole picture must gain, to be believed."""


class Expected(NamedTuple):
    """Tracks, predicted for this frame."""

    courses: courses.Courses
    sides: Floats
    noise: Floats
    """The variance of a detection's centre."""
    odds: Floats
    """Of being detected now."""
    class_shares: Floats
    recent: Mask
    """Seen in the frame before."""


class Seen(NamedTuple):
    """Detections."""

    places: Floats
    sides: Floats
    classes: Ints
    clutter: Floats
    """How many like it, per square pixel, a frame has that continue no track."""


class Matches(NamedTuple):
    tracks: Ints
    detections: Ints
    gains: Floats
    shift: Floats
    """How far all the objects moved together, beyond what was expected."""


def match(expected: Expected, seen: Seen) -> Matches:
    """Pair tracks with detections, also after a move of the camera that nobody reported."""
    plain = _match_shifted(expected, seen, np.zeros(2))
    recent = int(expected.recent.sum())
    sure = np.count_nonzero(expected.recent[plain.tracks] & (plain.gains > _SURE_GAIN))
    if min(recent, len(seen.places)) < _FEWEST_VOTERS or 2 * sure > recent:
        return plain
    shifted = _match_shifted(expected, seen, _common_shift(expected, seen))
    better = shifted.gains.sum() > plain.gains.sum() + _SHIFT_COST
    return shifted if better and len(shifted.tracks) >= _FEWEST_VOTERS else plain


def _match_shifted(expected: Expected, seen: Seen, shift: Floats) -> Matches:
    places = seen.places - shift
    least = seen.clutter.min(initial=1) / (expected.odds * _SAME_SHAPE_ODDS)
    reach = courses.reach(expected.courses, expected.noise, least)
    rows, columns = pairs_within(courses.mean(expected.courses), reach, places)
    density = courses.densities(expected.courses[rows], places[columns], expected.noise[rows])
    odds = density.sum(1) / seen.clutter[columns] * expected.odds[rows]
    odds *= _shape_odds(expected.sides[rows], seen.sides[columns])
    share = expected.class_shares[rows, seen.classes[columns]]
    odds *= _OTHER_CLASS_ODDS + (1 - _OTHER_CLASS_ODDS) * share
    gains = np.log(np.maximum(odds, 1))
    chosen = best_pairs(rows, columns, gains)
    return Matches(rows[chosen], columns[chosen], gains[chosen], shift)


def _shape_odds(first: Floats, second: Floats) -> Floats:
    # Two pixels are added, since one pixel is a large part of a speck.
    change = np.log((first + 2) / (second + 2)) ** 2 @ np.full(2, 0.5)
    same = _SAME_SHAPE_ODDS * np.exp(-change / _SHAPE_SPREAD**2)
    return same + _OTHER_SHAPE_ODDS * np.exp(-change / _OTHER_SHAPE_SPREAD**2)


def _common_shift(expected: Expected, seen: Seen) -> Floats:
    """Each track votes for the move to every detection of its shape; true moves agree."""
    voters = np.flatnonzero(expected.recent)
    voters = voters[:: -(-len(voters) // _MOST_VOTERS)]
    moves = (seen.places - courses.mean(expected.courses[voters])[:, None]).reshape(-1, 2)
    weights = _shape_odds(expected.sides[voters, None], seen.sides).ravel()
    tolerance = 4 * np.sqrt(np.median(expected.noise[voters])) + 2
    # In a regular pattern, such as a car park, several moves fit: the shortest is meant.
    weights /= 1 + np.hypot(*moves.T) / (50 * tolerance)
    best, winners = 0.0, moves
    for offset in ((0, 0), (0, 0.5), (0.5, 0), (0.5, 0.5)):
        cells = np.floor(moves / (2 * tolerance) + offset) @ [1, 2**20]
        cell = np.unique(cells, return_inverse=True)[1]
        votes = np.bincount(cell, weights)
        if votes.max() > best:
            best, winners = votes.max(), moves[cell == votes.argmax()]
    return np.median(winners, 0)
