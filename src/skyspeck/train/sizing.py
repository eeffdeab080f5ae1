"""Chooses the scale, crop and batch that a recipe leaves open, from the data's object sizes."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from skyspeck.core.arrays import Floats
from skyspeck.core.boxes import sides, sizes
from skyspeck.core.card import View
from skyspeck.core.sample import Sample
from skyspeck.infer.overview import LARGE
from skyspeck.train.recipe import PAPER, Recipe

AMPLE_MEDIAN, AMPLE_SMALL = 48, 24
"""Images are shrunk only while the median object and the smallest tenth stay above these sizes."""
MAX_ENLARGEMENT = 2
LARGE_SHARE = 0.02
"""With fewer large objects than this, an overview adds more false finds than true ones."""
SMALLEST_CROP, LARGEST_CROP, CROP_STEP = 128, 512, 32
CROP_PER_OBJECT = 1.5
"""Times the long side that nine objects in ten stay under."""
SMALLEST_BATCH = 12
BATCH_PIXELS = {"cpu": 32 * 128**2, "cuda": 64 * 256**2}


def choose_view(recipe: Recipe, samples: Sequence[Sample], kept: View | None = None) -> View:
    """`kept` stands in for the choice from the data."""
    if recipe.size or not recipe.augmentation.crops:
        return View(size=recipe.size or PAPER.size)
    if kept:
        return kept
    objects = np.concatenate([sizes(sample.boxes) for sample in samples])
    small, median = np.percentile(objects, [10, 50])
    scale = round(float(min(max(AMPLE_MEDIAN / median, AMPLE_SMALL / small), 1)), 2) or 0.01
    usual = np.median([max(sample.width, sample.height) for sample in samples])
    size = max(round(usual * scale), 32)
    overview = bool(np.mean(objects * scale >= LARGE) >= LARGE_SHARE)
    return View(size=size, min_scale=scale, max_scale=MAX_ENLARGEMENT, overview=overview)


def object_sides(samples: Sequence[Sample], view: View) -> Floats:
    """(objects, 2) widths and heights, as the network will see them."""
    return np.concatenate([sides(s.boxes) * view.scale_for(s.width, s.height) for s in samples])


def choose_side(recipe: Recipe, samples: Sequence[Sample], view: View, stride: int) -> int:
    """The side of the network's square training inputs."""
    assert view.size is not None
    side: float = recipe.crop or view.size
    if recipe.augmentation.crops and not recipe.crop:
        roomy = CROP_PER_OBJECT * float(np.percentile(object_sides(samples, view).max(1), 90))
        side = min(max(roomy // CROP_STEP * CROP_STEP, SMALLEST_CROP), LARGEST_CROP, view.size)
    # BatchNorm needs more than one value, also in a batch of one.
    return max(math.ceil(side / stride), 2) * stride


def choose_batch(recipe: Recipe, side: int, device: torch.device) -> int:
    return recipe.batch or min(max(BATCH_PIXELS[device.type] // side**2, SMALLEST_BATCH), 128)
