"""What the pipeline asks of a runtime."""

import threading
from collections.abc import Callable
from typing import Generic, Protocol, TypeAlias, TypeVar

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.card import ModelCard

Shape: TypeAlias = tuple[int, ...]
Program = TypeVar("Program")

CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 2**18, 2**24
"""On a CPU, only tiles too small to keep the cores busy gain from a batch."""
MAX_FIXED_SHAPES = 12
"""Enough for tracking: a frame, its overview, and windows of several sizes in batches."""


class Backend(Protocol):
    """Two more members are optional. `batch_pixels` is how many a batch of tiles may hold, and
    `above(pixels, many, floor)` is a call that needs distances only where a logit reaches `floor`.
    """

    card: ModelCard

    def __call__(self, pixels: Pixels, many: bool) -> tuple[Floats, Floats]:
        """Map a batch of pictures to (batch, anchors, classes) logits and (batch, anchors, 4)
        distances. Safe to call from several threads; `many` says that they are doing so.
        """


def run_above(backend: Backend, pixels: Pixels, many: bool, floor: float) -> tuple[Floats, Floats]:
    above = getattr(backend, "above", None)
    return above(pixels, many, floor) if above else backend(pixels, many)


class ByShape(Generic[Program]):
    """Builds a program for each of the first input shapes, and one for any shape after that.

    A fixed shape runs faster, but takes time to build and keeps memory of its own.
    """

    def __init__(self, build: Callable[[Shape | None, bool], Program]) -> None:
        self._build = build
        self._built: dict[tuple[Shape | None, bool], Program] = {}
        self._building = threading.Lock()

    def __call__(self, shape: Shape, many: bool = False) -> Program:
        if (shape, many) in self._built:
            return self._built[shape, many]
        with self._building:
            has_room = (shape, many) in self._built or len(self._built) < MAX_FIXED_SHAPES
            key = (shape if has_room else None, many)
            if key not in self._built:
                self._built[key] = self._build(*key)
            return self._built[key]
