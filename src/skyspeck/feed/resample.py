"""Draws a layout's pixels, from images on the host or from a copy of the cache on a GPU."""

import itertools
from collections.abc import Callable, Mapping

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
    layout: Layout,
    steps: Floats,
    origins: Floats,
    flipped: Mask,
    image: Callable[[int], Pixels | None],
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
        pixels = image(int(layout.images[owner, quadrant]))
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
        self.pixels, self._cache = flat.view(-1, 3), cache

    def plan(
        self, layout: Layout, steps: Floats, origins: Floats, flipped: Mask
    ) -> dict[str, np.ndarray]:
        """The tables that `draw` reads, by axis, tap, half of the other axis, input and position.

        Within a quadrant, a pixel's source is the sum of a term for its column and one for its
        row, and its weight is a product of two. So the tables grow with the side, not the area.
        """
        along = np.arange(layout.side)
        inputs = np.arange(len(steps))[:, None]
        columns = np.where(flipped[:, None], along[::-1], along)
        positions = np.stack([columns, np.broadcast_to(along, columns.shape)])
        beyond = positions >= layout.junctions.T[..., None]
        halves = np.arange(2)[:, None, None]
        places, weights = [], []
        for axis, quadrants in enumerate([2 * halves + beyond[0], halves + 2 * beyond[1]]):
            images = layout.images[inputs, quadrants]
            source = origins[inputs, quadrants, axis]
            source = source + positions[axis] * steps[inputs, quadrants, axis]
            taps = np.floor(source).astype(np.int64) + halves[..., None]
            inside = (taps >= 0) & (taps < self._cache.sizes[images, axis])
            weights.append((1 - np.abs(source - taps)) * inside)
            taps *= inside
            rows, starts = self._cache.sizes[images, 0], self._cache.starts[images] // 3
            places.append(taps * rows if axis else taps + starts)
        return {
            "places": np.stack(places),
            "weights": np.array(weights, np.float32),
            "beyond": beyond,
        }

    def draw(self, tables: Mapping[str, Tensor]) -> Tensor:
        """(batch, side, side, 3) floats in 0..255, as `draw_on_host` gives them."""
        right, below = tables["beyond"][0, :, None], tables["beyond"][1, :, :, None]

        def spread(table: Tensor) -> tuple[Tensor, Tensor]:
            across, down = table[0, ..., None, :], table[1, ..., None]
            return across[:, 1].where(below, across[:, 0]), down[:, 1].where(right, down[:, 0])

        (columns, rows), (across, down) = spread(tables["places"]), spread(tables["weights"])
        margin = PADDING * (1 - across.sum(0) * down.sum(0))
        pixels = margin[..., None].repeat(1, 1, 1, 3)
        for x, y in itertools.product(range(2), repeat=2):
            pixels.addcmul_(self.pixels[columns[x] + rows[y]], (across[x] * down[y])[..., None])
        return pixels
