"""Detection and tracking over a run of frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from skyspeck.core.arrays import Floats
from skyspeck.core.detections import Detections
from skyspeck.infer.detector import Detector
from skyspeck.media.video import Frame
from skyspeck.video.tracker import Track, Tracker


@dataclass(frozen=True, eq=False, slots=True)
class Tracked:
    """What one frame showed."""

    frame: Frame
    found: Detections
    """The confirmed tracks seen in this frame, each with its id and its track's class."""
    confirmed: tuple[Track, ...] = ()
    ended: tuple[Track, ...] = ()
    relabelled: tuple[Track, ...] = ()
    """Confirmed tracks whose class changed in this frame."""
    camera: Floats | None = None
    """(2, 3): maps the last frame's pixels to this one's, when the camera moved."""
    looked_at: float = 1
    """The share of the frame that the detector ran on."""
    closing: bool = False
    """This is no new frame: it repeats a live source's last one, only to end the open tracks."""

    @property
    def camera_moved(self) -> bool:
        return self.camera is not None


def follow(
    detector: Detector, frames: Iterable[Frame], *, live: bool = False, gate: bool = True
) -> Iterator[Tracked]:
    """Yield one result for each frame, in order.

    The last result ends every open track, also when `frames` raises or Ctrl-C arrives; the
    exception follows it. With `live`, a result never waits for the next frame, so the open tracks
    end in one extra result, marked `closing`. Without `gate`, every frame is searched whole.
    """
    tracker = Tracker(detector.conf)
    last: Tracked | None = None
    fault: BaseException | None = None
    try:
        for frame in frames:
            found, confirmed, ended = tracker.update(detector(frame))
            held, last = last, Tracked(frame, found, tuple(confirmed), tuple(ended))
            if live:
                yield last
            elif held:
                yield held
    except (Exception, KeyboardInterrupt) as error:
        fault = error
    if last:
        ended = tracker.close()
        if not live:
            yield replace(last, ended=(*last.ended, *ended))
        elif ended:
            yield Tracked(last.frame, last.found[:0], ended=tuple(ended), closing=True)
    if fault:
        raise fault
