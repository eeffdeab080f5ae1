import os
from dataclasses import replace

import numpy as np
import pytest
import torch

from skyspeck.core.card import View
from skyspeck.core.sample import Sample
from skyspeck.feed.augmentation import Augmentation
from skyspeck.feed.batches import Feed
from skyspeck.feed.cache import ImageCache, thinned
from skyspeck.feed.resample import ResidentImages
from skyspeck.media.images import write_image
from skyspeck.models.batch import IGNORE_CELL

PLAIN = {"hue": 0, "saturation": 0, "value": 0, "contrast": 0}
CPU = torch.device("cpu")


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """Black pictures with a red and a green object, and a blue ignored region."""
    monkeypatch.setenv("SKYSPECK_CACHE", str(tmp_path / "cache"))
    made = []
    for index, (width, height) in enumerate([(200, 150), (160, 240), (400, 300)]):
        boxes = np.array([[20, 30, 50, 50], [90, 70, 114, 110], [120, 10, 156, 50]]) * (
            width // 160
        )
        pixels = np.zeros((height, width, 3), np.uint8)
        for channel, (left, top, right, bottom) in enumerate(boxes):
            pixels[top:bottom, left:right, channel] = 255
        path, boxes = tmp_path / f"{index}.png", boxes.astype(np.float32)
        write_image(path, pixels)
        made.append(Sample(path, width, height, boxes[:2], np.arange(2), boxes[2:]))
    return made


def feed_of(samples, cache_gb=1, **settings):
    options = {"side": 128, "batch": 12, "seed": 0, "cache_gb": cache_gb, "device": CPU}
    return Feed(samples, View(size=200), Augmentation(**settings), **options)


@pytest.mark.parametrize("crops", [True, False])
@pytest.mark.parametrize("step", range(3))
def test_labels_follow_the_pixels(samples, crops, step):
    batch = feed_of(samples, crops=crops, **PLAIN).prepare(step)()
    coloured = batch.images > 0.6
    explained = batch.ignored.repeat_interleave(IGNORE_CELL, 1).repeat_interleave(IGNORE_CELL, 2)
    explained = torch.max_pool2d(explained.float(), 5, 1, 2).bool()
    assert batch.real.sum() >= 4
    for index in batch.real.nonzero()[:, 0]:
        left, top, right, bottom = batch.boxes[index].round().int().tolist()
        owner, label = batch.owners[index], batch.classes[index]
        assert coloured[owner, label, top + 1 : bottom - 1, left + 1 : right - 1].all()
        explained[owner, top:bottom, left:right] = True
    # Slivers thinner than a cell of the mask are all that may be left.
    assert (coloured.any(1) & ~explained).sum() < 0.01 * coloured.sum()


@pytest.mark.parametrize("crops", [True, False])
def test_the_device_sampler_matches_the_host(samples, crops):
    feed = feed_of(samples, crops=crops)
    expected = feed.prepare(1)()
    feed.resident = ResidentImages(feed.cache, CPU)
    torch.testing.assert_close(feed.prepare(1)().images, expected.images, atol=0.04, rtol=0)


def test_a_batch_depends_only_on_its_step(samples):
    batches = feed_of(samples).steps(0, lambda step: True)
    first, second = next(batches)(), next(batches)()
    assert torch.equal(second.images, feed_of(samples).prepare(1)().images)
    assert not torch.equal(first.images, second.images)


def test_the_cache_notices_a_changed_file(samples):
    assert ImageCache(samples, View(size=200), 1)[0].any()
    write_image(samples[0].path, np.zeros((150, 200, 3), np.uint8))
    os.utime(samples[0].path, ns=(1, 1))
    assert not ImageCache(samples, View(size=200), 1)[0].any()


def test_the_cache_keeps_to_its_limit(samples, tmp_path):
    for size in (200, 190, 180):
        cache = ImageCache(samples, View(size=size), 2e-4)
    assert not cache.complete
    assert 0 < sum(file.stat().st_size for file in tmp_path.rglob("*.pixels")) <= 2e5


def test_an_unreadable_image_is_named_and_left_out(samples, monkeypatch):
    said = []
    monkeypatch.setattr("skyspeck.feed.cache.log.warning", said.append)
    samples[1].path.write_bytes(samples[1].path.read_bytes()[:60])
    assert feed_of(samples).planner.usable.tolist() == [0, 2]
    assert "1.png" in said[0]


def test_video_frames_are_thinned_to_fit_the_cache(samples):
    frames = [replace(samples[0], frame=number) for number in range(30)]
    kept = thinned([samples[1], *frames], View(size=200), limit_gb=11 * 200 * 150 * 3 / 1e9)
    assert [sample.frame for sample in kept] == [*range(0, 30, 3), None]
