"""Box maths on tensors of (..., 4) corners, pair by pair."""

import math

import torch
from torch import Tensor

EPSILON = 1e-7


def iou(a: Tensor, b: Tensor) -> Tensor:
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    shared = _product(sides.clamp(min=0))
    return shared / (_product(_sides(a)) + _product(_sides(b)) - shared + EPSILON)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less penalties for the distance of centres and unlike shapes (Zheng et al., 2020)."""
    overlap = iou(a, b)
    hull = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    apart = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    distance = apart.square().sum(-1) / (hull.square().sum(-1) + EPSILON)
    shape = (2 / math.pi * (_slant(a) - _slant(b))).square()
    trade_off = (shape / (1 - overlap + shape + EPSILON)).detach()
    return overlap - distance - trade_off * shape


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _product(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _slant(boxes: Tensor) -> Tensor:
    width, height = _sides(boxes).unbind(-1)
    return torch.atan2(width, height + EPSILON)
