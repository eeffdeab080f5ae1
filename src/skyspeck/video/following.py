"""Detection and tracking over a run of frames."""

import copy
import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from skyspeck.core.arrays import Floats
from skyspeck.core.detections import Detections
from skyspeck.core.threads import threaded_map
from skyspeck.infer.detector import Detector
from skyspeck.infer.overview import any_large
from skyspeck.infer.tiles import SMALLEST_WINDOW
from skyspeck.media.video import Frame
from skyspeck.video.gate import Gate, Look
from skyspeck.video.tracker import Step, Track, Tracker

HINDSIGHT = 8
"""Frames for which a file's results wait, so that they can show a track from its start."""


@dataclass(frozen=True, eq=False, slots=True)
class Tracked:
    """What one frame showed."""

    frame: Frame
    found: Detections
    """The tracks seen in this frame, each with its id and its track's class. In a file, a track
    shows here up to `HINDSIGHT` frames before it is in `confirmed`."""
    confirmed: tuple[Track, ...] = ()
    ended: tuple[Track, ...] = ()
    relabelled: tuple[Track, ...] = ()
    """Confirmed tracks whose class changed in this frame."""
    camera: Floats | None = None
    """(2, 3): maps the last frame's pixels to this one's, when the camera moved."""
    gated: bool = False
    """Only parts of the frame were chosen for searching."""
    closing: bool = False
    """This is no new frame: it repeats a live source's last one, only to end the open tracks."""

    @property
    def camera_moved(self) -> bool:
        return self.camera is not None


def follow(
    detector: Detector, frames: Iterable[Frame], *, live: bool = False, gate: bool = True
) -> Generator[Tracked, None, None]:
    """Yield one result for each frame, in order.

    The last result ends every open track, also when `frames` raises or Ctrl-C arrives; the
    exception follows it. With `live`, a result never waits for a later frame, so the open tracks
    end in one extra result, marked `closing`. Without `gate`, every frame is searched whole.
    Unless `live`, another thread draws from `frames`.
    """
    tracker = Tracker(detector.conf, 0 if live else HINDSIGHT)
    keen = copy.copy(detector)
    keen.conf = tracker.floor
    faults: list[BaseException] = []
    held: deque[tuple[Look, Step]] = deque()
    last: Tracked | None = None
    # An export of one fixed shape takes as long for a small region as for a frame.
    looks = _looks(frames, Gate(gate and not detector.view.shape), detector, faults)
    try:
        with closing(looks if live else _read_ahead(looks)) as coming:
            for look, found in _search(keen, coming, tracker, live):
                held.append((look, tracker.update(found, look.camera)))
                if len(held) > (0 if live else HINDSIGHT):
                    yield (last := _result(*held.popleft()))
    except (Exception, KeyboardInterrupt) as error:
        faults.append(error)
    ended = tracker.close()
    while held:
        result = _result(*held.popleft())
        yield result if held else replace(result, ended=result.ended + ended)
        last = None
    if last and ended:
        yield Tracked(last.frame, last.found[:0], ended=ended, closing=True)
    if faults:
        raise faults[0]


def _result(look: Look, step: Step) -> Tracked:
    news = (step.confirmed, step.ended, step.relabelled)
    return Tracked(look.frame, step.found, *news, look.camera, look.regions is not None)


def _looks(
    frames: Iterable[Frame], gate: Gate, detector: Detector, faults: list[BaseException]
) -> Generator[Look, None, None]:
    """A fault is set aside, so that the frames on their way through the detector still finish."""
    try:
        for frame in frames:
            height, width = frame.pixels.shape[:2]
            yield gate.look(frame, detector.view.scale_for(width, height))
    except (Exception, KeyboardInterrupt) as error:
        faults.append(error)


def _read_ahead(looks: Iterator[Look]) -> Generator[Look, None, None]:
    """Decode and gate the next frames while the detector works on this one."""
    for look in threaded_map(lambda _: next(looks, None), itertools.count(), workers=1):
        if look is None:
            return
        yield look


def _search(
    detector: Detector, looks: Iterable[Look], tracker: Tracker, live: bool
) -> Iterator[tuple[Look, Detections]]:
    """Whole frames of a file run several at once. Regions depend on the frame before."""
    for overlapped, run in itertools.groupby(looks, lambda look: look.regions is None and not live):
        if overlapped:
            yield from _search_together(detector, run)
            continue
        for look in run:
            yield _search_alone(detector, look, tracker)


def _search_alone(detector: Detector, look: Look, tracker: Tracker) -> tuple[Look, Detections]:
    frame = look.frame
    height, width = frame.pixels.shape[:2]
    if look.regions is not None:
        expected, scale = tracker.expected_boxes(frame.time), detector.view.scale_for(width, height)
        regions = np.concatenate([look.regions, expected])
        if len(regions) * (SMALLEST_WINDOW / scale) ** 2 < width * height:
            overview = look.overview or any_large(expected * scale)
            found = detector.detect_regions(frame.pixels, regions, overview=overview)
            return look, replace(found, source=frame.source, frame=frame.index, time=frame.time)
    return look._replace(regions=None), detector(frame)


def _search_together(
    detector: Detector, looks: Iterable[Look]
) -> Iterator[tuple[Look, Detections]]:
    # Not `itertools.tee`, which frees its items in blocks of 57.
    waiting: deque[Look] = deque()

    def frames() -> Iterator[Frame]:
        for look in looks:
            waiting.append(look)
            yield look.frame

    for found in detector.stream(frames()):
        yield waiting.popleft(), found
