"""Counts and object sizes, and the input size that those sizes call for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skyspeck.core.arrays import Floats
from skyspeck.core.boxes import no_boxes, sizes
from skyspeck.core.sample import Sample

SMALLEST_SEEN = 8
"""Pixels: one cell of the finest grid of the stock YOLO models."""
_SIZE_EDGES = (0, 8, 16, 32, 96, math.inf)
_SIZE_NAMES = ("<8", "8-16", "16-32", "32-96", ">=96")


@dataclass(frozen=True)
class Counts:
    images: int
    boxes: int
    empty_images: int
    ignored_regions: int
    most_boxes: int
    """In one image."""
    classes: dict[str, int]

    @classmethod
    def of(cls, samples: Sequence[Sample], names: Sequence[str]) -> Self:
        lengths = [len(sample.boxes) for sample in samples]
        classes = np.concatenate([np.zeros(0, int), *(sample.classes for sample in samples)])
        by_class = dict(
            zip(names, np.bincount(classes, minlength=len(names)).tolist(), strict=True)
        )
        regions = sum(len(sample.ignored) for sample in samples)
        most = max(lengths, default=0)
        return cls(len(samples), len(classes), lengths.count(0), regions, most, by_class)


class ObjectSizes:
    """A size is the side of the square with the box's area, in pixels of its own image."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.pixels: Floats = sizes(np.concatenate([no_boxes(), *(s.boxes for s in samples)]))
        long_sides = [max(sample.width, sample.height) for sample in samples]
        self._long_sides = np.repeat(long_sides, [len(sample.boxes) for sample in samples])

    def __len__(self) -> int:
        return len(self.pixels)

    def percentiles(self) -> dict[str, float]:
        values = np.percentile(self.pixels, [0, 10, 50, 90, 100]).astype(float).round(1).tolist()
        return dict(zip(("min", "p10", "median", "p90", "max"), values, strict=True))

    def histogram(self) -> dict[str, int]:
        counts = np.histogram(self.pixels, _SIZE_EDGES)[0].tolist()
        return dict(zip(_SIZE_NAMES, counts, strict=True))

    def needed_input(self) -> int:
        """The long side at which nine objects in ten are seen well, or as well as they can be."""
        wanted = self._long_sides * np.minimum(SMALLEST_SEEN / self.pixels, 1)
        return 32 * math.ceil(np.percentile(wanted, 90, method="higher").round(2) / 32)

    def too_small_at(self, long_side: int) -> float:
        """The percentage of objects under `SMALLEST_SEEN` once their images have this long side."""
        scaled = (self.pixels * long_side / self._long_sides).round(3)
        return round(100 * float(np.mean(scaled < SMALLEST_SEEN)), 1)

    def to_json(self) -> dict[str, Any]:
        needed = self.needed_input()
        return {
            **self.percentiles(),
            "histogram": self.histogram(),
            "needed_input": needed,
            "percent_under_8px_at": {
                str(side): self.too_small_at(side) for side in sorted({640, 1280, needed})
            },
        }
