import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.losses.assign import assign, candidates_for
from skyspeck.losses.detection import Gains, detection_loss
from skyspeck.losses.geometry import complete_iou
from skyspeck.models.batch import IGNORE_CELL, Batch
from skyspeck.models.outputs import HeadOutputs, Outputs

STRIDES = (8, 16, 32)


def scene(boxes, side=64, padding=3, images=1):
    """A batch with these boxes in every image, and the outputs of an untrained network."""
    count = len(boxes) * images
    batch = Batch(
        torch.zeros(images, 3, side, side),
        torch.tensor([*boxes * images, *[[0, 0, 1, 1]] * padding], dtype=torch.float32),
        torch.zeros(count + padding, dtype=torch.long),
        torch.cat(
            [torch.arange(images).repeat_interleave(len(boxes)), torch.zeros(padding)]
        ).long(),
        torch.arange(count + padding) < count,
        torch.zeros(images, side // IGNORE_CELL, side // IGNORE_CELL, dtype=torch.bool),
    )
    features = tuple(torch.zeros(images, 1, side // s, side // s) for s in STRIDES)
    anchors = sum(level[0, 0].numel() for level in features)
    head = HeadOutputs(
        torch.full((images, anchors, 2), -4.0, requires_grad=True),
        (-0.5 * torch.arange(16)).repeat(images, anchors, 4, 1).requires_grad_(),
    )
    return batch, Outputs(features, STRIDES, {"nms": head})


def positives(boxes, per_box, **options):
    batch, outputs = scene(boxes, **options)
    return assign(outputs.heads["nms"], batch, candidates_for(batch, outputs), per_box), batch


@pytest.mark.parametrize("per_box", [1, 10])
@pytest.mark.parametrize(
    "boxes",
    [
        [[14.5, 14.5, 17.5, 17.5]],
        [[15, 10, 17, 30]],
        [[13, 13, 16, 16], [16, 13, 19, 16]],
        [[9, 10, 11, 30], [11, 10, 13, 30], [13, 10, 15, 30]],
        [[0, 0, 1, 1], [63, 63, 64, 64], [0, 0, 64, 64]],
    ],
)
def test_every_tiny_box_gets_an_anchor_of_its_own(boxes, per_box):
    found, batch = positives(boxes, per_box)
    assert (found.weights.sum(1) > 0).tolist() == batch.real.tolist()
    used = found.anchors[found.weights > 0]
    assert len(used) == len(used.unique())


@given(
    st.lists(st.tuples(*[st.floats(0, 55)] * 2, *[st.floats(0.5, 9)] * 2), min_size=1, max_size=40)
)
def test_no_box_goes_without_however_crowded(rows):
    found, batch = positives([[x, y, x + w, y + h] for x, y, w, h in rows], 10, images=2)
    assert (found.weights.sum(1) > 0).tolist() == batch.real.tolist()
    assert (found.anchors // 84 == batch.owners[:, None]).all()


def test_three_thousand_boxes_all_count():
    corners = torch.rand(3000, 2, generator=torch.Generator().manual_seed(0)) * 630
    found, _ = positives(torch.cat([corners, corners + 6], 1).tolist(), 10, side=640, padding=0)
    assert (found.weights.sum(1) > 0).all()


def test_the_best_fitting_anchor_is_chosen_and_its_iou_is_the_target():
    reach = 8 * float((torch.arange(16) * (-0.5 * torch.arange(16)).softmax(0)).sum())
    found, _ = positives([[28 - reach, 20 - reach, 28 + reach, 20 + reach / 2]], 1)
    assert found.anchors[0, 0] == 2 * 8 + 3
    assert found.weights[0, 0] == pytest.approx(0.75, abs=1e-4)


def test_the_class_loss_of_an_empty_image():
    losses = detection_loss(*reversed(scene([])), Gains(cls=1))
    assert losses["cls"].item() == pytest.approx(84 * 2 * math.log1p(math.exp(-4)), rel=1e-4)
    assert losses["box"] == losses["dfl"] == 0


def test_an_ignored_region_is_not_background_but_its_labelled_objects_count():
    batch, outputs = scene([[8, 8, 16, 16]])
    batch.ignored[:, :, :8] = True
    sum(detection_loss(outputs, batch, Gains()).values()).backward()
    gradient = outputs.heads["nms"].logits.grad[0, :64, 1].view(8, 8)
    assert (gradient[:, 4:] > 0).all()
    assert gradient[:, :4].nonzero().tolist() == [[1, 1]]


def test_padding_changes_nothing():
    few, many = (
        detection_loss(*reversed(scene([[0, 0, 20, 12]], padding=padding)), Gains())
        for padding in (0, 50)
    )
    torch.testing.assert_close(few, many)


def test_complete_iou_by_hand():
    a, b = torch.tensor([0.0, 0, 2, 2]), torch.tensor([0.0, 0, 4, 2])
    shape = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
    assert complete_iou(a, b) == pytest.approx(0.5 - 1 / 20 - shape**2 / (0.5 + shape), abs=1e-5)
