from dataclasses import replace
from math import log

import pytest
import torch

from skyspeck.distill import focal_global
from skyspeck.distill.focal_global import Context, FocalGlobal, foreground_mask


@pytest.mark.parametrize("at_once", [1, 1024])
def test_foreground_mask(make, monkeypatch, at_once):
    monkeypatch.setattr(focal_global, "BOXES_AT_ONCE", at_once)
    # Columns 0 to 2 of rows 0 to 1; columns 2 to 3 of row 1; and a box in the far corner.
    boxes = [[1, 1, 15, 7], [17, 8, 20, 8], [30, 20, 32, 24]]
    mask = foreground_mask(make.batch(2, boxes=boxes, owners=[0, 0, 1]), 3, 4, 8)
    first = [[1 / 6, 1 / 6, 1 / 6, 0], [1 / 6, 1 / 6, 1 / 2, 1 / 2], [0, 0, 0, 0]]
    second = [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]]
    torch.testing.assert_close(mask.view(2, 3, 4), torch.tensor([first, second]))


@pytest.mark.parametrize(
    ("anchored", "shares"), [(False, (1.6e-3, 8e-4, 8e-3, 8e-6)), (True, (1e-3, 5e-4, 1e-3, 5e-6))]
)
def test_a_hand_worked_case(make, anchored, shares):
    alpha, beta, gamma, lambda_ = shares
    # The teacher's attention is (1, 1) by channel and 3 * (2, 1, 4) / 7 by position. The student's
    # is all ones. The box covers the first two cells.
    a, b = log(2) / 2, log(4) / 2
    teacher, student = make.map([[[a, 0, b]], [[-a, 0, -b]]]), make.map(torch.zeros(2, 1, 3))
    if anchored:
        student = replace(student, heads=make.head([[0]], objectness=[0]).heads)
    expected = (
        alpha * (1 / 2) * (6 / 7) * 2 * a**2
        + beta * (12 / 7) * 2 * b**2
        + gamma * (1 / 7 + 4 / 7 + 5 / 7)
        + lambda_ * 2 * (a**2 + b**2)
    )
    loss = FocalGlobal((2,))(student, teacher, make.batch(boxes=[[1, 1, 7, 7]]))
    assert loss.item() == pytest.approx(expected, 1e-5)


def test_channel_attention():
    places, channels = focal_global.attention(torch.tensor([[[log(3) / 2, 0.0]]]))
    assert places.tolist() == [[1]]
    assert channels[0].tolist() == pytest.approx([1.5, 0.5])


def test_the_context_block_pools_by_a_softmax_over_positions():
    block = Context(2)
    block.mix = torch.nn.Identity()
    block.pool.weight.data = torch.tensor([[1.0, 0]])
    pooled = block(torch.tensor([[[log(3), 4], [0, 8]]]))
    assert pooled.flatten().tolist() == pytest.approx([0.75 * log(3), 5])
