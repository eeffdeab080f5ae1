"""The detection pipeline: decode, resize or tile, infer, merge."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, cast

import cv2
import numpy as np

from skyspeck.core.arrays import PADDING, Pixels
from skyspeck.core.boxes import areas, clip
from skyspeck.core.bundled import EXPORTED, WEIGHTS, model_file
from skyspeck.core.card import Head, View
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError, require_torch
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map, usable_cores
from skyspeck.infer.backend import Backend
from skyspeck.infer.decode import Finds, anchor_table, decode, suppress
from skyspeck.infer.openvino import OpenVinoBackend
from skyspeck.infer.tiles import join_tiles, plan_tiles
from skyspeck.media.images import read_image, resize
from skyspeck.media.samples import read_sample
from skyspeck.media.video import Frame

if TYPE_CHECKING:
    from PIL.Image import Image

Source: TypeAlias = "str | Path | Image | Pixels | Sample | Frame"
OnError: TypeAlias = Callable[[SkyspeckError], None]

MIN_SIDE, MAX_SIDE = 32, 32768
MAX_PIXELS_AT_ONCE = 6144**2
CANDIDATES_PER_DETECTION = 16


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
        self._backend = _open(model, device, head) if isinstance(model, str | Path) else model
        self.card = self._backend.card
        self.conf = self.card.threshold if conf is None else conf
        self.view = _chosen_view(self.card.view, size, tile)
        self.max_detections = max_detections

    def __call__(self, source: Source) -> Detections:
        return self._detect(source, many=False)[0]

    def stream(
        self, sources: Iterable[Source], on_error: OnError | None = None
    ) -> Iterator[Detections]:
        """Detect in several pictures at once, and yield the results in order.

        With `on_error`, a source that cannot be read is reported to it and skipped.
        """
        return (found for found, _ in self.stream_with_pixels(sources, on_error))

    def stream_with_pixels(
        self, sources: Iterable[Source], on_error: OnError | None = None
    ) -> Iterator[tuple[Detections, Pixels]]:
        """As `stream`, with each decoded picture, for callers that draw on it."""
        one = isinstance(sources, str | Path) or getattr(sources, "ndim", 4) < 4
        sources = iter(cast("list[Source]", [sources]) if one else sources)
        first = list(itertools.islice(sources, 2))
        many = len(first) > 1

        def attempt(source: Source) -> tuple[Detections, Pixels] | SkyspeckError:
            try:
                return self._detect(source, many)
            except SkyspeckError as error:
                return error

        for result in threaded_map(attempt, itertools.chain(first, sources), usable_cores() + 1):
            if not isinstance(result, SkyspeckError):
                yield result
            elif on_error is None:
                raise result
            else:
                on_error(result)

    def _detect(self, source: Source, many: bool) -> tuple[Detections, Pixels]:
        name, frame, time = None, None, None
        if isinstance(source, Frame):
            pixels, name, frame, time = source.pixels, source.source, source.index, source.time
        elif isinstance(source, Sample):
            pixels, name, frame = read_sample(source), str(source.path), source.frame
        else:
            pixels = read_image(source)
            name = str(source) if isinstance(source, str | Path) else None
        height, width = pixels.shape[:2]
        finds = self._find(pixels, many, name or "the picture")
        return Detections(*finds, self.card.classes, width, height, name, frame, time), pixels

    def _find(self, pixels: Pixels, many: bool, name: str) -> Finds:
        source_height, source_width = pixels.shape[:2]
        scale = self.view.scale_for(source_width, source_height)
        width, height = (max(round(side * scale), 1) for side in (source_width, source_height))
        tall, wide = self.view.shape or (self.view.tile or height, self.view.tile or width)
        if min(tall, height) * min(wide, width) > MAX_PIXELS_AT_ONCE:
            raise SkyspeckError(
                f"{name}: {width}x{height} px is too large to run whole; use smaller tiles"
            )
        resized = resize(pixels, width, height)
        tiles = plan_tiles(width, height, wide, tall)
        per_tile = [self._find_in_tile(resized, tile, many) for tile in tiles.tolist()]
        finds = join_tiles(tiles, per_tile)
        back = np.array([source_width / width, source_height / height] * 2, np.float32)
        finds = finds._replace(boxes=clip(finds.boxes * back, source_width, source_height))
        return finds.best(self.max_detections)

    def _find_in_tile(self, pixels: Pixels, tile: list[int], many: bool) -> Finds:
        left, top, right, bottom = tile
        width, height, step = right - left, bottom - top, max(self.card.strides)
        tall, wide = self.view.shape or (height + -height % step, width + -width % step)
        padded = cv2.copyMakeBorder(
            pixels[top:bottom, left:right],
            *(0, tall - height, 0, wide - width),
            cv2.BORDER_CONSTANT,
            value=[PADDING] * 3,
        )
        logits, distances = self._backend(np.asarray(padded, np.uint8)[None], many)
        anchors = anchor_table(tall, wide, self.card.strides)
        finds = decode(logits[0], distances[0], anchors, self.conf)
        if self.card.head == "nms":
            if self.max_detections:
                finds = finds.best(self.max_detections * CANDIDATES_PER_DETECTION)
            finds = suppress(finds, self.card.nms_iou)
        boxes = clip(finds.boxes, width, height)
        placed = boxes + np.array([left, top] * 2, np.float32)
        return finds._replace(boxes=placed).take(areas(boxes) > 0)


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
    on_cpu = device is None or device.lower() == "cpu"
    path = model_file(model, EXPORTED if on_cpu and head in (None, "nms") else WEIGHTS)
    if path.suffix.lower() == WEIGHTS:
        require_torch(f"{path}: running weights, unlike their {EXPORTED} export,")
        from skyspeck.models.backend import TorchBackend

        return TorchBackend.open(path, device, head)
    if not on_cpu:
        raise SkyspeckError(f"{path}: runs on the CPU; device {device} needs its {WEIGHTS} weights")
    backend = OpenVinoBackend(path)
    if head not in (None, backend.card.head):
        raise SkyspeckError(
            f"{path}: has only its {backend.card.head} head; export with --head {head}"
        )
    return backend
