"""Gives detections identities."""

from dataclasses import dataclass, replace

import numpy as np

from skyspeck.core.boxes import centres, sizes
from skyspeck.core.detections import Detections


@dataclass(frozen=True, slots=True)
class Track:
    """One object, as known so far."""

    id: int
    label: str
    """Decided over the track's life, so it may differ between confirmation and end."""
    confidence: float
    """The mean score of its detections."""
    first_frame: int
    last_frame: int
    """The last in which it was seen."""
    first_time: float
    last_time: float
    box: tuple[float, float, float, float]
    """Where it was last seen."""
    sightings: int
    """In how many frames it was seen."""


class Tracker:
    def __init__(self, threshold: float) -> None:
        self._threshold, self._count = threshold, 0
        self._open: dict[int, Track] = {}

    def update(self, found: Detections) -> tuple[Detections, list[Track], list[Track]]:
        found = found[found.scores >= self._threshold]
        frame, time = found.frame or 0, found.time or 0
        free, ids, confirmed = dict(self._open), [], []
        for box, score, label in zip(found.boxes, found.scores, found.labels, strict=True):
            gaps = {
                i: np.hypot(*(centres(np.array(t.box)) - centres(box))) for i, t in free.items()
            }
            near = min(gaps, key=gaps.__getitem__, default=0)
            if near and gaps[near] < 3 * sizes(box):
                old = free.pop(near)
                track = replace(old, last_frame=frame, last_time=time, box=tuple(box.tolist()))
                track = replace(track, sightings=old.sightings + 1)
            else:
                self._count += 1
                when = (frame, frame, time, time)
                track = Track(self._count, label, float(score), *when, tuple(box.tolist()), 1)
                confirmed.append(track)
            self._open[track.id] = track
            ids.append(track.id)
        ended = [self._open.pop(i) for i, track in free.items() if time - track.last_time > 1]
        return replace(found, tracks=np.array(ids, np.int64)), confirmed, ended

    def close(self) -> list[Track]:
        ended, self._open = list(self._open.values()), {}
        return ended
