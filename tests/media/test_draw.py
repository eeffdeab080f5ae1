import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.core.boxes import from_xywh, no_boxes
from skyspeck.media.draw import draw_boxes
from skyspeck.media.lettering import caption_plate
from skyspeck.media.palette import colour

SKY = np.full((120, 200, 3), 77, np.uint8)
tiny_boxes = st.tuples(
    st.integers(0, 199), st.integers(0, 119), st.integers(1, 15), st.integers(1, 15)
)


@given(st.lists(tiny_boxes, min_size=1, max_size=60))
def test_nothing_covers_a_tiny_object(rows):
    boxes = from_xywh(np.float32(rows))
    drawn = draw_boxes(SKY, boxes, np.arange(len(rows)), ["pedestrian 0.50"] * len(rows))
    assert (drawn != SKY).any()
    for left, top, right, bottom in boxes.astype(int):
        assert (drawn[top:bottom, left:right] == 77).all()


@pytest.mark.parametrize("box", [[0, 0, 5, 5], [195, 115, 200, 120], [-9, -9, 300, 300]])
def test_a_caption_at_the_edge_is_whole(box):
    drawn = draw_boxes(SKY, np.float32([box]), np.array([2]), ["bird 0.91"])
    plate = caption_plate("bird 0.91", colour(2))
    places = np.lib.stride_tricks.sliding_window_view(drawn, plate.shape)
    assert (places == plate).all(axis=(3, 4, 5)).any()


def test_the_outline_has_its_class_colour_and_the_input_is_left_alone():
    drawn = draw_boxes(SKY, np.float32([[50, 40, 90, 80]]), np.array([1]))
    assert tuple(drawn[38, 70]) == colour(1)
    assert (drawn[40:80, 50:90] == 77).all()
    assert (SKY == 77).all()
    assert (draw_boxes(SKY, no_boxes(), np.zeros(0, int), []) == SKY).all()


@pytest.mark.parametrize("pair", ["éñ", "дя", "πλ", "鸟机", "ドロ", "드론", "טר", "طر", "डन", "ดร"])
def test_every_script_has_its_own_shapes(pair):
    """A font that lacks a script draws all its letters as one empty box."""
    first, second = (caption_plate(letter, colour(0)) for letter in pair)
    assert not np.array_equal(first, second)
