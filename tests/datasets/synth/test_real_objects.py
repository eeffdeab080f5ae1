import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets import open_dataset
from skyspeck.datasets.synth import NAMES, synthesize
from skyspeck.datasets.synth.cutouts import cut_out, posed
from skyspeck.datasets.synth.sources import emptied, find_backgrounds, find_textures
from skyspeck.datasets.writers import yolo_text
from skyspeck.media.images import read_image, write_image

LOOSE = np.array([60.0, 50, 104, 82])


def sky(colour=(100, 140, 190)):
    return (np.zeros((128, 160, 1)) + colour + np.linspace(0, 20, 128)[:, None, None]).astype("u1")


def with_cross(pixels, shade=20):
    """A shape of 24 by 12 px, inside `LOOSE`."""
    pixels[64:68, 70:94] = pixels[60:72, 80:84] = shade
    return pixels


def labelled(folder, names="[Bird]", **splits):
    for split, pictures in splits.items():
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for index, pixels in enumerate(pictures):
            write_image(folder / "images" / split / f"{index}.png", pixels)
            rows = yolo_text(LOOSE[None], np.zeros(1, int), 160, 128)
            (folder / "labels" / split / f"{index}.txt").write_text(rows)
    layout = "train: images/train\nval: images/val\n"
    (folder / "data.yaml").write_text(f"{layout}names: {names}\nterms: By the club\n")
    return folder


@pytest.fixture
def club(tmp_path):
    """Two bluish views in train, one of them twice, and a red one in val."""
    train = [with_cross(sky(colour)) for colour in [(100, 140, 190)] * 2 + [(150, 170, 220)]]
    return labelled(tmp_path / "club", train=train, val=[with_cross(sky((220, 60, 60)))])


@pytest.mark.parametrize("shade", [20, 250])
def test_a_cutout_is_the_object_without_its_sky(shade):
    cutout = cut_out(with_cross(sky(), shade), LOOSE)
    assert np.ptp(cutout.outline, axis=0).tolist() == [24, 12]
    assert cutout.layer[..., 3].sum() / 255 == pytest.approx(24 * 4 + 8 * 4, rel=0.1)
    assert np.ptp(cutout.layer[..., :3], axis=2).max() < 10


def test_nothing_is_cut_from_clutter_or_empty_sky_or_off_a_pole():
    clutter = np.random.default_rng(0).integers(80, 160, (128, 160, 3), np.uint8)
    on_pole = with_cross(sky())
    on_pole[70:, 81] = 20
    for pixels in (with_cross(clutter), sky(), on_pole):
        assert cut_out(pixels, LOOSE, may_trail=True) is None


def test_a_contrail_is_kept_but_boxed_only_as_far_as_its_label():
    pixels = sky()
    pixels[65:68, :90] = 230
    assert cut_out(pixels, LOOSE) is None
    cutout = cut_out(pixels, LOOSE, may_trail=True)
    assert cutout.trails
    assert cutout.long_side == 30
    assert cutout.layer.shape[1] > 80


@given(st.integers(0, 2**32), st.integers(8, 28), st.booleans())
def test_the_box_follows_a_cutout_into_any_pose(seed, smallest, soft):
    cutout = cut_out(with_cross(sky()), LOOSE)
    sprite = posed(np.random.default_rng(seed), cutout, (smallest, 28), soft, repaint=True)
    rows, columns = np.nonzero(sprite.cover[..., 0] > 0.25 * sprite.cover.max())
    seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert sprite.box == pytest.approx(seen, abs=1.6)
    assert smallest - 1e-6 <= (sprite.box[2:] - sprite.box[:2]).max() <= 28 + 1e-6


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), st.booleans())
def test_a_label_of_any_size_anywhere_is_cut_or_passed_over(shares, may_trail):
    label = np.sort(np.reshape(shares, (2, 2)) * (160, 128), axis=0).ravel()
    cutout = cut_out(with_cross(sky()), label, may_trail)
    assert cutout is None or 0 < cutout.long_side <= 24


def test_a_data_set_gives_its_distinct_training_views_without_their_objects(club):
    samples, terms = find_backgrounds(club)
    assert [(s.path.parent.name, s.path.stem) for s in samples] == [("train", "0"), ("train", "2")]
    assert np.abs(emptied(samples[0]) - sky().astype(int)).max() <= 3
    assert terms == "By the club"


def test_a_faulty_data_set_is_not_taken_for_empty_pictures(club):
    (club / "data.yaml").write_text("train: [")
    with pytest.raises(SkyspeckError, match=r"data\.yaml"):
        find_backgrounds(club)


def test_textures_come_from_the_busy_part_of_a_picture(tmp_path):
    pixels = np.full((300, 200, 3), 200, np.uint8)
    pixels[200:] = np.random.default_rng(0).integers(0, 150, (100, 200, 3))
    write_image(tmp_path / "a.png", pixels)
    textures = find_textures(find_backgrounds(tmp_path)[0])
    assert len(textures) == 1
    assert textures[0].mean() < 90


def test_the_command_pastes_real_objects_on_real_backgrounds(cli, tmp_path, club):
    out = tmp_path / "out"
    sources = ["--objects", club, "--backgrounds", club, "--real-share", 1, "--camera", "soft"]
    done = cli("synth", "--out", out, "--images", 8, "--size", "160x128", *sources)
    assert done.code == 0
    assert "cut out bird 3" in done.err
    data = open_dataset(out)
    samples = [*data.split("train"), *data.split("val")]
    assert data.terms == "By the club"
    assert {NAMES[kind] for sample in samples for kind in sample.classes} == {"bird"}
    for sample in samples:
        pixels = read_image(sample.path)
        assert pixels.mean(axis=(0, 1)).argmax() == 2
        dark = pixels[..., 2] < 0.7 * np.median(pixels[..., 2])
        for x1, y1, x2, y2 in sample.boxes.astype(int):
            assert dark[y1 : y2 + 1, x1 : x2 + 1].any()
            dark[max(y1 - 2, 0) : y2 + 3, max(x1 - 2, 0) : x2 + 3] = False
        assert not dark.any()


@pytest.mark.parametrize(
    ("names", "cause"), [("[uav]", "no class named drone"), ("[drone]", "alone on a plain sky")]
)
def test_objects_that_cannot_be_used_are_refused(tmp_path, names, cause):
    data = labelled(tmp_path / "data", names, train=[sky()], val=[with_cross(sky())])
    with pytest.raises(SkyspeckError, match=cause):
        synthesize(tmp_path / "out", images=2, objects=data)
    assert not (tmp_path / "out").exists()
