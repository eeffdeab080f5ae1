"""A video, webcam or stream to tracks, events, counts, positions, a video and a report."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder
from skyspeck.core.progress import log, tracked
from skyspeck.core.stopping import stop_on_signals
from skyspeck.geo import Overrides
from skyspeck.jobs.background import background
from skyspeck.jobs.formats import choose_formats
from skyspeck.jobs.sources import find_sources
from skyspeck.jobs.track_formats import TRACK_FORMATS
from skyspeck.jobs.track_results import Results, Wanted
from skyspeck.jobs.track_run import TrackingRun
from skyspeck.media.footage import Footage
from skyspeck.media.streams import Connection
from skyspeck.media.video import Frame
from skyspeck.video import follow
from skyspeck.video.events import Listener, Watch
from skyspeck.video.webhook import Webhook
from skyspeck.video.zones import Drawn, read_shapes

if TYPE_CHECKING:
    from skyspeck.infer.detector import Detector


def track_video(
    source: str | Path | int,
    detector: "Detector",
    out: str | Path | None = None,
    *,
    duration: float | None = None,
    event_classes: Iterable[str] = (),
    masks: Iterable[Drawn] = (),
    lines: Iterable[Drawn] = (),
    zones: Iterable[Drawn] = (),
    webhook: str | None = None,
    on_event: Listener | None = None,
    camera: Overrides | None = None,
    connection: Connection | None = None,
    formats: str | Iterable[str] = (),
    pictures: bool = True,
    video: bool = True,
    gate: bool = True,
    overwrite: bool = False,
    stop: threading.Event | None = None,
) -> TrackingRun:
    """Follow the objects in a video file, a webcam (its number) or an RTSP or HTTP address.

    The run ends with a recording, after `duration` seconds, or when `stop` is set. Without `stop`,
    Ctrl-C and SIGTERM end it too, and take their usual effect once every file is complete. Damage
    in a recording is logged and listed in the result's `errors`. `on_event` gets each line of
    `events.jsonl` once it is on disk, in another thread; unlike `webhook`, it holds the run up.
    """
    if duration is not None and not duration > 0:
        raise SkyspeckError(f"--duration {duration:g}: must be more than 0 seconds")
    names = detector.card.classes
    shapes = read_shapes(lines, zones, masks)
    watch = Watch(names, event_classes, shapes)
    chosen = choose_formats(formats, names, TRACK_FORMATS)
    hook = Webhook(webhook) if webhook else None
    if out is not None and Path(out).exists():
        output_folder(out, "track", overwrite)

    with ExitStack() as outer:
        stop = stop or outer.enter_context(stop_on_signals(resend=True))
        footage = outer.enter_context(Footage(source, connection, stop.is_set))
        if footage.is_file:
            find_sources(footage.name, out)
        frames = footage.frames(duration)
        # Nothing on disk changes until there is a frame.
        if (first := next(frames, None)) is None:
            raise SkyspeckError(f"{footage.name}: stopped before its first frame")
        for shape in shapes:
            shape.check_within(*first.pixels.shape[1::-1])
        run = TrackingRun(output_folder(out, "track", overwrite), footage.name, bool(footage.live))
        name = Path(footage.name).stem if footage.is_file else "stream"
        wanted = Wanted(name, chosen, pictures, video, shapes, camera)
        listeners = [each for each in (hook and hook.send, on_event) if each]

        with hook or nullcontext(), Results(run, detector, watch, wanted, listeners) as results:
            if footage.live:
                footage.live.report_gaps(results.add_gap)
                log.info("Watching %s. Results go to %s. Ctrl-C stops.", run.source, run.folder)
            frames = _until_damage(itertools.chain([first], frames), run)
            steps = follow(detector, frames, live=run.live, gate=gate)
            with closing(footage), closing(steps), background(1) as submit:
                for step in tracked(steps, "Tracking", footage.stated_frames):
                    submit(results.add, step)
            run.stopped = stop.is_set()
        run.undelivered = hook.undelivered if hook else 0
    return run


def _until_damage(frames: Iterator[Frame], run: TrackingRun) -> Iterator[Frame]:
    try:
        yield from frames
    except SkyspeckError as error:
        run.errors.append(str(error))
        log.error("error: %s", error)
