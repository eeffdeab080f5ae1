"""Training batches. Each is a function of the seed and its step, so a run can resume anywhere."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from skyspeck.core.arrays import Ints
from skyspeck.core.card import View
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.feed.augmentation import Augmentation
from skyspeck.feed.cache import ImageCache
from skyspeck.feed.colour import draw_colour_maps, recolour
from skyspeck.feed.labels import place_labels
from skyspeck.feed.layout import Planner
from skyspeck.feed.resample import ResidentImages, draw_on_host, source_maps
from skyspeck.models.batch import Batch

EPOCH_COVERAGE = 0.25
"""An epoch of crops has as many pixels as this share of the images."""
RESIDENT_SHARE = 0.3
"""The cache moves to a GPU when it needs no more than this share of the free memory."""


class Feed:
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
    ) -> None:
        self.samples, self.settings = samples, settings
        self.batch, self.seed, self.device = batch, seed, device
        self.cache = ImageCache(samples, view, cache_gb)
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

    def batches(self, first_step: int, mosaic: Callable[[int], bool]) -> Iterator[Batch]:
        """Endless. `mosaic` says whether a step may still use mosaics."""

        def prepare(step: int) -> Callable[[], Batch]:
            return self.prepare(step, mosaic(step))

        # On a CPU, a thread that reads ahead only takes a core from the network.
        ahead = map if self.device.type == "cpu" and self.cache.complete else threaded_map
        return (finish() for finish in ahead(prepare, itertools.count(first_step)))

    def prepare(self, step: int, mosaic: bool = True) -> Callable[[], Batch]:
        """Do the host's share of a batch, and return the function that does the device's."""
        random = np.random.default_rng([self.seed, 0, step])
        layout = self.planner.plan(self._leading_images(step), random, mosaic)
        flipped = random.random(self.batch) < self.settings.flip
        colours = draw_colour_maps(self.batch, self.settings, random)
        drawing = layout, *source_maps(layout, self.planner.sizes, self.cache), flipped
        lost = np.zeros(layout.images.shape, bool)
        if self.resident is None:
            canvas, lost = draw_on_host(*drawing, self.cache)
        labels = place_labels(self.samples, layout, flipped, lost)
        unlabelled = self.unlabelled.prepare(step, mosaic) if self.unlabelled else None

        def finish() -> Batch:
            pixels = self.resident.draw(*drawing) if self.resident else self._upload(canvas)
            batch = Batch(recolour(pixels, self._upload(colours)), *map(self._upload, labels))
            return batch.with_unlabelled(unlabelled().images) if unlabelled else batch

        return finish

    def _upload(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def _leading_images(self, step: int) -> Ints:
        epoch, within = divmod(step, self.steps_per_epoch)
        order = _shuffled(len(self.planner.usable), self.seed, epoch)
        places = np.arange(within * self.batch, (within + 1) * self.batch)
        return self.planner.usable[order.take(places, mode="wrap")]


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> Ints:
    return np.random.default_rng([seed, 1, epoch]).permutation(count)
