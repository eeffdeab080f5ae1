"""Boxes and captions on a picture, drawn so that they never hide a tiny object."""

from collections.abc import Sequence

import cv2
import numpy as np

from skyspeck.core.arrays import Boxes, Ints, Mask, Pixels
from skyspeck.core.boxes import clip, sizes
from skyspeck.media.lettering import LINE_HEIGHT, caption_plate
from skyspeck.media.palette import colour

TINY = 16
"""Not even a neighbour's outline crosses an object smaller than this."""
LARGE = 96
"""A caption may overlap only an object larger than this."""
PIXELS_PER_SCALE = 2000
"""Lines and letters grow by one step for this many pixels of a picture's long side."""


def draw_boxes(
    pixels: Pixels, boxes: Boxes, classes: Ints, captions: Sequence[str] | None = None
) -> Pixels:
    """A copy of `pixels` with an outline around each box, in its class's colour.

    Captions are placed in order, each on a free side of its box. One that finds none is left out.
    """
    height, width = pixels.shape[:2]
    scale = 1 + max(width, height) // PIXELS_PER_SCALE
    inside = clip(np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]), width, height)
    inside = inside.astype(int)
    thickness = scale + 1  # JPEG and H.264 wash the colour out of a line one pixel wide.
    margin = thickness + scale
    outside = (inside + np.array([-margin, -margin, margin, margin])).tolist()
    colours = [colour(index) for index in classes.tolist()]
    object_sizes = sizes(boxes)

    drawn = pixels.copy()
    for (left, top, right, bottom), ink in zip(outside[::-1], colours[::-1], strict=True):
        for inset in range(thickness):
            corner, opposite = (left + inset, top + inset), (right - inset - 1, bottom - inset - 1)
            cv2.rectangle(drawn, corner, opposite, ink)
    for left, top, right, bottom in inside[object_sizes < TINY].tolist():
        drawn[top:bottom, left:right] = pixels[top:bottom, left:right]
    if captions is None:
        return drawn

    taken = np.zeros((height, width), bool)
    for left, top, right, bottom in inside[object_sizes <= LARGE * scale].tolist():
        taken[top:bottom, left:right] = True
    for caption, outline, ink in zip(captions, outside, colours, strict=True):
        plate = caption_plate(caption, ink, scale)
        if place := _free_place(taken, outline, plate.shape[1], LINE_HEIGHT * scale):
            drawn[place] = plate
            taken[place] = True
    return drawn


def _free_place(
    taken: Mask, outline: list[int], width: int, height: int
) -> tuple[slice, slice] | None:
    """The rows and columns for a caption that touches `outline` and covers nothing `taken`."""
    left, top, right, bottom = outline
    last_x, last_y = taken.shape[1] - width, taken.shape[0] - height
    flush_x, flush_y = max(min(left, last_x), 0), max(min(top, last_y), 0)
    above, below = (flush_x, top - height), (flush_x, bottom)
    for x, y in (above, below, (right, flush_y), (left - width, flush_y), (flush_x, flush_y)):
        place = slice(y, y + height), slice(x, x + width)
        if 0 <= x <= last_x and 0 <= y <= last_y and not taken[place].any():
            return place
    return None
