"""How one picture is sized and cut for a model."""

import math
from typing import NamedTuple, Self

import numpy as np

from skyspeck.core.arrays import Floats, Ints, Pixels
from skyspeck.core.card import View
from skyspeck.core.errors import SkyspeckError
from skyspeck.infer.tiles import plan_tiles
from skyspeck.media.images import resize

MAX_PIXELS_AT_ONCE = 6144**2


class Fit(NamedTuple):
    """Each field is a width and a height."""

    source: tuple[int, int]
    size: tuple[int, int]
    """As the model sees the picture."""
    tile: tuple[int, int]
    """The most of it that the model takes at once."""

    @classmethod
    def of(
        cls,
        view: View,
        width: int,
        height: int,
        scale: float | None = None,
        name: str | None = None,
    ) -> Self:
        scale = scale or view.scale_for(width, height)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        tall, wide = view.shape or (view.tile or size[1], view.tile or size[0])
        if math.prod(map(min, (wide, tall), size)) > MAX_PIXELS_AT_ONCE:
            raise SkyspeckError(
                f"{name or 'the picture'}: {size[0]}x{size[1]} px is too large to run whole; "
                "use smaller tiles"
            )
        return cls((width, height), size, (wide, tall))

    @property
    def factors(self) -> Floats:
        """What corners in the model's pixels are multiplied by to lie in the source's."""
        across, down = self.source[0] / self.size[0], self.source[1] / self.size[1]
        return np.array([across, down, across, down], np.float32)

    def tiles(self) -> Ints:
        return plan_tiles(*self.size, *self.tile)

    def window(self, corners: Ints) -> tuple[int, int, int, int]:
        """The source pixels that a tile shows."""
        exact = corners * np.tile(np.divide(self.source, self.size), 2)
        left, top, right, bottom = exact.round().astype(int).tolist()
        return left, top, max(right, left + 1), max(bottom, top + 1)

    def cut(self, pixels: Pixels, corners: Ints) -> Pixels:
        """One tile of the source `pixels`, without resizing the rest."""
        left, top, right, bottom = self.window(corners)
        return resize(pixels[top:bottom, left:right], *(corners[2:] - corners[:2]).tolist())
