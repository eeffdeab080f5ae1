"""Times a model on this machine: each stage of one picture, and a stream of them."""

import itertools
import math
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.card import Head
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.threads import usable_cores
from skyspeck.infer.backend import Backend, run_above
from skyspeck.infer.detector import Detector, check_side
from skyspeck.infer.fit import Fit
from skyspeck.jobs.pictures import QUALITY, annotate
from skyspeck.jobs.sources import Sources, find_sources, is_video
from skyspeck.media.images import read_image, resize, write_image
from skyspeck.media.video import Frame, read_frames

Item = TypeVar("Item")

FRAME = (1920, 1080)
SCENES, MOST_FILES = 4, 32
FEWEST_RUNS = 3
STAGES = ("decode", "resize", "network", "boxes", "draw", "save")


@dataclass(frozen=True)
class Timings:
    model: str
    arch: str
    runtime: str
    cores: int
    picture: tuple[int, int]
    """The width and height of the first picture."""
    input: tuple[int, int]
    """The same as the model sees it."""
    tiles: int
    detections: float
    """In the average picture."""
    first_result_s: float
    """From opening the model to the first picture's boxes."""
    stages_ms: dict[str, float]
    """Medians, one picture at a time."""
    latency_ms: float
    """The median from a decoded picture to its boxes."""
    fps: float
    """From files to boxes, with the stages overlapping."""
    peak_mb: float | None
    """Of the whole process, without a GPU's own memory. None on Windows."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        picture, seen = ("{}x{}".format(*size) for size in (self.picture, self.input))
        tiles = f", in {self.tiles} tiles" if self.tiles > 1 else ""
        rows = [
            *((f"  {stage}", f"{ms:.1f}", "ms") for stage, ms in self.stages_ms.items()),
            ("Latency", f"{self.latency_ms:.1f}", "ms from a decoded picture to its boxes"),
            ("Throughput", f"{self.fps:.1f}", "frames a second, from files to boxes"),
            ("First result", f"{self.first_result_s:.2f}", "s after opening the model"),
            *([("Peak memory", f"{self.peak_mb:.0f}", "MB")] if self.peak_mb else []),
        ]
        return "\n".join(
            [
                f"{self.model} ({self.arch}) through {self.runtime}, with {self.cores} CPU cores",
                f"{picture} px seen at {seen}{tiles}; {self.detections:.1f} detections a picture",
                "\nOne picture at a time",
                *(f"{title:14}{figure:>8} {unit}" for title, figure, unit in rows),
            ]
        )


def bench_model(
    model: str | Path = "aerial",
    sources: Sources = (),
    *,
    frame: tuple[int, int] = FRAME,
    seconds: float = 6,
    conf: float | None = None,
    size: int | None = None,
    tile: int | Literal["off"] | None = None,
    device: str | None = None,
    head: Head | None = None,
) -> Timings:
    """Time `model` for about `seconds`, on the first of `sources`: images, videos or folders.

    Without sources, it runs on synthetic JPEG files of the (width, height) `frame`.
    """
    if not 0 < seconds <= 3600:
        raise SkyspeckError(f"seconds {seconds:g}: must be above 0, and at most 3600")
    with tempfile.TemporaryDirectory(prefix="skyspeck-bench-") as scratch:
        files = list(itertools.islice(find_sources(sources), MOST_FILES)) if sources else []
        files = files or _scenes(Path(scratch), *(check_side("frame", side) for side in frame))
        first = _decoded(next(_endless(files)))
        began = time.perf_counter()
        detector = Detector(model, conf=conf, size=size, tile=tile, device=device, head=head)
        detector(first)
        first_result = time.perf_counter() - began
        fps = _throughput(detector, files, seconds / 2)
        # Read before the stages are timed, which hold a second compiled copy of the network.
        peak_mb = _peak_mb()
        rows = list(_for(seconds / 2, _stage_times(detector, files, Path(scratch, "drawn.jpg"))))
    medians = {name: 1000 * statistics.median(row[name] for row in rows) for name in rows[0]}
    fit = Fit.of(detector.view, first.shape[1], first.shape[0])
    return Timings(
        model=str(model),
        arch=detector.card.arch,
        runtime=str(detector.backend),
        cores=usable_cores(),
        picture=fit.source,
        input=fit.size,
        tiles=len(fit.tiles()),
        detections=statistics.mean(row["detections"] for row in rows),
        first_result_s=first_result,
        stages_ms={stage: medians[stage] for stage in STAGES},
        latency_ms=medians["latency"],
        fps=fps,
        peak_mb=peak_mb,
    )


def _scenes(folder: Path, width: int, height: int) -> list[Path]:
    from skyspeck.datasets.synth import make_scene

    paths = [folder / f"{seed}.jpg" for seed in range(SCENES)]
    for seed, path in enumerate(paths):
        repeated = np.pad(make_scene(seed).pixels, ((0, height), (0, width), (0, 0)), "symmetric")
        write_image(path, np.ascontiguousarray(repeated[:height, :width]))
    return paths


def _endless(files: Sequence[Path]) -> Iterator[Path | Frame]:
    for path in itertools.cycle(files):
        yield from read_frames(path) if is_video(path) else [path]


def _decoded(source: Path | Frame) -> Pixels:
    return source.pixels if isinstance(source, Frame) else read_image(source)


def _for(seconds: float, items: Iterable[Item]) -> Iterator[Item]:
    end = time.perf_counter() + seconds
    for count, item in enumerate(items, 1):
        yield item
        if count >= FEWEST_RUNS and time.perf_counter() > end:
            return


def _throughput(detector: Detector, files: Sequence[Path], seconds: float) -> float:
    """A first pass compiles for each shape. The timed one starts and ends with idle workers."""
    for _ in detector.stream(itertools.islice(_endless(files), max(len(files), FEWEST_RUNS))):
        pass
    began = time.perf_counter()
    count = sum(1 for _ in detector.stream(_for(seconds, _endless(files))))
    return count / (time.perf_counter() - began)


def _stage_times(plain: Detector, files: Sequence[Path], out: Path) -> Iterator[dict[str, float]]:
    """The seconds of each stage, picture by picture."""
    row: dict[str, float] = {}

    def timed(stage: str, work: Callable[..., Item], *args: object) -> Item:
        began = time.perf_counter()
        result = work(*args)
        row[stage] = time.perf_counter() - began
        return result

    detector = Detector(watched := _Watched(plain.backend), conf=plain.conf)
    detector.view, sources, warm = plain.view, _endless(files), set()
    while True:
        pixels = timed("decode", lambda: _decoded(next(sources)))
        if pixels.shape not in warm:
            warm.add(pixels.shape)
            detector.warm_up(pixels.shape[1], pixels.shape[0])
        timed("resize", resize, pixels, *Fit.of(plain.view, pixels.shape[1], pixels.shape[0]).size)
        watched.seconds = 0
        found = timed("latency", detector, pixels)
        timed("save", write_image, out, timed("draw", annotate, found, pixels), QUALITY)
        rest = max(row["latency"] - row["resize"] - watched.seconds, 0)
        yield row | {"network": watched.seconds, "boxes": rest, "detections": len(found)}


class _Watched:
    """A back end that counts the `seconds` in which at least one call is running."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.card = backend, backend.card
        self.batch_pixels = getattr(backend, "batch_pixels", 0)
        self.seconds, self._running, self._lock = 0.0, 0, threading.Lock()

    def __call__(self, pixels: Pixels, many: bool) -> tuple[Floats, Floats]:
        return self.above(pixels, many, -math.inf)

    def above(self, pixels: Pixels, many: bool, floor: float) -> tuple[Floats, Floats]:
        with self._lock:
            self.seconds -= 0 if self._running else time.perf_counter()
            self._running += 1
        outputs = run_above(self._backend, pixels, many, floor)
        with self._lock:
            self._running -= 1
            self.seconds += 0 if self._running else time.perf_counter()
        return outputs


def _peak_mb() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak / 1e3
