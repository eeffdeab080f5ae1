"""A tracking run's annotated video, snapshots and page."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from skyspeck.core.arrays import Boxes, Pixels
from skyspeck.core.detections import Detections
from skyspeck.jobs.background import background
from skyspeck.jobs.folder import PICTURES, REPORT, SNAPSHOTS, make_subfolder
from skyspeck.jobs.track_run import TrackingRun
from skyspeck.media.draw import PIXELS_PER_SCALE, draw_boxes
from skyspeck.media.images import write_image
from skyspeck.media.lettering import caption_plate
from skyspeck.media.video import VideoWriter
from skyspeck.report.page import crop_around
from skyspeck.report.tracking import Timeline
from skyspeck.video import Track
from skyspeck.video.counts import Crossing
from skyspeck.video.events import Event
from skyspeck.video.zones import Shape

if TYPE_CHECKING:
    from skyspeck.infer.detector import Detector

SNAPSHOT_SIDE = 192
BETTER = 0.05
"""By how much a sighting's score must beat the kept one's, so that few frames are cropped."""
CRF = 22
SHAPE_COLOURS = {"line": (255, 255, 255), "zone": (255, 255, 255), "mask": (150, 150, 150)}


@dataclass(slots=True)
class _Sighting:
    score: float
    crop: Pixels
    box: Boxes


class TrackPictures(ExitStack):
    """Closing it completes the video, and then writes the page."""

    def __init__(
        self, run: TrackingRun, detector: "Detector", shapes: Sequence[Shape], video: str | None
    ) -> None:
        super().__init__()
        self._run, self._detector, self._shapes = run, detector, shapes
        self._best: dict[int, _Sighting] = {}
        self._confirmed_at: dict[int, float] = {}
        make_subfolder(run.folder, SNAPSHOTS)
        self._timeline = self.enter_context(Timeline(detector.card))
        self.callback(self._write_page)
        if video:
            run.video = make_subfolder(run.folder, PICTURES) / f"{video}.mp4"
            self._writer = VideoWriter(run.video, CRF, growing=run.live)
            # Unlike a `with` block, this keeps the part of the video that came before an error.
            self.callback(self._writer.__exit__, None, None, None)
            self._submit = self.enter_context(background(1))

    def add_frame(self, found: Detections, pixels: Pixels) -> None:
        if self._run.video:
            self._submit(self._encode, found, pixels)

    def keep_best(self, found: Detections, pixels: Pixels) -> None:
        """An object has left the frame by the time that its track ends, so a crop is kept."""
        tracks = [] if found.tracks is None else found.tracks.tolist()
        for row, (track, score) in enumerate(zip(tracks, found.scores.tolist(), strict=True)):
            if track not in self._best or score > self._best[track].score + BETTER:
                crop, box = crop_around(pixels, found.boxes[row], SNAPSHOT_SIDE)
                self._best[track] = _Sighting(score, crop, box)

    def save_snapshot(self, event: Event) -> str:
        """The track's best sighting so far. Returns its path within the run's folder."""
        if event.kind == "confirmed":
            self._confirmed_at[event.track.id] = event.time
        return self._save(event.track, event.kind)

    def end(self, track: Track, crossings: Sequence[Crossing]) -> None:
        confirmed_at = self._confirmed_at.pop(track.id, None)
        if confirmed_at is None:
            self._save(track, "ended")
        del self._best[track.id]
        self._timeline.add(track, confirmed_at, crossings)

    def _save(self, track: Track, moment: str) -> str:
        best, path = self._best[track.id], f"{SNAPSHOTS}/{track.id}-{moment}.jpg"
        classes = np.array([self._detector.card.classes.index(track.label)])
        write_image(self._run.folder / path, draw_boxes(best.crop, best.box, classes))
        return path

    def _encode(self, found: Detections, pixels: Pixels) -> None:
        if len(found) or self._shapes:
            tracks = [] if found.tracks is None else found.tracks.tolist()
            captions = [
                f"{label} #{each}" for label, each in zip(found.labels, tracks, strict=True)
            ]
            pixels = draw_boxes(pixels, found.boxes, found.classes, captions)
        for shape in self._shapes:
            _draw_shape(pixels, shape)
        if found.frame == 0 and found.time:
            self._writer.write(pixels, 0.0)  # It stands in for lost frames, so all times agree.
        self._writer.write(pixels, found.time or 0.0)

    def _write_page(self) -> None:
        run = self._run
        run.report = self._timeline.write_page(
            run.folder / REPORT,
            source=run.source,
            summary=run.summary,
            seconds=run.seconds,
            counts=run.counts,
            crossings=run.crossings,
            gaps=run.gaps,
            notes=[*run.errors, *run.notes],
            video=run.video and run.video.relative_to(run.folder).as_posix(),
            snapshots=SNAPSHOTS,
        )


def _draw_shape(pixels: Pixels, shape: Shape) -> None:
    height, width = pixels.shape[:2]
    scale, ink = 1 + max(width, height) // PIXELS_PER_SCALE, SHAPE_COLOURS[shape.kind]
    corners = shape.points.round().astype(np.int32)
    # A dark edge keeps a light line visible against the sky.
    for colour, thickness in (((0, 0, 0), scale + 1), (ink, scale)):
        cv2.polylines(pixels, [corners], shape.kind != "line", colour, thickness)
    plate = caption_plate(shape.name, ink, scale)[:height, :width]
    tall, wide = plate.shape[:2]
    x, y = corners[0].clip(0, (width - wide, height - tall))
    pixels[y : y + tall, x : x + wide] = plate
