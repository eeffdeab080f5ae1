"""Colour jitter as one affine map of RGB for each image, so that a batch takes one product."""

import numpy as np
import torch
from torch import Tensor

from skyspeck.core.arrays import Floats
from skyspeck.feed.augmentation import Augmentation

GREY = np.full((3, 3), 1 / 3)
QUARTER_TURN = np.array([[0, 1, -1], [-1, 0, 1], [1, -1, 0]]) / np.sqrt(3)
"""Turns a colour by 90 degrees about the grey axis."""
PIXELS_IN_A_ROW = 16
"""A product with rows of three values is slower than one of this many times the arithmetic."""


def draw_colour_maps(count: int, settings: Augmentation, random: np.random.Generator) -> Floats:
    """(count, 4, 3): a matrix from 0..255 to 0..1, then a row to add."""
    spans = np.array([settings.hue, settings.saturation, settings.value, settings.contrast])
    hue, saturation, value, contrast = (random.uniform(-1, 1, (count, 4)) * spans).T[
        ..., None, None
    ]
    turn = np.cos(2 * np.pi * hue) * (np.eye(3) - GREY) + np.sin(2 * np.pi * hue) * QUARTER_TURN
    matrix = (GREY + (1 + saturation) * turn) * (1 + value) * (1 + contrast) / 255
    lift = -0.5 * contrast * (1 + value) * np.ones(3)
    return np.concatenate([matrix, lift], 1, dtype=np.float32)


def recolour(pixels: Tensor, maps: Tensor) -> Tensor:
    """From (batch, height, width, 3) in 0..255 to a network's channels-last input."""
    count, width = len(maps), 3 * PIXELS_IN_A_ROW
    each = torch.eye(PIXELS_IN_A_ROW, device=maps.device)
    matrices = (each[:, None, :, None] * maps[:, None, :3, None]).reshape(count, width, width)
    rows = pixels.reshape(count, -1, width).float()
    mapped = torch.baddbmm(maps[:, 3:].repeat(1, 1, PIXELS_IN_A_ROW), rows, matrices)
    return mapped.clamp_(0, 1).view(pixels.shape).permute(0, 3, 1, 2)
