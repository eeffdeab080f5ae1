"""Training from more images than a cache or the memory can hold.

The images pass through a pool in a seeded order, once an epoch. Each is decoded as it enters, and
serves many inputs while it stays. What the pool holds depends only on the seed and the step.
"""

import math
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from skyspeck.core.arrays import Ints, Pixels
from skyspeck.core.threads import usable_cores
from skyspeck.feed.cache import GIGABYTE, ImageCache
from skyspeck.feed.layout import Planner
from skyspeck.models import processes

POOL_GB = 1.0
FEWEST_POOLED, MOST_POOLED = 16, 512
TURNS = 16
"""The pool is renewed in this many parts."""
MEMORY_SHARE = 0.6
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_room_gb() -> float:
    """A larger cache would be read from the disk a few rows at a time, and lose to streaming."""
    memory = math.inf
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        memory = min(memory, int(CONTAINER_LIMIT.read_text()))
    return MEMORY_SHARE * memory / GIGABYTE


def in_epoch_order(images: Ints, seed: int, epoch: int, places: Ints) -> Ints:
    """Each epoch shuffles the images afresh. A place past the last wraps around."""
    return images[_shuffled(len(images), seed, epoch).take(places, mode="wrap")]


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: int, epoch: int) -> Ints:
    return np.random.default_rng([seed, 1, epoch]).permutation(count)


@dataclass(frozen=True)
class Pool:
    images: Ints
    """An image keeps its place for as long as it stays."""
    planner: Planner
    decoding: dict[int, Future[Pixels | None]]
    """These images, and those of the next turn."""

    def __getitem__(self, index: int) -> Pixels | None:
        return self.decoding[index].result()


class Stream:
    """Of several processes, each streams its own part of the images."""

    def __init__(
        self, cache: ImageCache, planner: Planner, seed: int, steps_per_epoch: int
    ) -> None:
        self._cache, self._planner = cache, planner
        self._seed, self._steps_per_epoch = seed, steps_per_epoch
        own = planner.usable[processes.rank() :: processes.count()]
        self._images = own if len(own) else planner.usable
        fitting = int(POOL_GB * GIGABYTE * len(cache.sizes) / cache.starts[-1])
        self._size = min(max(fitting, FEWEST_POOLED), MOST_POOLED, len(self._images))
        self._part = math.ceil(self._size / TURNS)
        self._decoders, self._lock = ThreadPoolExecutor(usable_cores()), threading.Lock()
        self._pools: dict[int, Pool] = {}

    def pool(self, step: int) -> Pool:
        turn = step * len(self._images) // self._steps_per_epoch // self._part
        with self._lock:
            if turn not in self._pools:
                # Threads that prepare steps ahead can still ask for the turn before.
                self._pools = dict(list(self._pools.items())[-1:])
                self._pools[turn] = self._pool_at(turn)
            return self._pools[turn]

    def _pool_at(self, turn: int) -> Pool:
        first = turn * self._part
        places = np.arange(first, first + self._size + self._part)
        epochs, within = np.divmod(places, len(self._images))
        passing = np.concatenate(
            [
                in_epoch_order(self._images, self._seed, epoch, within[epochs == epoch])
                for epoch in np.unique(epochs).tolist()
            ]
        )
        images = passing[: self._size]
        # Crops need an object to aim at, however few images have one.
        labelled, random = self._planner.box_images, np.random.default_rng([self._seed, 2, turn])
        spare = random.choice(labelled, 0 if np.isin(labelled, images).any() else 1)
        known = {i: job for pool in self._pools.values() for i, job in pool.decoding.items()}
        decoding = {
            index: known.get(index) or self._decoders.submit(self._cache.__getitem__, index)
            for index in dict.fromkeys(np.append(spare, passing).tolist())
        }
        return Pool(
            np.roll(images, first), self._planner.within(np.union1d(images, spare)), decoding
        )
