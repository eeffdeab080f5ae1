"""Projects a mesh into a small shaded picture, and lays that on a background."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from skyspeck.core.arrays import Floats, Ints, Pixels
from skyspeck.datasets.synth.mesh import Mesh

_BORDER = 5
"""Pixels around the shape, into which its blur spreads."""
_SUBPIXEL_BITS = 4
LUMA = np.array([0.3, 0.59, 0.11], np.float32)
_VISIBLE_COVER = 0.18
"""A pixel belongs to the silhouette when covered this much, relative to the most covered one."""


@dataclass(frozen=True, eq=False, slots=True)
class Light:
    sun: Floats
    """A vector towards the sun, as long as the sun is strong: x right, y away, z up."""
    ambient: Floats
    """Red, green and blue of the light from the sky."""


@dataclass(frozen=True, eq=False, slots=True)
class Look:
    """How one object is seen."""

    elevation: float
    """Radians by which the camera looks up at it."""
    light: Light
    haze: float
    """The share of its colour that the air replaces with the colour around it."""
    defocus: float
    """The sigma of its blur, in pixels."""
    smear: tuple[float, float]
    """Pixels moved during the exposure."""


@dataclass(frozen=True, eq=False, slots=True)
class Sprite:
    colour: Floats
    """(height, width, 3), already multiplied by `cover`."""
    cover: Floats
    """(height, width, 1) from 0 to 1."""
    box: Floats
    """The visible silhouette, in the sprite's own pixels."""
    origin: Floats
    """The pixel, as whole x and y, in which the mesh's origin lies."""
    haze: float
    faintest: float = 12
    """Grey levels by which it must differ from a plain background."""

    def box_at(self, corner: Ints) -> Floats:
        return self.box + np.tile(corner, 2)


def projected(mesh: Mesh, elevation: float) -> Floats:
    """(n, 4, 3) corners as right, down and away from a distant camera."""
    sin, cos = math.sin(elevation), math.cos(elevation)
    return mesh.quads @ np.array([(1, 0, 0), (0, sin, cos), (0, -cos, sin)])


def _shaded(mesh: Mesh, look: Look) -> Floats:
    """(n, 4) colours from 0 to 255, multiplied by their opacity."""
    quads = mesh.quads
    normals = np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1])
    away = normals @ (0, math.cos(look.elevation), math.sin(look.elevation))
    normals /= np.copysign(np.linalg.norm(normals, axis=1) + 1e-12, -away)[:, None]
    sunlit = np.maximum(normals @ look.light.sun, 0)[:, None]
    light = look.light.ambient * (0.72 + 0.45 * normals[:, 2:]) + sunlit
    # Even black plastic has a sheen on its sunny side.
    colours = np.minimum(mesh.colours[:, :3] * light + 0.15 * sunlit**3, 1)
    return 255 * np.concatenate([colours, np.ones_like(sunlit)], axis=1) * mesh.colours[:, 3:]


def render(mesh: Mesh, scale: float, look: Look, offset: Floats) -> Sprite:
    """Draw `mesh` at `scale` pixels a unit, its origin `offset` (0 to 1) into its pixel."""
    points = projected(mesh, look.elevation)
    flat = points[..., :2] * scale + offset
    low, high = flat.min(axis=(0, 1)), flat.max(axis=(0, 1))
    origin = -np.floor(low)
    width, height = (np.floor(high) + origin + 1).astype(int).tolist()

    fine = min(max(round(220 / max(width, height)), 3), 16)
    canvas = np.zeros((height * fine, width * fine, 4), np.uint8)
    # Far faces first, and blurred rotors before all, since a face replaces what lies under it.
    order = np.lexsort((-points[..., 2].sum(axis=1), mesh.colours[:, 3] > 0.6))
    corners = (((flat[order] + origin) * fine - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    for quad, colour in zip(corners, _shaded(mesh, look)[order].tolist(), strict=True):
        cv2.fillConvexPoly(canvas, quad, colour, cv2.LINE_8, _SUBPIXEL_BITS)
    small = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)

    visible = small[..., 3] >= _VISIBLE_COVER * small[..., 3].max()
    x, y, box_width, box_height = cv2.boundingRect(visible.astype(np.uint8))
    box = np.concatenate(
        [
            np.maximum((x, y), low + origin),
            np.minimum((x + box_width, y + box_height), high + origin),
        ]
    )
    bordered = cv2.copyMakeBorder(small, _BORDER, _BORDER, _BORDER, _BORDER, cv2.BORDER_CONSTANT)
    layer = cast(Floats, cv2.filter2D(bordered.astype(np.float32), -1, _blur_kernel(look)))
    return Sprite(layer[..., :3], layer[..., 3:] / 255, box + _BORDER, origin + _BORDER, look.haze)


def _blur_kernel(look: Look) -> Floats:
    """A Gaussian drawn out along the motion."""
    along = np.linspace(-0.5, 0.5, 7)[:, None] * look.smear
    taps = np.exp(-0.5 * ((np.arange(-3, 4) - along[..., None]) / look.defocus) ** 2)
    kernel = taps[:, 1].T @ taps[:, 0]
    return kernel / kernel.sum()


@dataclass(frozen=True, eq=False, slots=True)
class Patch:
    """A sprite blended with the part of a picture that it covers, but not yet written there."""

    under: Pixels
    """A view into the picture."""
    blended: Floats
    cover: Floats

    def stands_out(self, faintest: float, margin: float = 1) -> bool:
        """Whether the object differs from its surroundings by more than they vary themselves."""
        before = cv2.GaussianBlur(self.under, (3, 3), 0)
        after = cv2.GaussianBlur(self.blended, (3, 3), 0)
        # Hiding a leaf changes pixels too, but shows only where the result is far from the mean.
        change = np.minimum(np.abs(after - before), np.abs(after - cv2.mean(before)[:3])) @ LUMA
        count = max(4, int(0.4 * self.cover.sum()))
        strongest = np.sort(change, axis=None)[-count:].mean()
        # Clutter mimics a speck more easily than a shape.
        mimicked = clutter(self.under) * (0.75 + 4.5 / math.sqrt(count))
        return bool(strongest > margin * (faintest + mimicked))

    def paste(self) -> None:
        self.under[:] = np.clip(self.blended + 0.5, 0, 255)


def clutter(pixels: Pixels) -> float:
    """How much a part of a picture varies, in grey levels."""
    return float(cv2.meanStdDev(pixels)[1].mean()) if pixels.size else 0


def laid_on(pixels: Pixels, sprite: Sprite, left: int, top: int) -> Patch | None:
    """The patch for a sprite whose corner is at (`left`, `top`); None when wholly outside."""
    height, width = sprite.cover.shape[:2]
    x, y = max(left, 0), max(top, 0)
    under = pixels[y : max(top + height, 0), x : max(left + width, 0)]
    if not under.size:
        return None
    inside = np.s_[y - top : y - top + under.shape[0], x - left : x - left + under.shape[1]]
    cover = sprite.cover[inside]
    air = np.array(cv2.mean(under)[:3], np.float32)
    colour = sprite.colour[inside] * (1 - sprite.haze) + cover * (air * sprite.haze)
    return Patch(under, under * (1 - cover) + colour, cover)
