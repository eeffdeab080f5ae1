"""Images, folders and videos to result files, annotated pictures and a gallery."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from skyspeck.core.arrays import Pixels
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder
from skyspeck.core.progress import log, tracked
from skyspeck.core.words import counted
from skyspeck.geo import GeoJson, Locator, Overrides
from skyspeck.jobs.background import background
from skyspeck.jobs.folder import GALLERY, GEOJSON, JSON_LINES, PICTURES, REPORT, clear_results
from skyspeck.jobs.formats import FORMATS, choose_formats
from skyspeck.jobs.rasters import Overview, is_raster, search_raster
from skyspeck.jobs.sources import Sources, find_sources, is_video
from skyspeck.media.video import Frame, read_frames

if TYPE_CHECKING:
    from skyspeck.infer.detector import Detector


@dataclass
class DetectionRun:
    """What a run did, and where it left its results."""

    folder: Path
    errors: list[str]
    """For each file that could not be read, its name and the cause."""
    pictures: Path | None = None
    report: Path | None = None
    images: int = 0
    frames: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    """Detections by class name."""
    geojson: Path | None = None
    """Written when an object has a position, or a raster has coordinates."""
    notes: list[str] = field(default_factory=list)
    """What positions from telemetry assume, and why some are left out."""

    @property
    def detections(self) -> Path:
        return self.folder / JSON_LINES

    @property
    def summary(self) -> str:
        """As in "12 detections in 3 images"."""
        seen = {"image": self.images, "video frame": self.frames}
        where = " and ".join(counted(count, noun) for noun, count in seen.items() if count)
        return f"{counted(self.counts.total(), 'detection')} in {where or 'nothing'}"

    def to_json(self) -> dict[str, object]:
        return {
            "folder": str(self.folder),
            "detections": str(self.detections),
            "pictures": self.pictures and str(self.pictures),
            "report": self.report and str(self.report),
            "geojson": self.geojson and str(self.geojson),
            "images": self.images,
            "frames": self.frames,
            "counts": dict(self.counts.most_common()),
            "notes": self.notes,
            "errors": self.errors,
        }


def detect_files(
    sources: Sources,
    detector: "Detector",
    out: str | Path | None = None,
    *,
    formats: str | Iterable[str] = (),
    pictures: bool = True,
    overwrite: bool = False,
    camera: Overrides | None = None,
    bands: Sequence[int] | None = None,
    raster_scale: float | None = None,
) -> DetectionRun:
    """Run `detector` on image files, video files and folders of them, and write the results.

    `formats` are written beside `detections.jsonl`: csv, yolo, coco, visdrone. Without `pictures`
    there is no report either. A file that cannot be read is logged, listed in the result's `errors`
    and skipped. When the run is interrupted, its files are complete for what was done.

    `camera` completes or replaces the telemetry of photos and videos. `bands` and `raster_scale`
    are for rasters, as in `detect_raster`.
    """
    files = find_sources(sources, out)
    chosen = choose_formats(formats, detector.card.classes)
    if out is not None and Path(out).exists():
        output_folder(out, "detect", overwrite)
    errors: list[str] = []

    def skip(error: SkyspeckError) -> None:
        errors.append(str(error))
        log.error("error: %s", error)

    def search_one_raster(path: Path) -> Iterator[tuple[Detections, Overview | None]]:
        """Ctrl-C takes effect once the part that was searched has been handed on."""
        stop = threading.Event()
        try:
            yield search_raster(path, detector, bands, raster_scale, skip, pictures, stop.set)
        except SkyspeckError as error:
            skip(error)
        if stop.is_set():
            raise KeyboardInterrupt

    def search() -> Iterator[tuple[Detections, Pixels | Overview | None]]:
        for rasters, paths in itertools.groupby(files, lambda path: is_raster(path, bool(bands))):
            if rasters:
                yield from itertools.chain.from_iterable(map(search_one_raster, paths))
            elif pictures:
                yield from detector.stream_with_pixels(_inputs(paths, skip), skip)
            else:
                yield from zip(detector.stream(_inputs(paths, skip), skip), itertools.repeat(None))

    results = search()
    # Nothing on disk changes until there is a result to put there.
    if not (first := list(itertools.islice(results, 1))):
        raise SkyspeckError("no source could be read, so nothing was written")
    run = DetectionRun(output_folder(out, "detect", overwrite), errors)
    clear_results(run.folder, {*chosen, *((PICTURES, GALLERY) if pictures else ())})
    results, first = itertools.chain(iter(first), results), []

    total = None if files.has_video else len(files)
    try:
        with ExitStack() as stack:
            record = _open_results(stack, run, detector, chosen, pictures, Locator(camera))
            # Ctrl-C reaches the main thread alone, so it never cuts a result short.
            submit = stack.enter_context(background(1))
            for found, pixels in tracked(results, "Detecting", total):
                submit(record, found, pixels, files.name_of(str(found.source)))
    except KeyboardInterrupt:
        log.warning("Stopped. %s holds what was done: %s.", run.folder, run.summary)
        raise
    return run


def _inputs(files: Iterable[Path], skip: Callable[[SkyspeckError], None]) -> Iterator[Path | Frame]:
    for path in files:
        if not is_video(path):
            yield path
            continue
        try:
            yield from read_frames(path)
        except SkyspeckError as error:
            skip(error)


def _open_results(
    stack: ExitStack,
    run: DetectionRun,
    detector: "Detector",
    formats: list[str],
    pictures: bool,
    locator: Locator,
) -> Callable[[Detections, Pixels | Overview | None, str], None]:
    """A function that records one result. Closing `stack` completes every file."""
    writers = [
        stack.enter_context(FORMATS[name](run.folder, detector.card.classes)) for name in formats
    ]
    geojson = stack.enter_context(GeoJson(run.folder / GEOJSON))
    if pictures:
        from skyspeck.jobs.pictures import Pictures

        drawn = Pictures(run.folder)
        run.pictures = run.folder / PICTURES
        run.report = page = run.folder / REPORT
        stack.callback(
            lambda: drawn.gallery.write_page(page, detector.card, detector.conf, run.summary)
        )
        # Unlike a `with` block, this keeps the part of a video that came before Ctrl-C.
        stack.callback(drawn.close)

    def record(found: Detections, pixels: Pixels | Overview | None, name: str) -> None:
        found = locator(found)
        geojson.add_objects(found)
        run.geojson = geojson.path if geojson.written else None
        run.notes = locator.notes
        for write in writers:
            write(found, name)
        run.counts.update(found.labels)
        run.images += found.frame is None
        run.frames += found.frame is not None
        if isinstance(pixels, Overview):
            drawn.add_raster(found, pixels, name)
        elif pixels is not None:
            drawn.add(found, pixels, name)

    return record
