import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from skyspeck import SkyspeckError, convert_dataset, open_dataset
from skyspeck.media.samples import read_sample
from skyspeck.media.video import VideoWriter


@pytest.fixture
def data(tmp_path):
    """Two VisDrone folders whose images share a name. The second is stored on its side."""
    for part, orientation in (("a", 1), ("b", 6)):
        for kind in ("images", "annotations"):
            (tmp_path / "data" / part / kind).mkdir(parents=True)
        image = Image.new("RGB", (100, 60))
        image.paste("white", (0, 0, 30, 20))
        image.getexif()[0x0112] = orientation
        image.save(tmp_path / "data" / part / "images/é.jpg", exif=image.getexif())
        rows = f"1,2,3,4,1,{orientation},0,0\n10,10,20,20,0,0,0,0\n"
        (tmp_path / "data" / part / "annotations/é.txt").write_text(rows)
    return tmp_path / "data"


@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_a_round_trip_loses_nothing(cli, data, tmp_path, format):
    assert cli("convert", data, "--format", format, "--out", tmp_path / "out").code == 0
    before, after = open_dataset(data), open_dataset(tmp_path / "out")
    assert (after.format, after.names, after.terms) == (format, before.names, before.terms)
    for old, new in zip(before.split("train"), after.split("train"), strict=True):
        assert new.classes.tolist() == old.classes.tolist()
        np.testing.assert_allclose(new.boxes, old.boxes, atol=1e-3)
        np.testing.assert_allclose(new.ignored, old.ignored, atol=1e-3)
        with Image.open(new.path) as stored:
            assert np.abs(np.array(stored, int) - read_sample(old)).mean() < 1
    assert not after.problems


def test_pycocotools_reads_the_result(data, tmp_path):
    folder = convert_dataset(data, tmp_path / "out", format="coco").folder
    coco = COCO(folder / "annotations/instances_train.json")
    assert [each["bbox"] for each in coco.loadAnns(coco.getAnnIds(iscrowd=False))] == [
        [1, 2, 3, 4]
    ] * 2


def test_video_frames_become_images_and_a_val_is_made_on_request(tmp_path):
    for sequence in ("p", "q"):
        (tmp_path / "data" / sequence).mkdir(parents=True)
        with VideoWriter(tmp_path / "data" / sequence / "IR.mp4") as video:
            for index in range(3):
                video.write(np.full((32, 48, 3), 50 * index, np.uint8), index / 20)
        labels = {"exist": [1] * 3, "gt_rect": [[1, 2, 3, 4]] * 3}
        (tmp_path / "data" / sequence / "IR_label.json").write_text(json.dumps(labels))
    folder = convert_dataset(tmp_path / "data", tmp_path / "out", make_val=True).folder
    for side in open_dataset(folder).train_val():
        assert [round(read_sample(sample).mean() / 50) for sample in side] == [0, 1, 2]


def test_overwriting_replaces_only_an_earlier_conversion(data, tmp_path):
    out = convert_dataset(data, tmp_path / "out").folder
    (out / "notes.md").write_text("mine")
    with pytest.raises(SkyspeckError, match="not empty"):
        convert_dataset(data, out)
    with pytest.raises(SkyspeckError, match="holds the images being converted"):
        convert_dataset(out, out, overwrite=True)
    with pytest.raises(SkyspeckError, match="not from an earlier conversion"):
        convert_dataset(out, data / "a", overwrite=True)
    convert_dataset(data, out, format="coco", overwrite=True)
    assert {path.name for path in out.glob("[!.]*")} == {"annotations", "images", "notes.md"}


def test_a_broken_image_fails_the_command_and_the_rest_is_written(cli, data, tmp_path):
    (data / "a/images/é.jpg").write_bytes(b"junk")
    assert cli("convert", data, "--out", tmp_path / "out").code == 1
    assert len(open_dataset(tmp_path / "out").split("train")) == 1
    assert "choose from yolo, coco" in cli("convert", data, "--format", "voc").err
