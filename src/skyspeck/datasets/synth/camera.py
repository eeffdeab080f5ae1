"""What a lens, a sensor and a codec do to a scene."""

import math
from dataclasses import dataclass
from typing import Any, Self, cast

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Pixels
from skyspeck.datasets.synth.paint import WHITE, grained, noise


@dataclass(frozen=True, slots=True)
class Camera:
    blur: float
    """The sigma of the lens's blur, in pixels."""
    sharpening: float
    """The strength of the halos that video cameras draw around edges."""
    gamma: float
    """Above 1, shadows are deeper."""
    grain: float
    """The spread of the noise, in grey levels."""
    quality: int
    """JPEG quality."""

    @classmethod
    def at_random(cls, rng: Generator) -> Self:
        return cls(
            blur=rng.triangular(0.3, 0.45, 0.9),
            sharpening=rng.uniform(0.2, 1.4) if rng.random() < 0.6 else 0,
            gamma=rng.uniform(0.9, 1.3),
            grain=math.exp(rng.triangular(-1, -0.3, 1.9)),
            quality=round(rng.triangular(35, 90, 96)),
        )

    def exposed(self, rng: Generator, scene: Pixels) -> Pixels:
        curve = np.minimum(190 * (np.arange(256) / 190) ** self.gamma, 255).astype(np.uint8)
        pixels: Any = cv2.GaussianBlur(cv2.LUT(scene, curve), (5, 5), self.blur)
        if self.sharpening:
            soft = cv2.GaussianBlur(pixels, (5, 5), 0)
            pixels = cv2.addWeighted(pixels, 1 + self.sharpening, soft, -self.sharpening, 0)
        return grained(pixels, noise(rng, scene.shape, WHITE), self.grain)

    def compressed(self, pixels: Pixels) -> Pixels:
        # The codec keeps brightness sharper than colour, so the order of channels matters.
        settings = [cv2.IMWRITE_JPEG_QUALITY, self.quality]
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)
        return cast(Pixels, cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
