"""Unlabelled images and videos, which join a run under the teacher's supervision alone."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from skyspeck.core.card import View
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log, tracked
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.distill.distiller import Teacher
from skyspeck.feed.batches import Feed
from skyspeck.feed.cache import thinned
from skyspeck.feed.layout import Planner
from skyspeck.infer.detector import Detector
from skyspeck.jobs.sources import find_sources, is_video
from skyspeck.media.images import image_size
from skyspeck.media.samples import probe_video
from skyspeck.media.video import read_frames
from skyspeck.models import processes
from skyspeck.models.backend import TorchBackend
from skyspeck.train.recipe import Recipe
from skyspeck.train.start import Start

FRAME_STEP = 10
"""Neighbouring frames are near copies, so only every tenth is used."""
MOST_FRAMES = 20_000
AMPLE_FINDS = 50
SCOUTING_SHARE = 0.05
"""Of a timed run's budget."""


def footage_of(
    start: Start, given: str | Path | Sequence[str | Path], val: Sequence[Sample]
) -> list[Sample]:
    """The run's unlabelled samples, if any. A resumed run finds its own again."""
    state = start.state
    paths = [given] if isinstance(given, str | Path) else given
    state.unlabelled = tuple(Path(path).absolute() for path in paths) or state.unlabelled
    if state.unlabelled and not state.teacher:
        raise SkyspeckError("unlabelled images need a teacher: give --teacher WEIGHTS")
    samples = []
    if state.unlabelled:
        unlabelled_inputs(state.recipe)
        samples = unlabelled_samples(state.unlabelled, val, start.card.view, state.cache_gb)
    before = start.card.training.get("unlabelled_images", 0)
    if start.stored and len(samples) != before:
        raise SkyspeckError(
            f"cannot resume with {len(samples)} unlabelled images; the run had {before}"
        )
    if samples:
        training = start.card.training | {"unlabelled_images": len(samples)}
        start.card = start.card.but(training=training)
    return samples


def unlabelled_inputs(recipe: Recipe) -> int:
    """How many of a batch's inputs are unlabelled."""
    assert recipe.batch
    each = recipe.batch // processes.count()
    if each < 2:
        raise SkyspeckError(f"unlabelled images need a batch of at least {2 * processes.count()}")
    return min(max(round(each * recipe.unlabelled_share), 1), each - 1) * processes.count()


def unlabelled_samples(
    sources: Sequence[Path], val: Sequence[Sample], view: View, cache_gb: float
) -> list[Sample]:
    """Each has one box, which is the whole picture. A file that cannot be read is left out."""
    files, held_out = find_sources(sources), {path.resolve() for path in {s.path for s in val}}
    usable = [file for file in files if file.resolve() not in held_out]
    if left_out := len(files) - len(usable):
        log.warning(f"warning: {left_out} unlabelled files are validation data, and are left out")
    samples = [sample for found in threaded_map(_samples_in, usable) for sample in found]
    if not samples:
        raise SkyspeckError(f"{sources[0]}: holds no image or video that training can use")
    return thinned(samples, view, cache_gb / 2, MOST_FRAMES)


def _samples_in(path: Path) -> list[Sample]:
    frames: Sequence[int | None] = [None]
    try:
        if is_video(path):
            header, length = probe_video(path)
            width, height = header.width, header.height
            frames = range(0, length or sum(1 for _ in read_frames(path)), FRAME_STEP)
        else:
            width, height = image_size(path)
    except SkyspeckError as error:
        log.warning(f"warning: {error}; training goes on without it")
        return []
    whole, classes = np.array([[0, 0, width, height]], np.float32), np.zeros(1, np.int64)
    return [Sample(path, width, height, whole, classes, frame=frame) for frame in frames]


def aim_crops(feed: Feed, view: View, teacher: Teacher, minutes: float | None) -> None:
    """Cut crops around what the teacher finds, since random ones would seldom show a tiny object.

    The finds only place the crops. They are never labels.
    """
    _, network, card = teacher
    # The cache holds the pictures at the scale that the teacher will see them at.
    detector = Detector(TorchBackend(network, card.but(view=View(size=None)), feed.device))
    deadline = time.monotonic() + 60 * SCOUTING_SHARE * (minutes or np.inf)
    order = feed.planner.usable.tolist()
    random.Random(0).shuffle(order)
    aimed = [replace(s, boxes=s.boxes[:0], classes=s.classes[:0]) for s in feed.samples]
    seen = 0
    for index in tracked(order, "Looking through the unlabelled images"):
        if (pixels := feed.cache[index]) is not None:
            found, sample = detector(pixels), aimed[index]
            boxes = found.boxes * np.float32(sample.width / found.width)
            aimed[index], seen = replace(sample, boxes=boxes, classes=found.classes), seen + 1
        if time.monotonic() > deadline:
            break
    objects = sum(len(sample.boxes) for sample in aimed)
    log.info(f"The teacher finds {objects} objects in {seen} of {len(order)} unlabelled images")
    if objects:
        # Showing a handful of finds again and again would waste the rest of the footage.
        share = (1 - feed.settings.background) * min(objects / AMPLE_FINDS, 1)
        settings = feed.settings.but(background=1 - share)
        feed.planner = Planner(aimed, feed.cache.readable, view, feed.planner.side, settings)
