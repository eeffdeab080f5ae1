"""The tracker's record of each track, and when that record proves an object and its class."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skyspeck.core.arrays import Floats, Ints, Mask
from skyspeck.video import courses

FEWEST_SIGHTINGS = 3
TRAVELLER_SHARE = 0.5
"""Scenery stays put. So a track that has travelled needs only this share of the threshold."""
WEAK_PATIENCE = 10.0
"""Seconds for which a track may live on detections below the threshold."""

_PROOF, _DEEPEST_DOUBT = 4.0, -12.0
"""The evidence that confirms a track, and the least: what has long looked like nothing is not
confirmed by a few good frames."""
_AT_THRESHOLD, _MOST_A_FRAME, _FOR_A_MISS = 0.15, 1.4, -0.5
_TENTATIVE_MISSES = (2, 8)
"""A tentative track may have as many misses in a row as it has sightings, within these."""
_TRAVEL, _SECONDS_OF_TRAVEL = 0.6, 3.0
"""A track has travelled once it went this many lengths, smoothly, in about so many seconds."""
_LONGEST_STRIDE = _TRAVEL / 6
"""What one frame can add, since a few stray detections line up by chance."""
_HOP = 0.25
"""A detection this many lengths from where it was expected may be on the next bush or cloud."""
_CLEAR_CLASS, _WAIT_FOR_CLASS = 0.7, 0.5
"""Confirmation waits until one class has this share of the votes, or for this many seconds."""
_RELABEL_LEAD = 1.25

Rows: TypeAlias = NDArray[Any]
"""One for each track. A tentative track's `id` is negative."""


def no_rows(classes: int) -> Rows:
    whole = ("id", "label", "sightings", "misses", "first_frame", "last_frame")
    real = ("evidence", "score_sum", "first_time", "last_time", "age", "unseen", "since_strong")
    fields: list[Any] = [("course", courses.COURSE), ("sides", float, 2), ("box", float, 4)]
    fields += [("way", float, 2), ("travelled", bool), ("votes", float, (classes,))]
    fields += [(name, np.int64) for name in whole] + [(name, float) for name in real]
    return np.zeros(0, fields)


def weigh(rows: Rows, tracks: Ints, scores: Floats, threshold: float, novelty: float) -> None:
    """Add how far each of `tracks` scored above its bar, in log odds. The others were missed."""
    bar = threshold * np.where(rows["travelled"][tracks], TRAVELLER_SHARE, 1)
    lead = _log_odds(scores) - _log_odds(bar)
    lead = np.where(scores >= bar, (lead + _AT_THRESHOLD) * novelty, lead)
    evidence = np.full(len(rows), _FOR_A_MISS)
    evidence[tracks] = np.clip(lead, _FOR_A_MISS, _MOST_A_FRAME)
    rows["evidence"] = np.maximum(rows["evidence"] + evidence, _DEEPEST_DOUBT)


def notice_travel(rows: Rows, tracks: Ints, expected: Floats, seen: Floats) -> None:
    """A track that has left its first place is no scenery, so the doubt of it is forgotten."""
    matched = rows[tracks]
    length = matched["sides"].max(1)
    smooth = (np.hypot(*(seen - expected).T) < _HOP * length + 1) & (matched["misses"] == 1)
    smooth &= matched["sightings"] > FEWEST_SIGHTINGS
    move = (expected - courses.mean(matched["course"])) / length[:, None]
    move /= np.maximum(np.hypot(*move.T) / _LONGEST_STRIDE, 1)[:, None]
    way = matched["way"] * np.exp(-matched["unseen"] / _SECONDS_OF_TRAVEL)[:, None]
    rows["way"][tracks] = way = way + move * smooth[:, None]
    new = tracks[(np.hypot(*way.T) > _TRAVEL) & ~matched["travelled"]]
    rows["travelled"][new] = True
    rows["evidence"][new] = np.maximum(rows["evidence"][new], 0)


def proven(rows: Rows) -> Mask:
    """Which tentative tracks are to be confirmed now."""
    ready = (rows["id"] < 0) & (rows["misses"] == 0) & (rows["evidence"] >= _PROOF)
    ready &= (rows["since_strong"] < WEAK_PATIENCE) & (rows["sightings"] >= FEWEST_SIGHTINGS)
    clear = rows["votes"].max(1) >= _CLEAR_CLASS * rows["votes"].sum(1)
    return ready & (clear | (rows["age"] > _WAIT_FOR_CLASS))


def worth_keeping(rows: Rows) -> Mask:
    return (rows["id"] > 0) | (rows["misses"] <= np.clip(rows["sightings"], *_TENTATIVE_MISSES))


def relabel(rows: Rows) -> Mask:
    """Give each track its leading class. A confirmed one changes only for a clear lead."""
    votes = rows["votes"]
    held = votes[np.arange(len(rows)), rows["label"]]
    changed = votes.max(1) > held * np.where(rows["id"] > 0, _RELABEL_LEAD, 1)
    rows["label"][changed] = votes[changed].argmax(1)
    return changed


def _log_odds(scores: Floats) -> Floats:
    scores = np.clip(scores, 1e-4, 1 - 1e-4)
    return np.log(scores / (1 - scores))
