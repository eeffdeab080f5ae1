"""The pipeline around a stand-in network that finds every white rectangle it is shown."""

import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from skyspeck import Detector, ModelCard, SkyspeckError
from skyspeck.core.card import View
from skyspeck.infer.decode import Finds, anchor_table, suppress
from skyspeck.infer.tiles import plan_tiles


class Rectangles:
    def __init__(self, **view):
        view = View(**{"size": 1, "min_scale": 1} | view)
        self.card = ModelCard(arch="", graph={}, classes=("thing",), strides=(8, 32), view=view)
        self.shapes = []

    def __call__(self, pixels, many):
        self.shapes.append(pixels.shape[1:3])
        anchors = anchor_table(*pixels.shape[1:3], self.card.strides)
        logits = np.full((1, len(anchors), 1), -9, np.float32)
        distances = np.zeros((1, len(anchors), 4), np.float32)
        stats = cv2.connectedComponentsWithStats(np.uint8(pixels[0, ..., 0] > 200), connectivity=4)[
            2
        ]
        for index, (left, top, width, height, _) in enumerate(stats[1:]):
            x, y, stride = anchors[index]
            logits[0, index] = 2
            distances[0, index] = [x - left, y - top, left + width - x, top + height - y] / stride
        return logits, distances


def picture(width, height, boxes):
    pixels = np.zeros((height, width, 3), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = 255
    return pixels


def corners(found):
    return sorted(found.boxes.round().astype(int).tolist())


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(64, 1000))
def test_tiles_are_equal_and_cover_the_picture(width, height, side):
    tiles = plan_tiles(width, height, side, side)
    extents = tiles[:, 2:] - tiles[:, :2]
    assert (extents == extents[0]).all() and extents.max() <= side
    for axis, length in enumerate((width, height)):
        starts = np.unique(tiles[:, axis])
        assert starts[0] == 0 and starts[-1] + extents[0, axis] == length
        assert (np.diff(starts) < extents[0, axis]).all()


@given(*[st.integers(0, 590)] * 2, *[st.integers(4, 400)] * 2)
def test_an_object_anywhere_of_any_size_gives_one_whole_box(left, top, width, height):
    box = [left, top, min(left + width, 600), min(top + height, 600)]
    assert corners(Detector(Rectangles(), tile=256)(picture(600, 600, [box]))) == [box]


def test_neighbours_on_a_seam_stay_apart():
    boxes = [[150, 200, 260, 215], [150, 216, 260, 231], [261, 200, 280, 231]]
    assert corners(Detector(Rectangles(), tile=256)(picture(448, 448, boxes))) == boxes


@pytest.mark.parametrize("tile", ["off", 160])
def test_a_crowd_is_returned_whole(tile):
    boxes = [[x, y, x + 6, y + 6] for x, y in itertools.product(range(2, 480, 16), repeat=2)]
    assert corners(Detector(Rectangles(), tile=tile)(picture(480, 480, boxes))) == boxes
    assert len(boxes) == 900


def test_boxes_come_back_in_source_pixels_and_padding_is_minimal():
    network = Rectangles()
    found = Detector(network, size=320)(picture(1280, 720, [[400, 200, 480, 280]]))
    assert corners(found) == [[400, 200, 480, 280]]
    assert network.shapes == [(192, 320)]


def test_a_fixed_shape_takes_any_picture():
    network = Rectangles(size=None, shape=(192, 320))
    assert corners(Detector(network)(picture(200, 384, [[20, 40, 60, 80]]))) == [[20, 40, 60, 80]]
    assert network.shapes == [(192, 320)]


def test_every_kind_of_source_gives_the_same(tmp_path):
    pixels = picture(90, 70, [[10, 20, 30, 45]])
    image = Image.fromarray(pixels)
    image.save(path := tmp_path / "a.png")
    for source in (pixels, image, image.convert("RGBA"), path, str(path)):
        assert corners(Detector(Rectangles())(source)) == [[10, 20, 30, 45]]


def test_a_stream_keeps_its_order_and_passes_a_bad_file(tmp_path):
    sources = [picture(200, 64, [[x, 5, x + 9, 14]]) for x in range(0, 180, 9)]
    sources.insert(3, tmp_path / "gone.jpg")
    errors, detector = [], Detector(Rectangles())
    lefts = [corners(found)[0][0] for found in detector.stream(sources, errors.append)]
    assert lefts == list(range(0, 180, 9))
    assert "gone.jpg" in str(*errors)
    with pytest.raises(SkyspeckError, match=r"gone\.jpg"):
        list(detector.stream(sources))


class TwoMinds(Rectangles):
    """Calls each rectangle a car, and with less confidence a van."""

    def __init__(self):
        super().__init__()
        self.card = self.card.but(classes=("car", "van"))

    def __call__(self, pixels, many):
        logits, distances = super().__call__(pixels, many)
        car, van = np.pad(logits, [(0, 0), (0, 0), (0, 1)], constant_values=-9), logits[0, ::-1] - 1
        car[0, :, 1] = van[:, 0]
        anchors = anchor_table(*pixels.shape[1:3], self.card.strides)
        for index in np.flatnonzero(logits[0, :, 0] > 0):
            here, there = anchors[index], anchors[-1 - index]
            shift = np.tile(there[:2] - here[:2], 2) * [1, 1, -1, -1]
            distances[0, -1 - index] = (distances[0, index] * here[2] + shift) / there[2]
        return car, distances


@pytest.mark.parametrize("tile", ["off", 256])
def test_a_second_guess_at_an_object_shows_only_below_the_default_threshold(tile):
    box = [200, 100, 240, 130]
    pixels = picture(448, 256, [box])
    assert Detector(TwoMinds(), tile=tile)(pixels).labels == ["car"]
    both = Detector(TwoMinds(), tile=tile, conf=0.01)(pixels)
    assert both.labels == ["car", "van"] and corners(both) == [box, box]
    assert both.scores[1] < 0.25


class SmallOnes(Rectangles):
    def __call__(self, pixels, many):
        logits, distances = super().__call__(pixels, many)
        logits[distances[..., 0] + distances[..., 2] > 200 / 8] = -9
        return logits, distances


def test_a_model_of_crops_finds_a_close_object_in_a_small_picture_and_in_a_region():
    model, boxes = SmallOnes(), [[10, 10, 20, 20], [300, 90, 600, 390]]
    pixels = picture(1920, 1080, boxes)
    assert corners(Detector(model)(pixels)) == boxes[:1]
    model.card = model.card.but(view=model.card.view.but(overview=True))
    assert corners(Detector(model)(pixels)) == boxes
    assert corners(Detector(model).detect_regions(pixels, boxes[1:])) == boxes[1:]


def test_a_caller_of_regions_may_decide_on_the_overview():
    model, boxes = SmallOnes(overview=True), [[10, 10, 20, 20], [300, 90, 600, 390]]
    detect, pixels = (
        Detector(model).detect_regions,
        picture(1920, 1080, [*boxes, [900, 9, 909, 18]]),
    )
    assert corners(detect(pixels, [[0, 0, 200, 200]], overview=False)) == boxes[:1]
    assert model.shapes == [(256, 256)]
    assert corners(detect(pixels, boxes[:1], overview=True)) == boxes


def test_an_overview_adds_only_the_objects_that_are_too_large_for_the_model():
    boxes = [[10, 10, 20, 20], [300, 90, 600, 390], [1130, 100, 1280, 251]]
    assert corners(Detector(SmallOnes())(picture(2400, 480, boxes))) == boxes
    assert len(Detector(SmallOnes(), tile="off")(picture(2400, 480, boxes))) == 2


def test_tiles_run_in_batches_and_give_the_same_boxes():
    sizes = []

    class Batched(Rectangles):
        batch_pixels = 4 * 128 * 128

        def __call__(self, pixels, many):
            sizes.append(len(pixels))
            each = [Rectangles.__call__(self, tile[None], many) for tile in pixels]
            return tuple(map(np.concatenate, zip(*each, strict=True)))

    boxes = [[10, 10, 20, 20], [90, 60, 290, 250]]
    assert corners(Detector(Batched(), tile=128)(picture(320, 320, boxes))) == boxes
    assert sorted(sizes) == [1, 4, 4]


def test_suppression_keeps_the_best_of_each_class():
    boxes = np.float32([[0, 0, 10, 10], [1, 0, 11, 10], [1, 0, 11, 10], [8, 0, 18, 10]])
    finds = Finds(boxes, np.float32([0.5, 0.75, 0.25, 0.125]), np.array([0, 0, 1, 0]))
    assert suppress(finds, 0.6).best().scores.tolist() == [0.75, 0.25, 0.125]


@pytest.mark.parametrize("option", [{"conf": 1.5}, {"size": 0}, {"tile": 5}, {"size": 10**6}])
def test_senseless_options_are_refused(option):
    with pytest.raises(SkyspeckError, match=next(iter(option))):
        Detector(Rectangles(), **option)


def test_asking_for_tiles_keeps_a_whole_image_model_from_shrinking_the_picture():
    network, box = Rectangles(size=160, min_scale=0), [300, 200, 303, 203]
    assert corners(Detector(network, tile=160)(picture(640, 480, [box]))) == [box]
    assert set(network.shapes) == {(160, 160)}


def test_a_stream_of_one_array_is_one_picture():
    assert len(list(Detector(Rectangles()).stream(picture(40, 5, [])))) == 1


@given(st.lists(st.tuples(st.integers(0, 38), st.integers(0, 21)), max_size=12, unique=True))
def test_regions_give_each_of_their_objects_once_and_no_other(cells):
    boxes = sorted([50 * x + 8, 50 * y + 4, 50 * x + 28, 50 * y + 20] for x, y in cells)
    pixels = picture(2000, 1100, [*boxes, [1960, 1060, 1990, 1090]])
    network = Rectangles(size=1000, min_scale=0)
    found = Detector(network).detect_regions(pixels, np.reshape(boxes, (-1, 4)) + 5)
    assert corners(found) == boxes
    assert set(network.shapes) <= {(128, 128)}


def test_regions_that_cover_most_of_a_picture_run_it_whole():
    network, box = Rectangles(), [20, 30, 300, 200]
    found = Detector(network).detect_regions(picture(320, 256, [box]), [box, [900, 0, 950, 9]])
    assert corners(found) == [box] and network.shapes == [(256, 320)]


def test_a_picture_too_large_to_hold_is_read_by_tiles_and_empty_ones_are_skipped():
    boxes = np.array([[1900, 1950, 2300, 2100], [39990, 30000, 40000, 30012]])

    def read(window, size):
        inside = np.clip(boxes - window[:2] * 2, 0, size * 2)
        return picture(*size, inside) if (inside[:, 2:] > inside[:, :2]).all(1).any() else None

    network = Rectangles(size=640, min_scale=0)
    assert corners(Detector(network).detect_large(40000, 40000, read)) == boxes.tolist()
    assert len(network.shapes) <= 6 + 3


class WholeOnes(SmallOnes):
    """Is less sure of what its tile cuts."""

    def __call__(self, pixels, many):
        logits, distances = super().__call__(pixels, many)
        anchors = anchor_table(*pixels.shape[1:3], self.card.strides)
        boxes = anchors[:, [0, 1, 0, 1]] + distances[0] * anchors[:, 2:] * [-1, -1, 1, 1]
        logits[0, np.isclose(boxes, [0, 0, *pixels.shape[2:0:-1]], atol=0.1).any(1)] -= 1
        return logits, distances


@pytest.mark.parametrize(("tile", "overview"), [(2048, True), (320, True), (512, False)])
def test_a_picture_read_by_tiles_has_the_same_overview(tile, overview):
    boxes = [[10, 10, 20, 20], [210, 201, 600, 591], [780, 330, 1230, 630]]
    pixels = picture(1500 if overview else 2100, 690, boxes)
    detector = Detector(WholeOnes(overview=overview), tile=tile)

    def read(window, size):
        part = pixels[window[1] : window[3], window[0] : window[2]]
        return part if part.any() else None

    large = corners(detector.detect_large(*pixels.shape[1::-1], read))
    assert corners(detector(pixels)) == boxes
    np.testing.assert_allclose(large, boxes, atol=3)
