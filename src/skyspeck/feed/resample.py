"""Draws a layout's pixels, from images on the host or from a copy of the cache on a GPU."""

import cv2
import numpy as np
import torch
from torch import Tensor

from skyspeck.core.arrays import PADDING, Floats, Ints, Mask, Pixels
from skyspeck.feed.cache import ImageCache
from skyspeck.feed.layout import Layout


def source_maps(layout: Layout, source_sizes: Ints, cache: ImageCache) -> tuple[Floats, Floats]:
    """(batch, 4, 2) steps and origins: input pixel i reads cached pixel origin + i * step."""
    steps = cache.sizes[layout.images] / source_sizes[layout.images] / layout.scales[..., None]
    return steps, (0.5 - layout.offsets) * steps - 0.5


def draw_on_host(
    layout: Layout, steps: Floats, origins: Floats, flipped: Mask, cache: ImageCache
) -> tuple[Pixels, Mask]:
    """(batch, side, side, 3) pixels, and a (batch, 4) mask of the images that were unreadable."""
    side, corners = layout.side, layout.quadrants
    canvas = np.full((len(steps), side, side, 3), PADDING, np.uint8)
    lost = np.zeros(layout.images.shape, bool)
    maps = np.zeros((*lost.shape, 2, 3))
    maps[..., [0, 1], [0, 1]], maps[..., 2] = steps, origins + steps * corners[..., :2]
    # A flipped quadrant is read from its right edge, and lands on the other side.
    left, right = corners[flipped, :, 0], corners[flipped, :, 2]
    maps[flipped, :, 0, 2] += steps[flipped, :, 0] * (right - left - 1)
    maps[flipped, :, 0, 0] *= -1
    corners[flipped, :, 0], corners[flipped, :, 2] = side - right, side - left
    for owner, quadrant in np.argwhere(layout.shown).tolist():
        pixels = cache[layout.images[owner, quadrant]]
        if pixels is None:
            lost[owner, quadrant] = True
            continue
        left, top, right, bottom = corners[owner, quadrant].tolist()
        cv2.warpAffine(
            pixels,
            maps[owner, quadrant],
            (right - left, bottom - top),
            canvas[owner, top:bottom, left:right],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=[PADDING] * 3,
        )
    return canvas, lost


class ResidentImages:
    """The whole cache on a device, sampled for a whole batch at once."""

    UPLOAD_BYTES = 2**28

    def __init__(self, cache: ImageCache, device: torch.device) -> None:
        flat = torch.empty(len(cache.bytes), dtype=torch.uint8, device=device)
        for start in range(0, len(flat), self.UPLOAD_BYTES):
            part = slice(start, start + self.UPLOAD_BYTES)
            flat[part] = torch.tensor(cache.bytes[part])
        self.pixels = flat.view(-1, 3)
        self.starts = torch.tensor(cache.starts // 3, device=device)
        self.sizes = torch.tensor(cache.sizes, device=device)

    def draw(self, layout: Layout, steps: Floats, origins: Floats, flipped: Mask) -> Tensor:
        """(batch, side, side, 3) floats in 0..255, as `draw_on_host` gives them."""
        device = self.pixels.device
        arrays = layout.junctions, layout.images, np.float32(steps), np.float32(origins), flipped
        junctions, images, step, origin, mirrored = (
            torch.as_tensor(array).to(device, non_blocking=True) for array in arrays
        )
        along = torch.arange(layout.side, device=device)
        grid = torch.stack(torch.meshgrid(along, along, indexing="xy"), 2)
        grid = torch.where(mirrored[:, None, None, None], grid.flip(1), grid)
        beyond = grid >= junctions[:, None, None]
        place = (
            torch.arange(len(images), device=device)[:, None, None],
            beyond[..., 0] + 2 * beyond[..., 1],
        )
        source = origin[place] + grid * step[place]
        starts, sizes = self.starts[images][place], self.sizes[images][place]
        corner, fraction = source.floor().long(), source - source.floor()

        def tap(right: int, down: int) -> Tensor:
            x, y = corner[..., 0] + right, corner[..., 1] + down
            inside = (x >= 0) & (y >= 0) & (x < sizes[..., 0]) & (y < sizes[..., 1])
            values = self.pixels[starts + (y * sizes[..., 0] + x) * inside]
            return torch.where(inside[..., None], values, PADDING).float()

        upper, lower = (tap(0, down).lerp(tap(1, down), fraction[..., :1]) for down in (0, 1))
        return upper.lerp(lower, fraction[..., 1:])
