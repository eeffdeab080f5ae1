"""Streaming, runs that share a cache, and crowded images."""

import errno
import gc
import threading
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from skyspeck import SkyspeckError
from skyspeck.core.card import View
from skyspeck.core.sample import Sample
from skyspeck.feed import cache, stream
from skyspeck.feed.augmentation import Augmentation
from skyspeck.feed.batches import Feed
from skyspeck.feed.cache import ImageCache
from skyspeck.losses.assign import assign, candidates_for
from skyspeck.media.images import write_image
from skyspeck.models.archs import graph_for
from skyspeck.models.network import Network

NATIVE = View(size=None)
STILL = {"hue": 0, "saturation": 0, "value": 0, "contrast": 0}
BOX = np.array([[40, 40, 60, 60]], np.float32)


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """Each picture has a grey level of its own, and a white object."""
    monkeypatch.setenv("SKYSPECK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(stream, "MOST_POOLED", 16)
    made = []
    for index in range(64):
        pixels = np.full((256, 256, 3), index, np.uint8)
        pixels[40:60, 40:60] = 255
        write_image(path := tmp_path / f"{index}.png", pixels)
        made.append(Sample(path, 256, 256, BOX, np.zeros(1, int)))
    return made


def feed_of(samples, cache_gb=0, side=64, batch=8, **settings):
    options = {"side": side, "batch": batch, "seed": 0, "device": torch.device("cpu")}
    return Feed(samples, NATIVE, Augmentation(**STILL, **settings), cache_gb=cache_gb, **options)


def test_a_stream_decodes_each_image_once_an_epoch_and_holds_few(samples, monkeypatch, tmp_path):
    decoded, alive, plain = Counter(), [], ImageCache._decode

    def counted(self, index):
        decoded[index] += 1
        alive.append(weakref.ref(pixels := plain(self, index)))
        return pixels

    monkeypatch.setattr(ImageCache, "_decode", counted)
    feed, shown = feed_of(samples), set()
    for step in range(feed.steps_per_epoch):
        batch = feed.prepare(step)()
        shown |= set((batch.images * 255).round().int().unique().tolist())
        middles = ((batch.boxes[:, :2] + batch.boxes[:, 2:]) / 2).long()[batch.real]
        assert (batch.images[batch.owners[batch.real], 0, middles[:, 1], middles[:, 0]] > 0.9).all()
    assert shown >= set(range(64)) and decoded.total() <= 64 + 17
    gc.collect()
    assert sum(reference() is not None for reference in alive) <= 20
    assert not list(tmp_path.rglob("*.pixels"))


@pytest.mark.parametrize("crops", [True, False])
def test_a_streamed_batch_depends_only_on_its_step(samples, crops):
    feed = feed_of(samples, crops=crops)
    in_order = [feed.prepare(step)().images for step in range(40)]
    for step in (39, 7):
        assert torch.equal(feed_of(samples, crops=crops).prepare(step)().images, in_order[step])


def test_a_stream_finds_objects_however_few_images_have_one(samples):
    empty = [replace(sample, boxes=BOX[:0], classes=sample.classes[:0]) for sample in samples[1:]]
    feed = feed_of([samples[0], *empty])
    assert all(feed.prepare(step)().real.any() for step in range(0, feed.steps_per_epoch, 4))


def test_a_stream_leaves_out_an_unreadable_image_and_its_labels(samples):
    samples[1].path.write_bytes(b"no picture")
    batch = feed_of(samples[:2], mosaic=0, batch=32).prepare(0)()
    blank = batch.images.flatten(1).std(1) < 1e-4
    assert batch.real.any() and blank.any() and not blank[batch.owners[batch.real]].any()


def test_two_runs_share_one_fill_and_a_third_does_not_wait(samples, monkeypatch, tmp_path):
    filling, go, fills, plain = threading.Event(), threading.Event(), [], ImageCache._fill

    def slow(self, path):
        fills.append(self.held)
        if self.held == 8:
            filling.set()
            assert go.wait(30)
        plain(self, path)

    monkeypatch.setattr(ImageCache, "_fill", slow)
    with ThreadPoolExecutor(2) as threads:
        twins = [threads.submit(ImageCache, samples[:8], NATIVE, 1) for _ in range(2)]
        assert filling.wait(30)
        # Its limit is too small for both files, yet it must leave the one that is being filled.
        other = ImageCache(samples[8:12], NATIVE, 1e-3)
        go.set()
    assert fills == [8, 4] and other[1][0, 0, 0] == 9
    assert [twin.result()[7][0, 0, 0] for twin in twins] == [7, 7]


def test_an_evicted_cache_still_serves_the_run_that_has_it(samples, tmp_path):
    first, _ = ImageCache(samples[:4], NATIVE, 1e-3), ImageCache(samples[4:8], NATIVE, 1e-3)
    assert len(list(tmp_path.rglob("*.pixels"))) == 1 and first[3][0, 0, 0] == 3


def test_abandoned_and_truncated_files_are_replaced(samples, tmp_path):
    ImageCache(samples[:4], NATIVE, 1)
    (file,) = tmp_path.rglob("*.pixels")
    file.write_bytes(b"cut")
    file.with_name("killed.filling").write_bytes(b"half")
    assert ImageCache(samples[:4], NATIVE, 1)[3][0, 0, 0] == 3
    assert not list(tmp_path.rglob("*.filling"))


def test_a_disk_that_fills_is_named_and_left_clean(samples, monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(cache.ImageCache, "_fill", full)
    with pytest.raises(SkyspeckError, match="cannot hold the image cache"):
        ImageCache(samples, NATIVE, 1)
    assert not list(tmp_path.rglob("*.filling"))


def test_each_of_3000_boxes_reaches_the_loss(samples):
    corners = np.stack(np.meshgrid(np.arange(60), np.arange(50)), 2).reshape(-1, 2) * 4
    boxes = np.hstack([corners, corners + 3], dtype=np.float32)
    crowded = replace(samples[0], boxes=boxes, classes=np.zeros(3000, int))
    settings = {"crops": False, "mosaic": 0, "scale": 0, "shift": 0}
    batch = feed_of([crowded], 1, side=256, batch=2, **settings).prepare(0)()
    outputs = Network(graph_for("speck-n"), 1)(batch.images)
    positives = assign(outputs.heads["nms"], batch, candidates_for(batch, outputs), 10)
    assert (positives.weights.sum(1) > 0).sum() == batch.real.sum() == 6000
