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
    grain: float
    """The spread of the noise, in grey levels."""
    quality: int
    """JPEG quality."""

    @classmethod
    def at_random(cls, rng: Generator) -> Self:
        return cls(
            blur=rng.triangular(0.3, 0.45, 1),
            sharpening=rng.uniform(0.2, 1.2) if rng.random() < 0.55 else 0,
            grain=math.exp(rng.uniform(-1, 1.6)),
            quality=round(rng.triangular(35, 90, 96)),
        )

    def exposed(self, rng: Generator, scene: Pixels) -> Pixels:
        pixels: Any = cv2.GaussianBlur(scene, (5, 5), self.blur)
        if self.sharpening:
            soft = cv2.GaussianBlur(pixels, (5, 5), 0)
            pixels = cv2.addWeighted(pixels, 1 + self.sharpening, soft, -self.sharpening, 0)
        return grained(pixels, noise(rng, scene.shape, WHITE), self.grain)

    def compressed(self, pixels: Pixels) -> Pixels:
        # The codec keeps brightness sharper than colour, so the order of channels matters.
        settings = [cv2.IMWRITE_JPEG_QUALITY, self.quality]
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)
        return cast(Pixels, cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
