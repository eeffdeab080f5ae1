"""Writes a tracking run's files as its frames come."""

import json
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from skyspeck.core.progress import log
from skyspeck.geo import GeoJson, Locator, Overrides
from skyspeck.jobs import folder as layout
from skyspeck.jobs.formats import csv_table, open_text, spreadsheet_text
from skyspeck.jobs.track_formats import TRACK_FORMATS
from skyspeck.jobs.track_run import TrackingRun
from skyspeck.media.live import Gap
from skyspeck.video import Track, Tracked
from skyspeck.video.counts import Counts
from skyspeck.video.events import Listener, Watch
from skyspeck.video.zones import ANYWHERE, Shape

if TYPE_CHECKING:
    from skyspeck.infer.detector import Detector
    from skyspeck.jobs.track_pictures import TrackPictures

TRACK_COLUMNS = (
    *("track", "label", "confidence", "first_time", "last_time"),
    *("first_frame", "last_frame", "sightings"),
)
MOVING_CAMERA = 0.1
"""The share of frames with camera movement from which lines and zones earn a warning."""


@dataclass(frozen=True)
class Wanted:
    name: str
    """Of the video and MOT files, without a suffix."""
    formats: list[str]
    pictures: bool
    video: bool
    shapes: list[Shape]
    camera: Overrides | None


class Results(ExitStack):
    """Give it each result in order. However its `with` block ends, every file is then complete."""

    def __init__(
        self,
        run: TrackingRun,
        detector: "Detector",
        watch: Watch,
        wanted: Wanted,
        listeners: Sequence[Listener],
    ) -> None:
        super().__init__()
        self._run, self._detector, self._watch = run, detector, watch
        self._wanted, self._listeners = wanted, listeners
        self._locator, self._counts = Locator(wanted.camera), Counts(wanted.shapes)
        self._pictures: TrackPictures | None = None
        self._event_lock = threading.Lock()

    def __enter__(self) -> Self:
        run, wanted, keep = self._run, self._wanted, self.enter_context
        folder, names = run.folder, self._detector.card.classes
        shown = (layout.PICTURES, layout.SNAPSHOTS) if wanted.pictures else ()
        layout.clear_results(folder, {*wanted.formats, *shown})
        if wanted.pictures:
            from skyspeck.jobs.track_pictures import TrackPictures

            video = wanted.name if wanted.video else None
            self._pictures = keep(TrackPictures(run, self._detector, wanted.shapes, video))
        self._writers = [keep(TRACK_FORMATS[name](folder, names)) for name in wanted.formats]
        self._events = keep(open_text(run.events))
        self._map = keep(GeoJson(folder / layout.TRACK_MAP))
        self._add_track = keep(csv_table(folder / layout.TRACKS, TRACK_COLUMNS))
        if any(shape.kind != "mask" for shape in wanted.shapes):
            columns = "time", "frame", "track", "label", "place", "direction"
            self._add_crossings = keep(csv_table(folder / layout.CROSSINGS, columns))
        self.callback(self._sum_up)
        return self

    def add(self, step: Tracked) -> None:
        run, frame = self._run, step.frame
        if not step.closing:
            step = replace(step, found=self._locator(step.found))
        found, events, ended = self._watch(step)
        self._counts.see(found)
        self._map.extend_tracks(found)
        if self._pictures:
            self._pictures.keep_best(found, frame.pixels)
        for event in events:
            snapshot = self._pictures.save_snapshot(event) if self._pictures else None
            self._announce(event.to_json() | {"snapshot": snapshot})
            if run.live and event.kind == "confirmed":
                log.info("%.1f s: %s #%d", event.time, event.track.label, event.track.id)
        for track in ended:
            self._end(track)
        if not step.closing:
            run.frames, run.moved = run.frames + 1, run.moved + step.camera_moved
            run.seconds, run.skipped = frame.time, frame.index + 1 - run.frames
            for write in self._writers:
                write(found, self._wanted.name)
            if self._pictures:
                self._pictures.add_frame(found, frame.pixels)

    def add_gap(self, gap: Gap) -> None:
        """Thread-safe."""
        if gap.seconds is None:
            where = f"{self._run.source}: gap at {gap.time:.1f} s"
            log.warning("%s (%s); will reconnect until it is back", where, gap.cause)
            self._announce({"event": "gap_started", "time": gap.time, "cause": gap.cause})
        else:
            log.warning("%s: the gap lasted %.1f s", self._run.source, gap.seconds)
            self._run.gaps.append(gap)
            time = round(gap.time + gap.seconds, 6)
            self._announce({"event": "gap_ended", "time": time, "seconds": gap.seconds})

    def _announce(self, fields: dict[str, Any]) -> None:
        line = {"event": fields["event"], "source": self._run.source, **fields}
        if self._run.live:
            line["clock"] = datetime.now().astimezone().isoformat(timespec="milliseconds")
        with self._event_lock:
            self._events.write(json.dumps(line, ensure_ascii=False) + "\n")
            self._events.flush()
            for listener in self._listeners:
                listener(line)

    def _end(self, track: Track) -> None:
        facts = {"track": track.id, **{name: getattr(track, name) for name in TRACK_COLUMNS[1:]}}
        facts["confidence"] = round(track.confidence, 5)
        label = spreadsheet_text(track.label)
        self._add_track([list((facts | {"label": label}).values())])
        self._map.end_track(track.id, facts | {"source": self._run.source})
        if crossings := self._counts.end(track.id, track.label):
            self._add_crossings(
                [
                    each.time,
                    each.frame,
                    track.id,
                    label,
                    spreadsheet_text(each.place),
                    each.direction,
                ]
                for each in crossings
            )
        if self._pictures:
            self._pictures.end(track, crossings)

    def _sum_up(self) -> None:
        run, rows = self._run, self._counts.rows()
        run.counts = self._counts.objects
        run.crossings = [row for row in rows if row[0] != ANYWHERE]
        run.geojson = self._map.path if self._map.written else None
        run.notes += self._locator.notes
        if self._wanted.shapes and run.moved > MOVING_CAMERA * run.frames:
            share = f"{run.moved / run.frames:.0%}"
            note = f"the camera moved in {share} of the frames; lines, zones and masks move with it"
            run.notes.append(note)
            log.warning("note: %s", note)
        with csv_table(run.folder / layout.COUNTS, ("place", "direction", "label", "count")) as add:
            add([*map(spreadsheet_text, row[:3]), row[3]] for row in rows)
