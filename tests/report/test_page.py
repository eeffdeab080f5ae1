import numpy as np
import pytest

from skyspeck.report.page import crop_around


@pytest.mark.parametrize(
    "box", [[0, 0, 4, 4], [90, 30, 96, 38], [194, 54, 200, 60], [0, 0, 200, 60]]
)
def test_a_crop_shows_its_object_where_it_says(box):
    pixels = np.zeros((60, 200, 3), np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    crop, (inside,) = crop_around(pixels, np.float32(box))
    rows, columns = np.nonzero(crop[..., 0] > 127)
    assert crop.shape == (96, 96, 3)
    shown = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert shown == pytest.approx(inside, abs=1)
