"""Annotated pictures and videos, and the gallery's share of them."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from skyspeck.core.arrays import Pixels
from skyspeck.core.detections import Detections
from skyspeck.core.threads import usable_cores
from skyspeck.jobs.background import background
from skyspeck.jobs.folder import GALLERY, PICTURES, make_subfolder
from skyspeck.jobs.rasters import Overview
from skyspeck.media.draw import draw_boxes
from skyspeck.media.images import write_image
from skyspeck.media.video import VideoWriter
from skyspeck.report.detection import MOST_PICTURES, Gallery

QUALITY = 90
MOST_WORKERS = 6
"""Each holds a few full-size pictures."""


def annotate(found: Detections, pixels: Pixels) -> Pixels:
    scores = found.scores.tolist()
    captions = [f"{label} {score:.2f}" for label, score in zip(found.labels, scores, strict=True)]
    return draw_boxes(pixels, found.boxes, found.classes, captions)


def _best_score(found: Detections) -> float:
    return float(found.scores.max(initial=0))


class _Clip(ExitStack):
    """An annotated video. Its first frame, and its best of each second, are passed to `show`."""

    def __init__(self, path: Path, show: Callable[[Detections, Pixels, Path], None]) -> None:
        super().__init__()
        self._path, self._show = path, show
        self._writer = self.enter_context(VideoWriter(path))
        self._second: int | None = None
        self._best: tuple[Detections, Pixels] | None = None
        self.callback(self._show_best)

    def add(self, found: Detections, pixels: Pixels) -> None:
        time = found.time or 0.0
        self._writer.write(annotate(found, pixels), time)
        to_beat = 0.0 if self._second is not None else -1.0
        if int(time) != self._second:
            self._show_best()
            self._second = int(time)
        if _best_score(found) > (_best_score(self._best[0]) if self._best else to_beat):
            self._best = found, pixels

    def _show_best(self) -> None:
        if self._best:
            self._show(*self._best, self._path)
        self._best = None


class Pictures(ExitStack):
    """Takes results in order. Stills are drawn and encoded in other threads."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._home = make_subfolder(folder, PICTURES)
        self.gallery = Gallery(make_subfolder(folder, GALLERY))
        self._submit = self.enter_context(background(min(usable_cores(), MOST_WORKERS)))
        self._open_clip = self.enter_context(ExitStack())
        self._clip: _Clip | None = None
        self._source: str | None = None

    def add(self, found: Detections, pixels: Pixels, name: str) -> None:
        if found.source != self._source:
            self._open_clip.close()
            self._clip, self._source = None, found.source
        if found.frame is None:
            path = self._new_path(f"{name}.jpg")
            self._submit(lambda: write_image(path, annotate(found, pixels), quality=QUALITY))
            self._show(found, pixels, path)
            return
        if self._clip is None:
            clip = _Clip(self._new_path(f"{name}.mp4"), self._show)
            self._clip = self._open_clip.enter_context(clip)
        self._clip.add(found, pixels)

    def add_raster(self, found: Detections, overview: Overview, name: str) -> None:
        pixels, path = overview.pixels, self._new_path(f"{name}.jpg")
        scale = pixels.shape[1] / found.width
        # On a reduced overview, captions would bury the ground.
        drawn = (
            annotate(found, pixels)
            if scale == 1
            else draw_boxes(pixels, found.boxes * scale, found.classes)
        )
        write_image(path, drawn, quality=QUALITY)
        number = self.gallery.add(found, path)
        self.gallery.save(number, pixels)
        if overview.close_ups:
            self.gallery.save_close_ups(number, *overview.close_ups)

    def _new_path(self, name: str) -> Path:
        path = self._home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _show(self, found: Detections, pixels: Pixels, annotated: Path) -> None:
        if len(self.gallery.entries) >= MOST_PICTURES:
            self.gallery.left_out += 1
            return
        original = Path(str(found.source)) if found.frame is None else None
        self._submit(self.gallery.save, self.gallery.add(found, annotated), pixels, original)
