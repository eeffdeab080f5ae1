"""Gives detections identities: starts, confirms, names and ends tracks."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from skyspeck.core.arrays import Boxes, Floats, Ints, Mask
from skyspeck.core.boxes import centres, clip, no_boxes, sides, sizes
from skyspeck.core.detections import Detections
from skyspeck.core.pairing import pairs_within
from skyspeck.video import courses, evidence
from skyspeck.video.evidence import Rows
from skyspeck.video.matching import Expected, Seen, match
from skyspeck.video.pace import Clock, DetectorHabits
from skyspeck.video.repeats import merge_repeats

WEAK_SHARE, FAINTEST = 0.25, 0.02
"""Detections count from this share of the threshold, unless that is a fainter score than this."""
PATIENCE, FRAMES_OF_PATIENCE = 2.0, 10
"""Seconds for which a confirmed track may go unseen, or frames if those last longer."""

_MOST_DOUBTFUL = 4
"""How many tracks without a recent strong detection are worth a search of their own."""
_CONFIRMED_ODDS, _TENTATIVE_ODDS, _DOUBTFUL_ODDS = 4, 1, 0.2
"""Of a track being detected again in the next frame."""
_MISSES_OUTSIDE = 3
_SECONDS_OF_SIZE = 0.2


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


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    """What one frame did to the tracks."""

    sightings: Detections
    """Of all tracks. A tentative one has a negative number."""
    confirmed: tuple[Track, ...]
    ended: tuple[Track, ...]
    relabelled: tuple[Track, ...]

    @property
    def found(self) -> Detections:
        """The sightings of confirmed tracks, with steadied boxes and each track's class."""
        assert self.sightings.tracks is not None
        return self.sightings[self.sightings.tracks > 0]


class Tracker:
    """Follows the objects of one video. Give `update` each frame's detections, down to `floor`.

    `threshold` is the score that a track must reach. With `hindsight`, a track's confirmation also
    adds it to that many earlier steps, so a step is final only after so many more.
    """

    def __init__(self, threshold: float, hindsight: int = 0) -> None:
        self.threshold = threshold
        self.floor = min(max(threshold * WEAK_SHARE, FAINTEST), threshold)
        self._rows = evidence.no_rows(1)
        self._names: tuple[str, ...] = ()
        self._clock, self._habits = Clock(), DetectorHabits()
        self._past: deque[Step] = deque(maxlen=hindsight)
        self._started = self._confirmed = 0

    def update(self, found: Detections, camera: Floats | None = None) -> Step:
        """`camera` is a (2, 3) affine map from the last frame's pixels to this one's."""
        self._names = found.names
        # A copy, so that Ctrl-C in here leaves `close` a whole state.
        rows = self._rows.copy() if len(self._rows) else evidence.no_rows(len(found.names))
        seconds = self._clock.tick(found.frame, found.time)
        for since in ("age", "unseen", "since_strong"):
            rows[since] += seconds
        rows["misses"] += 1
        if camera is not None:
            courses.carry(rows["course"], camera)
            rows["sides"] *= np.sqrt(abs(np.linalg.det(camera[:, :2])))
        patience = max(PATIENCE, FRAMES_OF_PATIENCE * self._clock.step)
        faded = (rows["id"] > 0) & (rows["since_strong"] > evidence.WEAK_PATIENCE)
        stale = faded | (rows["unseen"] > patience)
        ended, rows = self._tracks(rows, stale), rows[~stale]

        usable = (found.scores >= self.floor) & (sides(found.boxes) > 0).all(1)
        found, votes, spare = merge_repeats(found[usable], self.threshold)
        tracks, detections, gone = self._continue(rows, found)
        ended += self._tracks(rows, gone)
        spare[detections] = True
        new = np.flatnonzero(~spare)
        if len(new):
            tracks = np.concatenate([tracks, len(rows) + np.arange(len(new))])
            detections = np.concatenate([detections, new])
            rows = np.concatenate([rows, self._start(found.boxes[new], rows)], dtype=rows.dtype)
            gone = np.concatenate([gone, np.zeros(len(new), bool)])
        order = np.argsort(detections)
        tracks, found, votes = tracks[order], found[detections[order]], votes[detections[order]]

        self._note(rows, tracks, found, votes)
        relabelled = self._tracks(rows, evidence.relabel(rows))
        confirmed = self._tracks(rows, self._confirm(rows))
        boxes, labels, ids = (rows[field][tracks] for field in ("box", "label", "id"))
        sightings = replace(found, boxes=boxes.astype(np.float32), classes=labels, tracks=ids)
        step = Step(sightings, confirmed, ended, relabelled)
        self._past.append(step)
        self._rows = rows[~gone & evidence.worth_keeping(rows)]
        return step

    def close(self) -> tuple[Track, ...]:
        """End every open track."""
        rows, self._rows = self._rows, self._rows[:0]
        return self._tracks(rows, np.ones(len(rows), bool))

    def expected_boxes(self, time: float) -> Boxes:
        """Where tracks should be looked for at `time`: all but the most doubtful."""
        rows = self._rows
        wanted = ~_doubtful(rows)
        promise = rows["score_sum"] / rows["sightings"] * (1 + rows["travelled"]) * ~wanted
        wanted[np.argsort(-promise)[:_MOST_DOUBTFUL]] = True
        rows = rows[wanted]
        if not len(rows):
            return no_boxes()
        ahead = courses.predict(
            rows["course"], _size(rows), rows["unseen"] + self._clock.until(time)
        )
        # An object that strays further than this has moved, and motion gives it away.
        doubt = np.minimum(2 * np.sqrt(ahead["spread"][:, 1, :1]), 16)
        return _boxes(courses.mean(ahead), rows["sides"] + 2 * doubt)

    def _continue(self, rows: Rows, found: Detections) -> tuple[Ints, Ints, Mask]:
        """Move tracks to their detections. Gives the pairs, and which tracks left the frame."""
        strong = found.scores >= self.threshold
        if not len(rows):
            return np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, bool)
        size = _size(rows)
        ahead = courses.predict(rows["course"], size, rows["unseen"])
        noise = self._habits.centre_variance(size)
        odds = (
            np.select(
                [rows["id"] > 0, _doubtful(rows)],
                [_CONFIRMED_ODDS, _DOUBTFUL_ODDS],
                _TENTATIVE_ODDS,
            )
            / rows["misses"]
        )
        shares = rows["votes"] / rows["votes"].sum(1, keepdims=True)
        expected = Expected(ahead, rows["sides"], noise, odds, shares, rows["misses"] == 1)
        clutter = self._habits.clutter(strong, found.width * found.height)
        seen = Seen(centres(found.boxes), sides(found.boxes), found.classes, clutter)
        tracks, detections, _, shift = match(expected, seen)
        ahead["place"] += shift
        rows["course"]["place"] += shift
        evidence.notice_travel(rows, tracks, courses.mean(ahead[tracks]), seen.places[detections])
        rows["course"][tracks] = courses.correct(
            ahead[tracks], seen.places[detections], noise[tracks]
        )

        before, now = rows["sides"][tracks], seen.sides[detections]
        self._habits.learn(before, now, np.delete(strong, detections))
        pull = np.maximum(
            1 / (rows["sightings"][tracks] + 1),
            -np.expm1(-rows["unseen"][tracks] / _SECONDS_OF_SIZE),
        )
        slack = 4 * np.sqrt(noise[tracks, None])
        rows["sides"][tracks] = np.clip(
            before + pull[:, None] * (now - before), now - slack, now + slack
        )

        places = courses.mean(ahead)
        gone = ((places < 0) | (places > [found.width, found.height])).any(1)
        gone &= rows["misses"] >= _MISSES_OUTSIDE
        gone[tracks] = False
        return tracks, detections, gone

    def _start(self, boxes: Boxes, others: Rows) -> Rows:
        rows = np.zeros(len(boxes), others.dtype)
        places, size = centres(boxes), sizes(boxes)
        velocity = _neighbours_velocity(places, size, others[others["id"] > 0]["course"])
        rows["course"] = courses.start(places, size, self._habits.centre_variance(size), velocity)
        rows["sides"], rows["since_strong"] = sides(boxes), np.inf
        rows["id"] = -1 - self._started - np.arange(len(rows))
        rows["first_frame"], rows["first_time"] = self._clock.frame, self._clock.time
        self._started += len(rows)
        return rows

    def _note(self, rows: Rows, tracks: Ints, found: Detections, votes: Floats) -> None:
        """Record a sighting of each of `tracks`, and a miss of the others."""
        strong = found.scores >= self.threshold
        evidence.weigh(rows, tracks, found.scores, self.threshold, self._clock.novelty)
        rows["votes"][tracks] += votes
        rows["score_sum"][tracks] += found.scores
        rows["sightings"][tracks] += 1
        rows["misses"][tracks] = rows["unseen"][tracks] = rows["since_strong"][tracks[strong]] = 0
        rows["last_frame"][tracks], rows["last_time"][tracks] = self._clock.frame, self._clock.time
        boxes = _boxes(courses.mean(rows["course"][tracks]), rows["sides"][tracks])
        rows["box"][tracks] = clip(boxes, found.width, found.height)

    def _confirm(self, rows: Rows) -> Mask:
        ready = evidence.proven(rows)
        if not ready.any():
            return ready
        # Tentative numbers fall as rows are added, so their negatives are sorted.
        serials, labels = -rows["id"][ready], rows["label"][ready]
        ids = rows["id"][ready] = self._confirmed + 1 + np.arange(len(serials))
        self._confirmed += len(serials)
        for step in self._past:
            earlier = step.sightings.tracks
            assert earlier is not None
            same = np.isin(-earlier, serials)
            which = np.searchsorted(serials, -earlier[same])
            earlier[same], step.sightings.classes[same] = ids[which], labels[which]
        return ready

    def _tracks(self, rows: Rows, which: Mask) -> tuple[Track, ...]:
        """The confirmed ones of the chosen rows."""
        return tuple(
            Track(
                int(row["id"]),
                self._names[row["label"]],
                float(row["score_sum"] / row["sightings"]),
                int(row["first_frame"]),
                int(row["last_frame"]),
                float(row["first_time"]),
                float(row["last_time"]),
                tuple(row["box"].tolist()),
                int(row["sightings"]),
            )
            for row in rows[which & (rows["id"] > 0)]
        )


def _doubtful(rows: Rows) -> Mask:
    return (rows["id"] < 0) & (rows["since_strong"] >= 1)


def _neighbours_velocity(places: Floats, size: Floats, others: courses.Courses) -> Floats:
    """That of the nearest other object, if one is near: traffic and flocks move together."""
    there = courses.mean(others)
    rows, columns = pairs_within(places, 8 * size, there)
    far_first = np.argsort(-np.hypot(*(places[rows] - there[columns]).T))
    velocity = np.zeros((len(places), 2))
    velocity[rows[far_first]] = courses.mean(others, "velocity")[columns[far_first]]
    return velocity


def _size(rows: Rows) -> Floats:
    return np.sqrt(rows["sides"].prod(1))


def _boxes(places: Floats, lengths: Floats) -> Boxes:
    return np.concatenate([places - lengths / 2, places + lengths / 2], 1)
