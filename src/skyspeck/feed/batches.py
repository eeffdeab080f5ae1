"""Training batches. Each is a function of the seed and its step, so a run can resume anywhere."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from skyspeck.core.arrays import Ints
from skyspeck.core.card import View
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.feed.augmentation import Augmentation
from skyspeck.feed.cache import ImageCache, stored_gb
from skyspeck.feed.colour import draw_colour_maps, recolour
from skyspeck.feed.labels import Labels, padded, place_labels
from skyspeck.feed.layout import Planner
from skyspeck.feed.resample import ResidentImages, draw_on_host, source_maps
from skyspeck.feed.stream import Pool, Stream, in_epoch_order
from skyspeck.models import processes
from skyspeck.models.batch import Batch

EPOCH_COVERAGE = 0.25
"""An epoch of crops has as many pixels as this share of the images."""
RESIDENT_SHARE = 0.3
"""The cache moves to a GPU when it needs no more than this share of the free memory."""
UNLABELLED = "unlabelled."


@dataclass(frozen=True)
class Prepared:
    """The host's share of a batch. Calling it does the device's."""

    feed: "Feed"
    pictures: dict[str, np.ndarray]
    labels: Labels

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """All that `Feed.assemble` reads."""
        return self.pictures | self.labels._asdict()

    def in_common_bucket(self) -> Self:
        """With as many rows of labels as any other process has, so that all replay in step."""
        (rows,) = processes.largest(len(self.labels.boxes))
        return replace(self, labels=padded(self.labels, int(rows)))

    def __call__(self) -> Batch:
        return self.feed.assemble(uploaded(self.arrays, self.feed.device))


def uploaded(arrays: Mapping[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    return {name: torch.from_numpy(a).to(device, non_blocking=True) for name, a in arrays.items()}


class Feed:
    """`batch` counts the inputs of all processes.

    Images that need more than `cache_gb` or `memory_gb` are streamed.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        view: View,
        settings: Augmentation,
        *,
        side: int,
        batch: int,
        seed: int,
        cache_gb: float,
        device: torch.device,
        memory_gb: float = math.inf,
    ) -> None:
        self.samples, self.settings = samples, settings
        self.batch, self.seed, self.device = batch, seed, device
        self._own = processes.own_share(batch)
        self.streams = (needed := stored_gb(samples, view)) > (room := min(cache_gb, memory_gb))
        if self.streams:
            log.info(
                f"Streaming the images: decoded, they need {needed:.3g} GB, and there is room "
                f"for {room:.3g} GB"
            )
        frames = sum(sample.frame is not None for sample in samples)
        self.cache = ImageCache(samples, view, cache_gb, frames if self.streams else None)
        if not any(
            len(sample.boxes) for sample in itertools.compress(samples, self.cache.readable)
        ):
            raise SkyspeckError("none of the training images that have labels could be read")
        self.planner = planner = Planner(samples, self.cache.readable, view, side, settings)
        area = np.mean(planner.sizes.prod(1) * planner.view_scales**2)
        per_image = max(EPOCH_COVERAGE * area / side**2, 1) if settings.crops else 1
        self.steps_per_epoch = math.ceil(len(planner.usable) * per_image / batch)
        self.unlabelled: Feed | None = None
        """Adds its inputs to each batch, with no labels and wholly ignored."""
        self.resident = None
        if device.type == "cuda" and self.cache.complete:
            free, _ = torch.cuda.mem_get_info(device)
            if len(self.cache.bytes) <= RESIDENT_SHARE * free:
                self.resident = ResidentImages(self.cache, device)

    @property
    def inputs(self) -> int:
        """In a batch, the unlabelled ones included."""
        return self.batch + (self.unlabelled.batch if self.unlabelled else 0)

    def steps(self, first: int, mosaic: Callable[[int], bool]) -> Iterator[Prepared]:
        """Endless. `mosaic` says whether a step may still use mosaics."""
        # On a CPU, a thread that reads ahead only takes a core from the network.
        ahead = map if self.device.type == "cpu" else threaded_map
        return iter(ahead(lambda step: self.prepare(step, mosaic(step)), itertools.count(first)))

    def prepare(self, step: int, mosaic: bool = True) -> Prepared:
        """Every process plans the whole batch, and draws its own share."""
        random = np.random.default_rng([self.seed, 0, step])
        leading, planner, source = self._images_at(step)
        layout = planner.plan(leading, random, mosaic).part(self._own)
        flipped = (random.random(self.batch) < self.settings.flip)[self._own]
        colours = draw_colour_maps(self.batch, self.settings, random)[self._own]
        pictures: dict[str, np.ndarray] = {"colours": colours}
        drawing = layout, *source_maps(layout, planner.sizes, self.cache), flipped
        lost = np.zeros(layout.images.shape, bool)
        if self.resident:
            pictures |= self.resident.plan(*drawing)
        else:
            canvas, lost = draw_on_host(*drawing, source.__getitem__)
            # On a CPU, NumPy converts several times as fast as torch.
            pictures["canvas"] = canvas.astype(np.float32) if self.device.type == "cpu" else canvas
        if self.unlabelled:
            others = self.unlabelled.prepare(step, mosaic).pictures
            pictures |= {UNLABELLED + name: array for name, array in others.items()}
        return Prepared(self, pictures, place_labels(self.samples, layout, flipped, lost))

    def assemble(self, tensors: Mapping[str, Tensor]) -> Batch:
        """The device's share of a batch. It reads no value on the host."""
        batch = Batch(self._images(tensors), *(tensors[name] for name in Labels._fields))
        if not self.unlabelled:
            return batch
        others = {k.removeprefix(UNLABELLED): v for k, v in tensors.items() if UNLABELLED in k}
        return batch.with_unlabelled(self.unlabelled._images(others))

    def _images(self, tensors: Mapping[str, Tensor]) -> Tensor:
        pixels = self.resident.draw(tensors) if self.resident else tensors["canvas"]
        return recolour(pixels, tensors["colours"])

    def _images_at(self, step: int) -> tuple[Ints, Planner, ImageCache | Pool]:
        """An image for each input, so that an epoch visits them all, and where the rest are."""
        epoch, within = divmod(step, self.steps_per_epoch)
        places = np.arange(self.batch)
        if self.streams:
            pool = self._stream.pool(step)
            # Each process has a pool of its own, which only its share of the batch visits.
            places += step * self.batch // processes.count() - self._own.start
            return pool.images.take(places, mode="wrap"), pool.planner, pool
        leading = in_epoch_order(
            self.planner.usable, self.seed, epoch, places + within * self.batch
        )
        return leading, self.planner, self.cache

    @cached_property
    def _stream(self) -> Stream:
        return Stream(self.cache, self.planner, self.seed, self.steps_per_epoch)
