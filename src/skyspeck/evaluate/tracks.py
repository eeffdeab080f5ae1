"""Scores tracks against true ones: HOTA (Luiten et al., IJCV 2021) and IDF1 (Ristani et al., 2016).

Classes are not compared. The results equal TrackEval's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skyspeck.core.arrays import Boxes, Floats, Ints, Mask
from skyspeck.core.boxes import ious
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.pairing import best_pairs

_ROUNDING = 1e-9
_HOTA_IOUS = np.arange(1, 20) / 20 - _ROUNDING
_IDF1_IOU = 0.5 - _ROUNDING


class TrackedBoxes(NamedTuple):
    """The objects of one frame."""

    boxes: Boxes
    tracks: Ints


@dataclass(frozen=True, slots=True)
class TrackScores:
    """In percent."""

    hota: float
    detection: float
    """DetA: how well the boxes are found."""
    association: float
    """AssA: how well the found boxes keep their identities."""
    idf1: float


def score_tracks(
    videos: Iterable[tuple[Sequence[TrackedBoxes], Sequence[TrackedBoxes]]],
) -> TrackScores:
    """Each video is a pair: the true objects of every frame, and the found ones."""
    counts = np.zeros((4, len(_HOTA_IOUS)))
    for truth, found in videos:
        if len(truth) != len(found):
            raise SkyspeckError(f"tracks of {len(found)} frames do not fit {len(truth)} true ones")
        if truth:
            counts += _count(truth, found)
    boxes, hits, agreement, identity_hits = counts
    detection = hits / np.maximum(boxes - hits, 1)
    association = agreement / np.maximum(hits, 1)
    idf1 = 2 * identity_hits / np.maximum(boxes, 1)
    shares = (np.sqrt(detection * association), detection, association, idf1)
    return TrackScores(*(100 * float(share.mean()) for share in shares))


def _count(truth: Sequence[TrackedBoxes], found: Sequence[TrackedBoxes]) -> Floats:
    """Rows of boxes, hits, their summed association, and identity hits. A column for each IoU."""
    rows, columns, overlap, share = _overlaps(truth, found)
    (true_track, true_length), (found_track, found_length) = _numbered(truth), _numbered(found)
    links, link = np.unique(
        np.stack([true_track[rows], found_track[columns]]), axis=1, return_inverse=True
    )
    lengths = true_length[links[0]] + found_length[links[1]]

    def per_link(weights: Floats | Mask, which: Ints | slice = slice(None)) -> Floats:
        return np.bincount(link[which], weights[which], len(lengths)).astype(float)

    alignment = per_link(share) / (lengths - per_link(share))
    gains = alignment[link] * overlap
    frame_ends = np.searchsorted(rows, np.cumsum([len(frame.tracks) for frame in truth]))
    matched = np.concatenate(
        [
            pairs[best_pairs(rows[pairs], columns[pairs], gains[pairs])]
            for pairs in np.split(np.arange(len(rows)), frame_ends)
        ]
    )
    hits = np.array([per_link(overlap >= least, matched) for least in _HOTA_IOUS])
    together = per_link(overlap >= _IDF1_IOU)
    identity_hits = together[best_pairs(links[0], links[1], together)].sum()
    boxes = len(true_track) + len(found_track)
    agreement = (hits**2 / (lengths - hits)).sum(1)
    return np.array(np.broadcast_arrays(boxes, hits.sum(1), agreement, identity_hits))


def _overlaps(
    truth: Sequence[TrackedBoxes], found: Sequence[TrackedBoxes]
) -> tuple[Ints, Ints, Floats, Floats]:
    """Each true and found box that overlap, numbered through the video; their IoU; and that IoU's
    share of all that the two boxes have.
    """
    parts, true_before, found_before = [], 0, 0
    for true, seen in zip(truth, found, strict=True):
        table = ious(true.boxes.astype(float), seen.boxes.astype(float))
        rows, columns = np.nonzero(table)
        overlap = table[rows, columns]
        share = overlap / (table.sum(1)[rows] + table.sum(0)[columns] - overlap)
        parts.append((rows + true_before, columns + found_before, overlap, share))
        true_before, found_before = true_before + len(true.boxes), found_before + len(seen.boxes)
    rows, columns, overlap, share = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, overlap, share


def _numbered(frames: Sequence[TrackedBoxes]) -> tuple[Ints, Ints]:
    """Each box's track, renumbered from 0, and each track's number of boxes."""
    tracks = np.concatenate([frame.tracks for frame in frames])
    return np.unique(tracks, return_inverse=True, return_counts=True)[1:]
