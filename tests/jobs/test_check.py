import json

import cv2
import numpy as np
import pytest

from skyspeck import check_dataset
from skyspeck.media.images import read_image, write_image


@pytest.fixture
def data(tmp_path):
    """Val's first image is train's, saved again. Every object is 16 px in a 640 px image."""
    folder = tmp_path / "données"
    for split, seeds in (("train", (0, 1, 2)), ("val", (0, 3))):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for seed in seeds:
            scene = np.random.default_rng(seed).integers(0, 256, (8, 16, 3), np.uint8)
            path = folder / "images" / split / f"{seed}.jpg"
            write_image(path, cv2.resize(scene, (640, 320)), 90 if split == "train" else 40)
            (folder / "labels" / split / f"{seed}.txt").write_text("0 0.5 0.5 0.025 0.05\n")
    (folder / "labels/train/1.txt").write_text("0 0.5 0.5 0.025 0.05\n\n0 0.5 0.5 0.1 0\n")
    (folder / "labels/val/gone.txt").write_text("")
    text = "train: images/train\nval: images/val\nnames: [无人机, no]"
    (folder / "data.yaml").write_text(text, encoding="utf-8")
    return folder


def test_json(cli, data, tmp_path):
    done = cli("check", data, "--json", "--out", tmp_path / "out")
    report = json.loads(done.out)
    assert done.code == 0 and report["classes"] == ["无人机", "no"]
    counts = {name: (split["images"], split["boxes"]) for name, split in report["splits"].items()}
    assert counts == {"train": (3, 3), "val": (2, 2)}
    assert (report["sizes"]["median"], report["sizes"]["needed_input"]) == (16, 320)
    assert report["problems"][0]["line"] == 3
    assert report["labels_without_images"] == [str(data / "labels/val/gone.txt")]
    assert [[side["file"] for side in pair] for pair in report["near_duplicates"]] == [
        [str(data / "images/val/0.jpg"), str(data / "images/train/0.jpg")]
    ]
    assert read_image(report["contact_sheet"]).std() > 20


def test_text_and_strictness(cli, data, tmp_path):
    done = cli("check", data, "--strict", "--out", tmp_path / "out")
    assert done.code == 1
    for words in ("1.txt:3: the box has no", "gone.txt: has no image", "looks like", "320 px"):
        assert words in done.out
    assert len((tmp_path / "out/problems.txt").read_text(encoding="utf-8").splitlines()) == 3
    assert "not empty" in cli("check", data, "--out", tmp_path / "out").err


def test_an_image_cut_short_is_found_and_the_rest_is_done(cli, data, tmp_path):
    path = data / "images/train/2.jpg"
    path.write_bytes(path.read_bytes()[:2000])
    done = cli("check", data, "--json", "--out", tmp_path / "out")
    assert done.code == 1 and "2.jpg: the image is damaged" in done.err
    assert len(json.loads(done.out)["near_duplicates"]) == 1


def test_nothing_is_written_into_the_data_even_from_inside_it(data, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = sorted(data.rglob("*"))
    monkeypatch.chdir(data)
    assert check_dataset(".").contact_sheet.is_file()
    assert sorted(data.rglob("*")) == before


def test_a_missing_split_and_a_set_without_boxes(cli, data, tmp_path):
    (data / "data.yaml").write_text("train: images/train\nval: nowhere\nnames: [a]")
    for file in (data / "labels/train").iterdir():
        file.write_text("")
    done = cli("check", data, "--out", tmp_path / "out")
    assert done.code == 1 and "nowhere was not found" in done.err
    assert (tmp_path / "out/contact-sheet.jpg").is_file()
