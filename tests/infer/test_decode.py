import numpy as np
import pytest

from skyspeck.infer.decode import anchor_table, decode


@pytest.mark.parametrize(
    ("runners_up", "classes", "lefts"), [(False, [1, 0], [0, 8]), (True, [0, 1, 0], [0, 0, 8])]
)
def test_only_a_close_class_repeats_its_anchors_box(runners_up, classes, lefts):
    logits = np.float32([[-0.5, 1, -1.5], [0, -9, -9], [-9, -9, -9]])
    distances = np.full((3, 4), 0.5, np.float32)
    finds = decode(logits, distances, anchor_table(8, 24, (8,)), 0.1, runners_up)
    assert finds.classes.tolist() == classes
    assert finds.boxes[:, 0].tolist() == lefts
    assert finds.scores[-1] == pytest.approx(0.5)
