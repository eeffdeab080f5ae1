import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.core.boxes import areas, clip, from_xywh, intersections, ious, to_xywh

box = st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(1, 30)] * 2)
boxes = st.lists(box, min_size=1, max_size=5).map(lambda rows: from_xywh(np.array(rows, float)))


def painted(corners):
    left, top, right, bottom = corners.astype(int)
    mask = np.zeros((64, 64), bool)
    mask[top:bottom, left:right] = True
    return mask


@given(boxes, boxes)
def test_iou_is_the_share_of_painted_pixels(first, second):
    masks = [[painted(box) for box in side] for side in (first, second)]
    expected = [[(a & b).sum() / (a | b).sum() for b in masks[1]] for a in masks[0]]
    assert np.allclose(ious(first, second), expected)


@given(boxes)
def test_clipping_leaves_the_part_inside_the_picture(corners):
    inside = intersections(corners, np.array([[0.0, 0, 20, 25]]))[:, 0]
    assert np.array_equal(areas(clip(corners, 20, 25)), inside)
    assert np.array_equal(from_xywh(to_xywh(corners)), corners)
