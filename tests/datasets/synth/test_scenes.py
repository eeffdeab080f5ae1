import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyspeck.core.boxes import centres, intersections, sides
from skyspeck.datasets.synth import NAMES, Style, backdrop, make_clip, make_scene
from skyspeck.datasets.synth.camera import CAMERAS, Camera

GREY = np.full((240, 320, 3), 140, np.uint8)


@pytest.fixture
def clean_camera(monkeypatch):
    monkeypatch.setattr(Camera, "exposed", lambda self, rng, pixels: pixels)
    monkeypatch.setattr(Camera, "compressed", lambda self, pixels: pixels)


def departures(scene):
    """How far each pixel is from the plain background."""
    return np.abs(scene.pixels - np.median(scene.pixels, axis=(0, 1))).max(axis=2)


def window(box, grown=0):
    x1, y1, x2, y2 = np.maximum(box + np.array([-grown, -grown, grown + 1, grown + 1]), 0)
    return np.s_[int(y1) : int(y2), int(x1) : int(x2)]


def test_a_seed_fixes_the_scene():
    first, again, other = (make_scene(seed, (128, 96)) for seed in (3, 3, 4))
    assert np.array_equal(first.pixels, again.pixels)
    assert np.array_equal(first.boxes, again.boxes)
    assert not np.array_equal(first.pixels, other.pixels)


@given(st.integers(0, 2**32), st.integers(32, 700), st.integers(32, 300))
def test_boxes_lie_apart_and_inside_a_picture_of_any_shape(seed, width, height):
    scene = make_scene(seed, (width, height))
    assert scene.pixels.shape == (height, width, 3)
    assert scene.pixels.dtype == np.uint8
    assert len(scene.boxes) == len(scene.classes)
    assert (sides(scene.boxes) > 0).all()
    assert (scene.boxes >= 0).all() and (scene.boxes[:, 2:] <= (width, height)).all()
    assert not np.triu(intersections(scene.boxes, scene.boxes), 1).any()


@settings(max_examples=20)
@given(st.integers(1, 400), st.integers(1, 400))
def test_a_background_of_any_shape_fills_the_picture_and_is_left_unchanged(width, height):
    background = np.full((height, width, 3), (30, 200, 30), np.uint8)
    scene = make_scene(width, (64, 48), background=background)
    assert np.median(scene.pixels, axis=(0, 1)).argmax() == 1
    assert (background == (30, 200, 30)).all()


def test_every_object_is_visible_and_closely_boxed(clean_camera):
    gaps = []
    for seed in range(40):
        scene = make_scene(seed, (256, 192), background=GREY)
        unexplained = departures(scene)
        for box in scene.boxes:
            assert unexplained[window(box)].max() > 12
            rows, columns = np.nonzero(unexplained[window(box)] > 3)
            gaps.append(sides(box) - (np.ptp(columns) + 1, np.ptp(rows) + 1))
        for box in scene.boxes:
            unexplained[window(box, grown=4)] = 0
        assert unexplained.max() < 25
    assert np.percentile(gaps, 95) < 1


def test_scenes_vary_in_class_size_and_count():
    made = [make_scene(seed, (192, 160)) for seed in range(120)]
    long_sides = np.concatenate([sides(scene.boxes).max(axis=1) for scene in made])
    assert NAMES == ("drone", "bird", "airplane", "helicopter")
    assert np.bincount(np.concatenate([scene.classes for scene in made])).min() > 15
    assert 3 <= sum(not len(scene.boxes) for scene in made) <= 30
    assert long_sides.min() < 9 and 55 < long_sides.max() <= 80
    assert np.mean((long_sides >= 10) & (long_sides <= 40)) > 0.6


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.integers(32, 300), st.integers(32, 200), st.sampled_from(CAMERAS))
def test_cluttered_scenes_of_any_shape_repeat_with_their_seed(seed, width, height, camera):
    style = Style(clutter=1, camera=camera, textures=[GREY])
    first, again = (make_scene(seed, (width, height), style=style) for _ in range(2))
    assert first.pixels.shape == (height, width, 3)
    assert np.array_equal(first.pixels, again.pixels)


def test_clutter_adds_edges_and_most_objects_adds_objects(clean_camera):
    def made(style):
        return [make_scene(seed, (320, 240), background=GREY, style=style) for seed in range(5)]

    def edges(scenes):
        return np.mean([np.abs(np.diff(scene.pixels.astype(int), axis=1)) for scene in scenes])

    usual = made(Style())
    assert edges(made(Style(clutter=1))) > 10 * edges(usual)
    counts = [len(scene.boxes) for scene in made(Style(most_objects=15))]
    assert 5 < max(counts) <= 15


@pytest.mark.parametrize(("in_front", "least", "most"), [(0, 0, 0.25), (1, 0.7, 1)])
def test_in_front_chooses_between_calm_and_busy_places(monkeypatch, in_front, least, most):
    half_busy = GREY.copy()
    half_busy[120::2] += 12
    monkeypatch.setattr(backdrop, "_part_of", lambda *_: half_busy.copy())
    style = Style(in_front=in_front, most_objects=10)
    made = [
        make_scene(seed, (320, 240), background=GREY, object_sizes=(10, 14), style=style)
        for seed in range(8)
    ]
    low = np.concatenate([centres(scene.boxes)[:, 1] > 120 for scene in made])
    assert least <= low.mean() <= most


def test_object_sizes_can_be_chosen():
    made = [make_scene(seed, (128, 96), object_sizes=(20, 24)) for seed in range(15)]
    long_sides = np.concatenate([sides(scene.boxes).max(axis=1) for scene in made])
    assert 19 < np.median(long_sides) <= long_sides.max() <= 24.01


def test_nothing_is_put_where_clutter_would_hide_it(monkeypatch):
    blocks = np.random.default_rng(0).integers(2, size=(32, 40, 1), dtype=np.uint8) * 255
    chequered = blocks.repeat(4, axis=0).repeat(4, axis=1).repeat(3, axis=2)
    monkeypatch.setattr(backdrop, "_part_of", lambda *_: chequered.copy())
    made = [
        make_scene(seed, (160, 128), background=GREY, object_sizes=(6, 8)) for seed in range(10)
    ]
    assert sum(len(scene.boxes) for scene in made) <= 2


@pytest.mark.parametrize("seed", range(3))
def test_tracks_follow_their_objects_through_a_clip(clean_camera, seed):
    paths = {}
    for scene in make_clip(seed, (256, 192), 30, background=GREY):
        unexplained = departures(scene)
        for box, kind, track in zip(scene.boxes, scene.classes, scene.tracks, strict=True):
            assert unexplained[window(box)].max() > 5
            paths.setdefault((track, kind), []).append(centres(box))
    assert len({track for track, _ in paths}) == len(paths) >= 2
    assert max(np.abs(path[-1] - path[0]).max() for path in paths.values()) > 5
    assert all(np.median(np.abs(np.diff(path, axis=0))) < 3 for path in paths.values())
