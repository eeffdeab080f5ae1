"""What a lens, a sensor and a codec do to a scene."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Pixels
from skyspeck.datasets.synth.paint import WHITE, grained, mixed, noise
from skyspeck.datasets.synth.sprite import LUMA

CAMERAS = ("ordinary", "soft", "varied")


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
    exposure: float = 1
    saturation: float = 1
    balance: tuple[float, ...] = (1, 1, 1)
    """The gains of red, green and blue."""
    grain_size: float = 1
    """Pixels; noise reduction and digital zoom leave blotches."""

    @classmethod
    def at_random(cls, rng: Generator, kind: str = "ordinary") -> Self:
        """`kind` is one of `CAMERAS`."""
        u = rng.uniform
        if kind == "soft":
            quality = int(rng.integers(80, 97))
            return cls(0.2, 0, u(0.9, 1.15), u(0, 0.7), quality, u(0.85, 1.1), u(0.6, 1.15))
        camera = cls(
            blur=rng.triangular(0.3, 0.45, 0.9),
            sharpening=rng.uniform(0.2, 1.4) if rng.random() < 0.6 else 0,
            gamma=rng.uniform(0.9, 1.3),
            grain=math.exp(rng.triangular(-1, -0.3, 1.9)),
            quality=round(rng.triangular(35, 90, 96)),
        )
        if kind == "ordinary":
            return camera
        return replace(
            camera,
            blur=rng.triangular(0.2, 0.3, 1),
            gamma=math.exp(rng.normal(0, 0.17)),
            quality=round(rng.triangular(30, 92, 96)),
            exposure=rng.triangular(0.7, 1.05, 1.3),
            saturation=0 if rng.random() < 0.06 else u(0.35, 1.35),
            balance=tuple(rng.normal(1, 0.035, 3)),
            grain_size=u(1, 2.2) if rng.random() < 0.3 else 1,
        )

    def exposed(self, rng: Generator, scene: Pixels) -> Pixels:
        curve = np.minimum(190 * (np.arange(256) / 190) ** self.gamma, 255).astype(np.uint8)
        colours = mixed(LUMA, np.diag(self.balance), self.saturation) * self.exposure
        pixels: Any = cv2.transform(scene, colours)
        pixels = cv2.GaussianBlur(cv2.LUT(pixels, curve), (5, 5), self.blur)
        if self.sharpening:
            soft = cv2.GaussianBlur(pixels, (5, 5), 0)
            pixels = cv2.addWeighted(pixels, 1 + self.sharpening, soft, -self.sharpening, 0)
        return grained(
            pixels, noise(rng, scene.shape, WHITE, (self.grain_size, self.grain_size)), self.grain
        )

    def compressed(self, pixels: Pixels) -> Pixels:
        # The codec keeps brightness sharper than colour, so the order of channels matters.
        settings = [cv2.IMWRITE_JPEG_QUALITY, self.quality]
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)
        return cast(Pixels, cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
