import csv

import numpy as np
import pytest

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets import open_dataset
from skyspeck.datasets.synth import NAMES, make_clip, make_scene, synthesize
from skyspeck.media.images import read_image, write_image
from skyspeck.media.video import read_frames

SIZE = (128, 96)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def site(tmp_path):
    """Pictures that are red, green and blue, in the order of their names."""
    folder = tmp_path / "my site 场地"
    folder.mkdir()
    for name, colour in zip(("a.JPG", "b.png", "c.webp"), np.eye(3) * 170 + 30, strict=True):
        write_image(folder / name, np.full((150, 200, 3), colour, np.uint8))
    return folder


def test_the_data_set_reads_back_as_it_was_drawn(tmp_path):
    data = open_dataset(synthesize(tmp_path, images=20, size=SIZE, seed=7))
    train, val = data.train_val()
    assert (data.names, len(train), len(val)) == (NAMES, 17, 3)
    assert not data.problems
    for index, sample in enumerate(train):
        scene = make_scene((7, 0, index), SIZE)
        np.testing.assert_allclose(sample.boxes, scene.boxes, atol=1e-3)
        assert sample.classes.tolist() == scene.classes.tolist()
        assert np.abs(read_image(sample.path) - scene.pixels.astype(int)).mean() < 3


def test_files_depend_on_the_seed_alone(tmp_path, monkeypatch):
    def made(name, seed, cores):
        monkeypatch.setattr("skyspeck.core.threads.usable_cores", lambda: cores)
        return contents(synthesize(tmp_path / name, images=8, size=SIZE, seed=seed))

    first = made("a", 1, cores=1)
    assert made("b", 1, cores=4) == first
    pictures = [v for k, v in [*first.items(), *made("c", 2, 1).items()] if k.suffix == ".jpg"]
    assert len(set(pictures)) == 16


def test_a_margin_widens_boxes_up_to_the_edge(tmp_path):
    tight, loose = (
        open_dataset(synthesize(tmp_path / str(margin), images=6, size=SIZE, margin=margin))
        for margin in (0, 10)
    )
    before, after = (np.concatenate([s.boxes for s in d.split("train")]) for d in (tight, loose))
    expected = (before + np.array([-10, -10, 10, 10])).clip(0, SIZE * 2)
    assert len(before)
    np.testing.assert_allclose(after, expected, atol=1e-3)


def test_videos_have_a_label_row_for_each_object_in_each_frame(tmp_path):
    synthesize(tmp_path, images=0, videos=1, frames=8, size=SIZE)
    video = tmp_path / "videos" / "synth_clip_000000.mp4"
    rows = list(csv.DictReader(video.with_suffix(".csv").read_text().splitlines()))
    for frame, scene in zip(read_frames(video), make_clip((0, 2, 0), SIZE, 8), strict=True):
        own = [row for row in rows if int(row["frame"]) == frame.index]
        assert frame.time == pytest.approx(frame.index / 30, abs=1e-4)
        assert np.abs(frame.pixels - scene.pixels.astype(int)).mean() < 8
        assert [int(row["track"]) for row in own] == scene.tracks.tolist() != []
        assert [row["class"] for row in own] == [NAMES[kind] for kind in scene.classes]
        assert [float(row["x"]) - 1 for row in own] == pytest.approx(scene.boxes[:, 0], abs=0.01)


def test_train_and_val_get_different_backgrounds(tmp_path, site):
    data = open_dataset(synthesize(tmp_path / "out", images=14, size=SIZE, backgrounds=site))
    hues = [
        {read_image(sample.path).mean(axis=(0, 1)).argmax() for sample in split}
        for split in data.train_val()
    ]
    assert hues == [{0, 1}, {2}]


def test_earlier_output_among_the_backgrounds_is_not_reused(site):
    first = contents(synthesize(site / "one", images=6, size=SIZE, backgrounds=site))
    assert contents(synthesize(site / "two", images=6, size=SIZE, backgrounds=site)) == first


def test_overwriting_replaces_only_generated_files(tmp_path):
    synthesize(tmp_path, images=8, videos=1, frames=2, size=SIZE)
    mine = tmp_path / "images" / "train" / "synth_mine.jpg"
    mine.write_text("mine")
    with pytest.raises(SkyspeckError, match="not empty"):
        synthesize(tmp_path, images=2, size=SIZE)
    synthesize(tmp_path, images=2, size=SIZE, overwrite=True)
    assert mine.read_text() == "mine"
    assert len(contents(tmp_path)) == 1 + 2 * 2 + 1


def test_a_damaged_background_costs_no_earlier_result(tmp_path, site):
    out = synthesize(tmp_path / "out", images=4, size=SIZE)
    before = contents(out)
    damaged = site / "b.png"
    damaged.write_bytes(damaged.read_bytes()[:200])
    with pytest.raises(SkyspeckError, match=r"b\.png"):
        synthesize(out, images=6, size=SIZE, backgrounds=site, overwrite=True)
    assert contents(out) == before


def test_the_command_takes_a_single_background(cli, tmp_path, site):
    out = tmp_path / "out"
    options = ["--images", 3, "--size", "97X65", "--backgrounds", site / "a.JPG"]
    done = cli("synth", "--out", out, *options)
    assert done.code == 0
    assert "share this one picture" in done.err
    assert [(s.width, s.height) for s in open_dataset(out).split("train")] == [(97, 65)] * 2


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--size", "big", "as in 640x512"),
        ("--size", "8x8", "each side must be from 32"),
        ("--size", "99999", "each side must be from 32"),
        ("--images", "1", "one each for train and val"),
        ("--videos", "-1", "videos -1"),
        ("--margin", "nan", "margin nan"),
        ("--object-sizes", "40-10", "smallest first"),
        ("--camera", "sharp", "choose from ordinary"),
        ("--clutter", "50", "clutter 50.0: must be from 0 to 1"),
        ("--most-objects", "0", "most objects 0"),
        ("--objects", ".", "holds no labels"),
        ("--backgrounds", "absent", "absent: no such file or folder"),
        ("--backgrounds", ".", "holds no pictures"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(cli, tmp_path, monkeypatch, option, value, cause):
    monkeypatch.chdir(tmp_path)
    done = cli("synth", option, value)
    assert done.code == 1
    assert cause in done.err
    assert not list(tmp_path.iterdir())
