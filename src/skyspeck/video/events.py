"""Which tracks are worth an event: those outside the masks, and of the wanted classes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from skyspeck.core.boxes import centres
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.video.following import Tracked
from skyspeck.video.tracker import Track
from skyspeck.video.zones import Shape

Listener: TypeAlias = Callable[[dict[str, Any]], None]
"""Takes a line of `events.jsonl`."""


@dataclass(frozen=True, slots=True)
class Event:
    kind: Literal["confirmed", "ended"]
    track: Track
    frame: int
    time: float
    position: tuple[float, float] | None
    """Latitude and longitude at the last sighting."""

    def to_json(self) -> dict[str, Any]:
        track = self.track
        return {
            "event": self.kind,
            "frame": self.frame,
            "time": self.time,
            "track": track.id,
            "label": track.label,
            "confidence": round(track.confidence, 5),
            "box": [round(side, 2) for side in track.box],
            "first_time": track.first_time,
            "last_time": track.last_time,
            **dict(zip(("lat", "lon"), self.position or (), strict=False)),
        }


class Seen(NamedTuple):
    found: Detections
    """Without what the masks cover."""
    events: list[Event]
    ended: list[Track]
    """Of any class, if they were ever outside the masks."""


@dataclass(slots=True)
class _Open:
    track: Track | None = None
    """None until it is confirmed."""
    last: tuple[Detections, int] | None = None
    """The last sighting outside the masks: the result, and the row in it."""
    emerged: tuple[int, float] | None = None
    masked: int = 0
    announced: bool = False


class Watch:
    """Call it with each result in turn.

    A track's `confirmed` event waits until it is outside the masks and has a wanted class. So a
    drone that rises from behind a masked tree, or was first taken for a bird, still raises one.
    """

    def __init__(
        self, names: Sequence[str], classes: Iterable[str] = (), shapes: Iterable[Shape] = ()
    ) -> None:
        self._wanted = _chosen_classes(classes, names)
        self._masks = [shape for shape in shapes if shape.kind == "mask"]
        self._open: dict[int, _Open] = {}

    def __call__(self, step: Tracked) -> Seen:
        found, seen = self._unmasked(step.found), []
        for row, number in enumerate([] if found.tracks is None else found.tracks.tolist()):
            state = self._open.setdefault(number, _Open())
            if state.masked and not state.last:
                state.emerged = step.frame.index, step.frame.time
            state.last = found, row
            seen.append(state)
        for track in (*step.confirmed, *step.relabelled, *step.ended):
            state = self._open.setdefault(track.id, _Open())
            state.track = track
            seen.append(state)

        events, ended = [], []
        for state in seen:
            fresh = not state.announced and state.last
            if fresh and state.track and state.track.label in self._wanted:
                state.announced = True
                events.append(_event("confirmed", state, step))
        for track in step.ended:
            state = self._open.pop(track.id)
            if state.last:
                event = _event("ended", state, step)
                ended.append(event.track)
                events += [event] * state.announced
        return Seen(found, events, ended)

    def _unmasked(self, found: Detections) -> Detections:
        if not self._masks or found.tracks is None:
            return found
        covered = np.any([mask.holds(centres(found.boxes)) for mask in self._masks], axis=0)
        for number in found.tracks[covered].tolist():
            self._open.setdefault(number, _Open()).masked += 1
        return found[~covered]


def _event(kind: Literal["confirmed", "ended"], state: _Open, step: Tracked) -> Event:
    """With the track as far as it was seen outside the masks."""
    assert state.track and state.last
    track, (found, row) = state.track, state.last
    first_frame, first_time = state.emerged or (track.first_frame, track.first_time)
    track = replace(
        track,
        first_frame=first_frame,
        first_time=first_time,
        last_frame=found.frame or 0,
        last_time=found.time or 0.0,
        box=tuple(found.boxes[row].tolist()),
        sightings=max(track.sightings - state.masked, 1),
    )
    position = None
    if found.positions is not None and not np.isnan(found.positions[row, 0]):
        position = tuple(found.positions[row].round(8).tolist())
    return Event(kind, track, step.frame.index, step.frame.time, position)


def _chosen_classes(classes: Iterable[str], names: Sequence[str]) -> set[str]:
    """In any letter case. An item may list several, with commas."""
    known = {name.casefold(): name for name in names}
    chosen = set()
    for item in [classes] if isinstance(classes, str) else classes:
        for part in [item] if item.casefold() in known else item.split(","):
            if (name := known.get(part.strip().casefold())) is None:
                raise SkyspeckError(f"--event-class {part}: choose from {', '.join(names)}")
            chosen.add(name)
    return chosen or set(names)
