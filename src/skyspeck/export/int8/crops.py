"""Crops of training images around their objects, at the scale that the model sees them."""

from collections.abc import Sequence

import numpy as np

from skyspeck.core.arrays import PADDING, Pixels
from skyspeck.core.card import ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample, spread
from skyspeck.core.threads import threaded_map
from skyspeck.media.images import resize
from skyspeck.media.samples import read_sample

IMAGES, WIDE_SIDE, CLOSE_SIDE = 128, 320, 128
CLOSE_PIXELS = 24 * CLOSE_SIDE**2
"""Close crops run once for each layer, so they are few and small."""


def training_crops(samples: Sequence[Sample], card: ModelCard) -> tuple[list[Pixels], list[Pixels]]:
    """Wide crops of many images, and close ones of a few."""
    close_side = min(max(card.window or 0, CLOSE_SIDE), WIDE_SIDE)
    wide, close = (card.view.shape or (side, side) for side in (WIDE_SIDE, close_side))

    def cut(sample: Sample) -> tuple[Pixels, Pixels] | None:
        scale = card.view.scale_for(sample.width, sample.height)
        size = np.maximum(np.rint([sample.width * scale, sample.height * scale]), 1).astype(int)
        try:
            pixels = resize(read_sample(sample, min(scale, 1)), *size.tolist())
        except SkyspeckError as error:
            log.warning(f"warning: {error}; calibration goes on without it")
            return None
        boxes = sample.boxes * scale
        x, y = boxes[len(boxes) // 2].reshape(2, 2).mean(0) if len(boxes) else size / 2
        return _around(pixels, x, y, *wide), _around(pixels, x, y, *close)

    chosen = spread(samples, IMAGES)
    pairs = zip(chosen, threaded_map(cut, chosen), strict=True)
    read = [(len(sample.boxes), *crops) for sample, crops in pairs if crops]
    if not read:
        raise SkyspeckError("none of the training images could be read")
    showing = [crop for objects, _, crop in read if objects] or [crop for *_, crop in read]
    return [crop for _, crop, _ in read], spread(showing, CLOSE_PIXELS // (close[0] * close[1]) + 1)


def _around(pixels: Pixels, x: float, y: float, height: int, width: int) -> Pixels:
    top = max(min(int(y) - height // 2, pixels.shape[0] - height), 0)
    left = max(min(int(x) - width // 2, pixels.shape[1] - width), 0)
    part = pixels[top : top + height, left : left + width]
    missing = (0, height - part.shape[0]), (0, width - part.shape[1]), (0, 0)
    return np.pad(part, missing, constant_values=PADDING)
