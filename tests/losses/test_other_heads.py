"""The losses of YOLOv5's anchored head and of YOLO26's plain distances, and anchor fitting."""

import dataclasses
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.losses.anchor_fit import anchor_recall, fit_anchors
from skyspeck.losses.anchored import nearest_cells, suited_anchor_boxes
from skyspeck.losses.detection import Gains, detection_loss
from skyspeck.models.batch import IGNORE_CELL, Batch
from skyspeck.models.families import V5_ANCHORS
from skyspeck.models.outputs import HeadOutputs, Outputs

SIDE, STRIDES, CELLS = 64, (8, 16, 32), 64 + 16 + 4
STOCK = torch.tensor(V5_ANCHORS[5]).float()


def batch_of(boxes):
    """One image, and two rows of padding."""
    zeros = torch.zeros(len(boxes) + 2, dtype=torch.long)
    return Batch(
        torch.zeros(1, 3, SIDE, SIDE),
        torch.tensor([*boxes, [0, 0, 1, 1], [0, 0, 1, 1]], dtype=torch.float32),
        zeros,
        zeros,
        torch.arange(len(zeros)) < len(boxes),
        torch.zeros(1, SIDE // IGNORE_CELL, SIDE // IGNORE_CELL, dtype=torch.bool),
    )


def losses(head, batch):
    features = tuple(torch.zeros(1, 1, SIDE // stride, SIDE // stride) for stride in STRIDES)
    return detection_loss(Outputs(features, STRIDES, {"nms": head}), batch, Gains())


def anchored(anchor_boxes=STOCK, objectness=0.0, classes=2):
    """Every box is the square of its own cell."""
    anchors = CELLS * anchor_boxes.shape[1]
    return HeadOutputs(
        torch.zeros(1, anchors, classes, requires_grad=True),
        torch.full((1, anchors, 4, 1), 0.5, requires_grad=True),
        torch.full((1, anchors), objectness, requires_grad=True),
        anchor_boxes,
    )


def test_a_hand_worked_anchored_case():
    head = anchored(torch.tensor([[[8.0, 8]], [[99, 99]], [[99, 99]]]), objectness=1.0)
    terms = losses(head, batch_of([[10, 10, 14, 14]]))
    # One positive: the box is centred in its cell, and covers a quarter of the prediction.
    assert terms["box"].item() == pytest.approx(0.05 * 0.75)
    assert terms["cls"].item() == pytest.approx(0.5 * 2 / 80 * math.log(2))
    unweighted = (4 + 1 + 0.4) * math.log(1 + math.e) - 4 * 0.25 / 64
    assert terms["obj"].item() == pytest.approx(unweighted * (SIDE / 640) ** 2)


def test_cells_are_the_own_and_the_two_nearer_neighbours():
    cells, exists = nearest_cells(batch_of([[14, 28, 20, 34], [0, 60, 4, 64]]), 8, 8, 8)
    assert cells[0].tolist() == [[2, 3], [1, 3], [2, 4]] and exists[0].all()
    assert cells[1, 0].tolist() == [0, 7] and exists[1].tolist() == [True, False, False]


def test_anchor_boxes_suit_within_a_factor_of_four():
    suited, _ = suited_anchor_boxes(batch_of([[0, 0, 8, 8], [0, 0, 1, 1]]), STOCK)
    assert suited[0].nonzero().tolist() == [[0, 0], [0, 1]]
    assert suited[1].nonzero().tolist() == [[0, 0]] and not suited[2:].any()


@given(st.floats(0, 63), st.floats(0, 63), st.floats(0.5, 64), st.floats(0.5, 64))
def test_every_box_raises_some_objectness_and_moves_some_box(left, top, width, height):
    head = anchored(objectness=-8.0)
    box = [left, top, min(left + width, SIDE), min(top + height, SIDE)]
    sum(losses(head, batch_of([box])).values()).backward()
    assert head.objectness.grad.min() < 0 and head.logits.grad.any()
    assert head.sides.grad.isfinite().all()


def test_an_ignored_region_teaches_only_its_labelled_boxes():
    head, batch = anchored(objectness=-8.0), batch_of([[10, 10, 14, 14]])
    batch.ignored[:, :, :8] = True
    losses(head, batch)["obj"].backward()
    finest = head.objectness.grad[0, : 64 * 3].view(8, 8, 3)
    assert (finest[:, 4:] > 0).all() and finest[:, :4].nonzero().tolist() == [[1, 1, 0]]


def test_no_boxes_and_one_class():
    terms = losses(anchored(classes=1), batch_of([]))
    assert terms.keys() == {"box", "obj"} and terms["box"] == 0 and 0 < terms["obj"] < 1


def test_plain_distances_take_an_l1_term():
    sides = torch.full((1, CELLS, 4, 1), 0.5, requires_grad=True)
    batch = batch_of([[10, 10, 14, 14]])
    terms = losses(head := HeadOutputs(torch.zeros(1, CELLS, 2), sides), batch)
    assert terms.keys() == {"box", "l1", "cls"}
    # The positive has an IoU, and so a weight, of a quarter. Each side is 2 px out.
    assert terms["l1"].item() == pytest.approx(1.5 * 0.25 * 2 / SIDE, rel=0.01)
    inside_out = losses(dataclasses.replace(head, sides=-sides), batch)
    assert all(term.isfinite() for term in inside_out.values())


def test_anchors_that_suit_the_data_stay():
    stock = STOCK.numpy()
    assert fit_anchors(np.array([[12, 20], [200, 90]], np.float32), stock) is stock


@pytest.mark.parametrize("count", [1, 500])
def test_anchors_are_fitted_to_tiny_objects(count):
    sides = np.random.default_rng(0).lognormal(0.8, 0.6, (count, 2)).astype(np.float32)
    fitted = fit_anchors(sides, STOCK.numpy())
    assert anchor_recall(sides, STOCK.numpy()) < 0.5 and anchor_recall(sides, fitted) > 0.99
    assert fitted.shape == (3, 3, 2) and (np.diff(fitted.prod(2).ravel()) >= -1e-4).all()
    assert np.array_equal(fitted, fit_anchors(sides, STOCK.numpy()))
