"""Decides which part of which image goes where in each training input. No pixel is touched."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skyspeck.core.arrays import Floats, Ints, Mask
from skyspeck.core.card import View
from skyspeck.core.sample import Sample
from skyspeck.feed.augmentation import Augmentation

OVERHANG = 16
"""How far a crop may pass its image's edge, as the padding at detection does."""


@dataclass(frozen=True)
class Layout:
    """Each input is four quadrants that meet at a junction, in reading order.

    An input of one image has its junction in the bottom right corner. A point p of a quadrant's
    image lands on p * scale + offset.
    """

    side: int
    junctions: Ints
    """(batch, 2) x and y."""
    images: Ints
    """(batch, 4)."""
    scales: Floats
    """(batch, 4)."""
    offsets: Floats
    """(batch, 4, 2)."""

    @property
    def quadrants(self) -> Ints:
        return quadrants_at(self.junctions, self.side)

    @property
    def shown(self) -> Mask:
        """(batch, 4): the quadrants that have any area."""
        corners = self.quadrants
        return np.all(corners[..., 2:] > corners[..., :2], axis=2)

    def part(self, inputs: slice) -> Self:
        arrays = {k: v[inputs] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]


def quadrants_at(junctions: Ints, side: int) -> Ints:
    """(batch, 4, 4) corners."""
    x, y = junctions.T
    zero, full = np.zeros_like(x), np.full_like(x, side)
    corners = [[zero, zero, x, y], [x, zero, full, y], [zero, y, x, full], [x, y, full, full]]
    return np.array(corners).transpose(2, 0, 1)


class Planner:
    def __init__(
        self, samples: Sequence[Sample], usable: Mask, view: View, side: int, settings: Augmentation
    ) -> None:
        self.side, self.settings = side, settings
        self.usable: Ints = np.flatnonzero(usable)
        self.sizes = np.array([(sample.width, sample.height) for sample in samples])
        self.view_scales = np.array([view.scale_for(*size) for size in self.sizes.tolist()])
        kept = [samples[index] for index in self.usable.tolist()]
        self.boxes = np.concatenate([sample.boxes for sample in kept])
        self.box_images = np.repeat(self.usable, [len(sample.boxes) for sample in kept])
        classes = np.concatenate([sample.classes for sample in kept])
        self.box_odds = np.cumsum(np.bincount(classes)[classes] ** -float(settings.balance))

    def within(self, images: Ints) -> Self:
        """A planner that uses only these images. Their objects keep their odds."""
        part, own = copy.copy(self), np.isin(self.box_images, images)
        part.usable, part.boxes, part.box_images = images, self.boxes[own], self.box_images[own]
        part.box_odds = np.cumsum(np.diff(self.box_odds, prepend=0)[own])
        return part

    def plan(self, leading: Ints, random: np.random.Generator, mosaic: bool) -> Layout:
        """`leading` names an image for each input, so that an epoch visits them all."""
        count = len(leading)
        images = random.choice(self.usable, (count, 4))
        images[:, 0] = leading
        of_four = random.random(count) < self.settings.mosaic * mosaic
        arrange = self._crops if self.settings.crops else self._whole_images
        return arrange(images, of_four, random)

    def _zooms(self, shape: tuple[int, int], random: np.random.Generator) -> Floats:
        return random.uniform(1 - self.settings.scale, 1 + self.settings.scale, shape)

    def _whole_images(self, images: Ints, of_four: Mask, random: np.random.Generator) -> Layout:
        side, count = self.side, len(images)
        zooms = self._zooms((count, 1), random)
        scales = self.view_scales[images] * zooms
        extents = self.sizes[images] * scales[..., None]
        centres = side * (0.5 + random.uniform(-1, 1, (count, 2)) * self.settings.shift)
        meeting = np.rint(centres + zooms * random.uniform(-0.5, 0.5, (count, 2)) * side)
        cornered = meeting[:, None] - extents * [[1, 1], [0, 1], [1, 0], [0, 0]]
        offsets = np.where(of_four[:, None, None], cornered, centres[:, None] - extents / 2)
        junctions = np.where(of_four[:, None], meeting.clip(0, side), side).astype(np.int64)
        return Layout(side, junctions, images, scales, offsets)

    def _crops(self, images: Ints, of_four: Mask, random: np.random.Generator) -> Layout:
        side, shape = self.side, images.shape
        meeting = random.integers(side * 3 // 8, side * 5 // 8 + 1, (len(images), 2))
        junctions = np.where(of_four[:, None], meeting, side)
        corners = quadrants_at(junctions, side)
        low, high = corners[..., :2], corners[..., 2:]

        aimed = random.random(shape) >= self.settings.background
        chosen = np.searchsorted(self.box_odds, random.random(shape) * self.box_odds[-1])
        images = np.where(aimed, self.box_images[chosen], images)
        scales = self.view_scales[images] * self._zooms(shape, random)
        extents, box = (
            self.sizes[images] * scales[..., None],
            self.boxes[chosen] * scales[..., None],
        )

        # An offset between these two keeps the box, or else the quadrant, inside the other.
        start = np.where(aimed[..., None], low - box[..., :2], high - extents)
        end = np.where(aimed[..., None], high - box[..., 2:], low)
        offsets = start + (end - start) * random.random((*shape, 2))
        offsets = np.minimum(np.maximum(offsets, high - extents - OVERHANG), low)
        return Layout(side, junctions, images, scales, offsets)
