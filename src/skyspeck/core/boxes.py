"""Box maths on (n, 4) arrays of corners."""

import numpy as np

from skyspeck.core.arrays import Boxes, Floats


def no_boxes() -> Boxes:
    return np.zeros((0, 4), np.float32)


def sides(boxes: Boxes) -> Floats:
    """(n, 2) widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Boxes) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: Boxes) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def sizes(boxes: Boxes) -> Floats:
    """The side of the square with each box's area: what "a 12 px object" means here."""
    return np.sqrt(areas(boxes))


def from_xywh(boxes: Floats) -> Boxes:
    """From left, top, width, height."""
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1)


def to_xywh(boxes: Boxes) -> Floats:
    return np.concatenate([boxes[..., :2], sides(boxes)], axis=-1)


def clip(boxes: Boxes, width: float, height: float) -> Boxes:
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))


def intersections(first: Boxes, second: Boxes) -> Floats:
    """(len(first), len(second)) shared areas."""
    return shared_areas(first[:, None], second[None])


def shared_areas(a: Boxes, b: Boxes) -> Floats:
    """Of each box with its counterpart."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def ious(first: Boxes, second: Boxes) -> Floats:
    """(len(first), len(second)) intersection over union."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second)[None] - shared, 1e-12)
