"""The detection pipeline: decode, resize or tile, infer, merge."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar, cast

import numpy as np

from skyspeck.core.arrays import PADDING, Boxes, Ints, Pixels
from skyspeck.core.boxes import clip, intersections, sides, sizes
from skyspeck.core.bundled import EXPORTED, WEIGHTS, model_file
from skyspeck.core.card import Head, View
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError, has_torch, require_torch
from skyspeck.core.progress import tracked
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map, usable_cores
from skyspeck.infer.backend import Backend
from skyspeck.infer.batches import Seen, Tile, batches, look
from skyspeck.infer.decode import Finds
from skyspeck.infer.fit import Fit
from skyspeck.infer.overview import LARGE, any_large, overview_of, with_large_objects
from skyspeck.infer.spool import Spool
from skyspeck.infer.tiles import join_tiles, plan_windows
from skyspeck.media.images import read_image, resize
from skyspeck.media.samples import read_sample
from skyspeck.media.video import Frame

if TYPE_CHECKING:
    from PIL.Image import Image

Source: TypeAlias = "str | Path | Image | Pixels | Sample | Frame"
OnError: TypeAlias = Callable[[SkyspeckError], None]
ReadWindow: TypeAlias = Callable[[tuple[int, int, int, int], tuple[int, int]], Pixels | None]
Result = TypeVar("Result")

MIN_SIDE, MAX_SIDE = 32, 32768
TILES_PER_THREAD = 4
"""With fewer, one picture's tiles finish sooner in turn, each on every core."""
WORTH_WINDOWS = 0.7
"""Windows that add up to more than this share of a picture cost about as much as all of it."""


class Detector:
    """Finds objects in pictures. One detector may be shared between threads.

    `model` is `aerial`, `sky`, or a `.onnx` or `.safetensors` file. `conf`, `size` (the long side),
    `tile` and `head` default to the model's card. Nothing caps the detections of a picture unless
    `max_detections` does.
    """

    def __init__(
        self,
        model: str | Path | Backend = "aerial",
        *,
        conf: float | None = None,
        size: int | None = None,
        tile: int | Literal["off"] | None = None,
        device: str | None = None,
        head: Head | None = None,
        max_detections: int | None = None,
    ) -> None:
        if conf is not None and not 0 <= conf <= 1:
            raise SkyspeckError(f"conf {conf}: must be between 0 and 1")
        self.backend = _open(model, device, head) if isinstance(model, str | Path) else model
        self.card = self.backend.card
        self.conf = self.card.threshold if conf is None else conf
        self.view = _chosen_view(self.card.view, size, tile)
        self.max_detections = max_detections
        self._sized = size is not None

    def __call__(self, source: Source) -> Detections:
        return self._detect(source, many=False)[0]

    def stream(
        self, sources: Iterable[Source], on_error: OnError | None = None
    ) -> Iterator[Detections]:
        """Detect in several pictures at once, and yield the results in order.

        With `on_error`, a source that cannot be read is reported to it and skipped.
        """
        return _pipelined(lambda source, many: self._detect(source, many)[0], sources, on_error)

    def stream_with_pixels(
        self, sources: Iterable[Source], on_error: OnError | None = None
    ) -> Iterator[tuple[Detections, Pixels]]:
        """As `stream`, with each decoded picture, for callers that draw on it."""
        return _pipelined(self._detect, sources, on_error)

    def detect_regions(
        self, pixels: Pixels, regions: Ints | Boxes, *, overview: bool | None = None
    ) -> Detections:
        """The objects that touch any of `regions`: (n, 4) corners in the picture `pixels`.

        Only their surroundings are run, at the scale that the whole picture would get. The
        model's overview runs too if a region is large. `overview=False` leaves it out, and True
        runs it and returns the large objects of the whole picture.
        """
        pixels = read_image(pixels)
        fit = Fit.of(self.view, pixels.shape[1], pixels.shape[0])
        wanted = clip(np.reshape(regions, (-1, 4)).astype(float), *fit.source)
        wanted = wanted[(sides(wanted) > 0).all(1)]
        windows = plan_windows(wanted / fit.factors, *fit.size)
        extents = windows[:, 2:] - windows[:, :2]
        share = extents.prod(1).sum() / math.prod(fit.size)
        if whole := share > WORTH_WINDOWS or (extents > fit.tile).any():
            finds = self._find(resize(pixels, *fit.size), fit, many=False)
        else:
            tiles = (Tile(window, fit.cut(pixels, window)) for window in windows)
            finds = self._joined(self._look(tiles, many=False), fit)
        if (whole or any_large(wanted / fit.factors)) if overview is None else overview:
            finds = self._with_overview(finds, pixels, fit, many=False)
        kept = intersections(finds.boxes, wanted).sum(1) > 0
        if overview:
            kept |= sizes(finds.boxes / fit.factors) >= LARGE
        return self._result(finds.take(kept), fit)

    def detect_large(
        self,
        width: int,
        height: int,
        read: ReadWindow,
        *,
        scale: float | None = None,
        source: str | None = None,
        on_stop: Callable[[], None] | None = None,
    ) -> Detections:
        """Detect in a picture too large to hold, which `read` gives a tile at a time.

        `read(window, size)` is called on the caller's thread, row by row. It returns the pixels
        within the corners `window`, or None to skip them. They are then resized to the (width,
        height) `size`, unless they have it. `scale` replaces the one that the model's card gives.
        With `on_stop`, Ctrl-C is reported to it, and the tiles done so far give the result.
        """
        view = self.view.but(tile=self.view.tile or View(size=None).tile)
        # A long side means nothing for a map, so such a model sees it at its own scale.
        scale = scale or (view.scale_for(width, height) if view.min_scale or self._sized else 1)
        fit = Fit.of(view, width, height, scale)

        def tiles() -> Iterator[Tile]:
            for corners in tracked(plan := fit.tiles(), "Detecting", len(plan)):
                size = tuple(sides(corners).tolist())
                if (pixels := read(fit.window(corners), size)) is not None:
                    tile = Tile(corners, resize(read_image(pixels), *size))
                    if spool:
                        spool.add(tile)
                    yield tile

        with ExitStack() as stack:
            overview = overview_of(fit, view.overview)
            spool = overview and Spool(fit, overview, stack.enter_context(tempfile.TemporaryFile()))
            finds = self._joined(_until_stopped(self._look_in_threads(tiles()), on_stop), fit)
            if overview and spool:
                seen = _until_stopped(self._look_in_threads(spool.tiles()), on_stop)
                finds = self._with_distant(finds, self._joined(seen, overview), fit)
        return self._result(finds, fit, source)

    def warm_up(self, width: int, height: int) -> None:
        """Get ready for single pictures of this size, so that the first is as quick as the rest."""
        self(np.full((height, width, 3), PADDING, np.uint8))

    def _detect(self, source: Source, many: bool) -> tuple[Detections, Pixels]:
        name, frame, time = None, None, None
        if isinstance(source, Frame):
            pixels, name, frame, time = source.pixels, source.source, source.index, source.time
        elif isinstance(source, Sample):
            pixels, name, frame = read_sample(source), str(source.path), source.frame
        else:
            pixels = read_image(source)
            name = str(source) if isinstance(source, str | Path) else None
        fit = Fit.of(self.view, pixels.shape[1], pixels.shape[0], name=name)
        resized = resize(pixels, *fit.size)
        finds = self._with_overview(self._find(resized, fit, many), resized, fit, many)
        return self._result(finds, fit, name, frame, time), pixels

    def _find(self, resized: Pixels, fit: Fit, many: bool) -> Finds:
        plan = fit.tiles()
        tiles = (Tile(at, resized[at[1] : at[3], at[0] : at[2]]) for at in plan)
        spread = not many and len(plan) >= TILES_PER_THREAD * usable_cores()
        seen = self._look_in_threads(tiles) if spread else self._look(tiles, many)
        return self._joined(seen, fit)

    def _with_overview(self, finds: Finds, pixels: Pixels, fit: Fit, many: bool) -> Finds:
        if (overview := overview_of(fit, self.view.overview)) is None:
            return finds
        distant = self._find(resize(pixels, *overview.size), overview, many)
        return self._with_distant(finds, distant, fit)

    def _with_distant(self, finds: Finds, distant: Finds, fit: Fit) -> Finds:
        finds = with_large_objects(finds, distant, fit, self.card.threshold)
        return finds.take(finds.scores >= self.conf)

    def _look(self, tiles: Iterable[Tile], many: bool) -> Iterator[Seen]:
        for batch in batches(tiles, self.backend):
            yield from look(self.backend, batch, many, self.conf, self.max_detections)

    def _look_in_threads(self, tiles: Iterable[Tile]) -> Iterator[Seen]:
        def run(batch: list[Tile]) -> list[Seen]:
            return look(self.backend, batch, True, self.conf, self.max_detections)

        return itertools.chain.from_iterable(threaded_map(run, batches(tiles, self.backend)))

    def _joined(self, seen: Iterable[Seen], fit: Fit) -> Finds:
        parts = list(seen)
        tiles = np.array([part.corners for part in parts])
        finds = join_tiles(tiles, [part.finds for part in parts], *fit.size)
        return finds._replace(boxes=clip(finds.boxes * fit.factors, *fit.source))

    def _result(
        self,
        finds: Finds,
        fit: Fit,
        source: str | None = None,
        frame: int | None = None,
        time: float | None = None,
    ) -> Detections:
        best = finds.best(self.max_detections)
        return Detections(*best, self.card.classes, *fit.source, source, frame, time)


def _pipelined(
    detect: Callable[[Source, bool], Result], sources: Iterable[Source], on_error: OnError | None
) -> Iterator[Result]:
    one = isinstance(sources, str | Path) or getattr(sources, "ndim", 4) < 4
    sources = iter(cast("list[Source]", [sources]) if one else sources)
    first = list(itertools.islice(sources, 2))
    many = len(first) > 1

    def attempt(source: Source) -> Result | SkyspeckError:
        try:
            return detect(source, many)
        except SkyspeckError as error:
            return error

    for result in threaded_map(attempt, itertools.chain(first, sources), usable_cores() + 1):
        if not isinstance(result, SkyspeckError):
            yield result
        elif on_error is None:
            raise result
        else:
            on_error(result)


def _until_stopped(seen: Iterator[Seen], on_stop: Callable[[], None] | None) -> Iterator[Seen]:
    try:
        yield from seen
    except KeyboardInterrupt:
        if on_stop is None:
            raise
        on_stop()


def check_side(option: str, side: int) -> int:
    if not MIN_SIDE <= side <= MAX_SIDE:
        raise SkyspeckError(f"{option} {side}: must be {MIN_SIDE} to {MAX_SIDE} pixels")
    return side


def _chosen_view(view: View, size: int | None, tile: int | Literal["off"] | None) -> View:
    if view.shape and tile is not None:
        raise SkyspeckError("this export has a fixed input shape, so its tiles cannot be changed")
    if tile is not None:
        view = view.but(tile=None if tile == "off" else check_side("tile", tile))
    if size is not None:
        return view.at_size(check_side("size", size))
    # Whoever asks for tiles wants detail, which shrinking the picture first would throw away.
    return view.but(min_scale=view.min_scale or 1) if isinstance(tile, int) else view


def _open(model: str | Path, device: str | None, head: Head | None) -> Backend:
    device = device and device.strip().lower()
    kind = (device or "cpu").partition(":")[0]
    # A bundled model has both files. Its export holds one head, and torch replays CUDA graphs.
    by_torch = head not in (None, "nms") or (kind == "cuda" and has_torch())
    path = model_file(model, WEIGHTS if by_torch else EXPORTED)
    backend: Backend
    if path.suffix.lower() == WEIGHTS:
        if kind in ("tensorrt", "coreml", "onnxruntime"):
            raise SkyspeckError(f"{path}: device {device} runs {EXPORTED} files; export it first")
        require_torch(f"{path}: running weights, unlike their {EXPORTED} export,")
        from skyspeck.models.backend import TorchBackend

        return TorchBackend.open(path, device, head)
    if not device or device == "cpu":
        from skyspeck.infer.openvino import OpenVinoBackend

        backend = OpenVinoBackend(path)
    else:
        from skyspeck.infer.onnxruntime import OnnxRuntimeBackend

        backend = OnnxRuntimeBackend(path, device)
    if head not in (None, backend.card.head):
        raise SkyspeckError(
            f"{path}: has only its {backend.card.head} head; export with --head {head}"
        )
    return backend
