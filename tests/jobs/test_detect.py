import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from skyspeck import Detections, SkyspeckError, detect_files
from skyspeck.media.images import read_image, write_image
from skyspeck.media.video import Frame, VideoWriter, read_frames

BOX = [20, 10, 28, 16]


class SpotDetector:
    """Finds white spots, and calls each by the last of its class names."""

    conf = 0.25

    def __init__(self, model=None, names=("bird", "car"), stop_after=None, **settings):
        self.card = SimpleNamespace(classes=names, arch="spots", terms="")
        self.stop_after = stop_after

    def stream(self, sources, on_error):
        return (found for found, _ in self.stream_with_pixels(sources, on_error))

    def stream_with_pixels(self, sources, on_error):
        for number, source in enumerate(sources):
            if number == self.stop_after:
                raise KeyboardInterrupt
            if isinstance(source, Frame):
                yield self._find(source.pixels, source.source, source.index, source.time)
                continue
            try:
                yield self._find(read_image(source), str(source))
            except SkyspeckError as error:
                on_error(error)

    def _find(self, pixels, *origin):
        spots = cv2.connectedComponentsWithStats(np.uint8(pixels[..., 1] > 150))[2][1:, :4]
        boxes = np.float32(np.hstack([spots[:, :2], spots[:, :2] + spots[:, 2:]]))
        scores, classes = np.full(len(boxes), 0.75), np.full(len(boxes), len(self.card.classes) - 1)
        height, width = pixels.shape[:2]
        return Detections(boxes, scores, classes, self.card.classes, width, height, *origin), pixels


def scene(box=BOX):
    pixels = np.full((64, 160, 3), 40, np.uint8)
    if box:
        pixels[box[1] : box[3], box[0] : box[2]] = 255
    return pixels


def save(name, box=BOX):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    write_image(name, scene(box))


def save_clip(name, times, empty=()):
    with VideoWriter(name) as writer:
        for time in times:
            writer.write(scene(None if time in empty else BOX), time)


def lines(folder):
    return list(map(json.loads, (folder / "detections.jsonl").read_bytes().splitlines()))


def files_in(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()
    )


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skyspeck.infer.detector.Detector", SpotDetector)
    return tmp_path / "out"


def test_the_gallery_of_a_long_run_stops_and_says_so(cli, out, monkeypatch):
    monkeypatch.setattr("skyspeck.jobs.pictures.MOST_PICTURES", 2)
    for name in "abcde":
        save(f"in/{name}.jpg")
    assert cli("detect", "in", "--out", out).code == 0
    assert len(lines(out)) == len(files_in(out / "pictures")) == 5
    assert files_in(out / "gallery") == ["0-small.jpg", "0.jpg", "1-small.jpg", "1.jpg"]
    assert "leaves out the last 3 pictures" in (out / "report.html").read_text()


def test_a_folder_gives_a_line_and_a_picture_for_each_image(cli, out):
    save("图片 é/a.PNG")
    save("图片 é/deeper/空.png", None)
    done = cli("detect", "图片 é", "图片 é/a.PNG", "--out", out)
    assert done.code == 0
    assert "1 detection in 2 images: car 1" in done.out
    assert lines(out) == [
        {
            "source": "图片 é/a.PNG",
            "width": 160,
            "height": 64,
            "detections": [{"box": BOX, "score": 0.75, "label": "car"}],
        },
        {"source": "图片 é/deeper/空.png", "width": 160, "height": 64, "detections": []},
    ]
    assert files_in(out / "pictures") == ["a.jpg", "空.jpg"]
    assert np.ptp(read_image(out / "pictures/a.jpg"), axis=2).max() > 100
    assert np.ptp(read_image(out / "gallery/0.jpg"), axis=2).max() < 5
    assert (out / "report.html").exists()


def test_without_pictures_only_the_json_is_written(cli, out):
    save("a.png")
    done = cli("detect", "a.png", "--out", out, "--no-pictures", "--json")
    assert [path.name for path in out.iterdir()] == ["detections.jsonl"]
    assert json.loads(done.out)["counts"] == {"car": 1}


def test_the_job_imports_no_heavy_library_until_it_needs_one():
    code = "import sys, skyspeck.jobs.detect; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "skyspeck.jobs.detect" in loaded.split()
    assert not {"torch", "av", "jinja2", "rich", "yaml"} & set(loaded.split())


def test_a_video_keeps_each_frames_time(out):
    times = [0, 0.1, 0.5, 1.2, 1.3, 2.5, 3.0]
    save_clip("clip.MP4", times, empty=[0, 0.1, 0.5, 1.2, 2.5])
    save_clip("other.mp4", [0, 0.1])
    run = detect_files(["clip.MP4", "other.mp4"], SpotDetector(), out, formats="yolo")
    assert [(line["frame"], line["time"]) for line in lines(out)[:7]] == list(enumerate(times))
    assert [frame.time for frame in read_frames(out / "pictures/clip.mp4")] == times
    assert len(list(read_frames(out / "pictures/other.mp4"))) == 2
    assert (run.images, run.frames) == (0, 9)
    assert len(files_in(out / "yolo/labels/clip.frames")) == 7
    page = run.report.read_text("utf-8")
    assert [frame for frame in range(7) if f'"frame":{frame},' in page] == [0, 4, 6]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["a.png", "gone.png"], "gone.png: no such file"),
        (["empty"], "empty: holds no images or videos"),
        (["a.png", "--format", "xml"], "--format xml: choose from"),
    ],
)
def test_mistakes_are_refused_before_the_model_loads(cli, tmp_path, monkeypatch, args, cause):
    monkeypatch.setattr("skyspeck.infer.detector.Detector", None)
    save("a.png")
    (tmp_path / "empty").mkdir()
    done = cli("detect", *args)
    assert done.code == 1
    assert cause in done.err
    assert not (tmp_path / "runs").exists()


def test_bad_files_stop_only_themselves(cli, out, tmp_path):
    save("in/b.png")
    save("in/d.png")
    (tmp_path / "in/a.jpg").write_text("no picture")
    (tmp_path / "in/c.mp4").write_text("no video")
    done = cli("detect", "in", "--out", out)
    assert done.code == 1
    assert [line.split(": ")[1] for line in done.err.splitlines()] == ["in/a.jpg", "in/c.mp4"]
    assert [line["source"] for line in lines(out)] == ["in/b.png", "in/d.png"]


def test_a_run_that_reads_nothing_changes_nothing(cli, out, tmp_path):
    save("a.png")
    (tmp_path / "bad.jpg").write_text("no picture")
    assert cli("detect", "bad.jpg", "--out", out).code == 1
    assert not out.exists()
    cli("detect", "a.png", "--out", out)
    assert cli("detect", "bad.jpg", "--out", out, "--overwrite").code == 1
    assert len(lines(out)) == 1


def test_overwriting_is_asked_for_and_leaves_nothing_stale(cli, out):
    save("a.png")
    save("b.png")
    cli("detect", "a.png", "--out", out, "--format", "csv,yolo", "--format", "COCO")
    (out / "notes.txt").write_text("mine")
    save(out / "yolo/images/mine.jpg")
    assert "--overwrite" in cli("detect", "b.png", "--out", out).err
    assert lines(out)[0]["source"] == "a.png"
    assert cli("detect", "b.png", "--out", out, "--overwrite", "--no-pictures").code == 0
    assert files_in(out) == ["detections.jsonl", "notes.txt", "yolo/images/mine.jpg"]


def test_overwriting_spares_the_users_own_folders(cli, tmp_path):
    save("pictures/a.jpg")
    before = (tmp_path / "pictures/a.jpg").read_bytes()
    assert "pictures: is not skyspeck's" in cli("detect", ".", "--out", ".", "--overwrite").err
    assert cli("detect", ".", "--out", ".", "--overwrite", "--no-pictures").code == 0
    assert (tmp_path / "pictures/a.jpg").read_bytes() == before


def test_results_are_never_read_as_sources(cli, tmp_path, out):
    save("a.png")
    for args in ([], [], ["--out", "out"], ["--out", "out", "--overwrite"]):
        assert "in 1 image" in cli("detect", ".", *args).out
    assert "in 1 image" in cli("detect", "a.png", "out", "runs").out
    assert (tmp_path / "runs/detect-2/report.html").exists()
    assert "among the results" in cli("detect", "out/pictures", "--out", out, "--overwrite").err
    assert (out / "pictures/a.jpg").exists()


def test_sources_with_one_stem_keep_their_own_results(out):
    for name in ("in/a.png", "in/a.bmp", "in/x/b.png", "in/y/b.png", "in/c.png"):
        save(name)
    detect_files("in", SpotDetector(), out, formats=["yolo"])
    expected = ["a.bmp", "a.png", "c", "x/b", "y/b"]
    assert files_in(out / "pictures") == [f"{name}.jpg" for name in expected]
    assert files_in(out / "yolo/labels") == [f"{name}.txt" for name in expected]


def test_ctrl_c_leaves_whole_files(out):
    save("a.png")
    save_clip("b.mp4", np.arange(20) / 10)
    with pytest.raises(KeyboardInterrupt):
        detect_files(["a.png", "b.mp4"], SpotDetector(stop_after=6), out, formats=["coco", "csv"])
    assert len(lines(out)) == 6
    assert len(json.loads((out / "coco/results.json").read_text())) == 6
    assert len((out / "detections.csv").read_bytes().splitlines()) == 7
    assert len(list(read_frames(out / "pictures/b.mp4"))) == 5
    assert "1 image and 5 video frames" in (out / "report.html").read_text("utf-8")


def test_a_failed_write_is_an_error(out, monkeypatch):
    def fail(path, *_, **__):
        raise SkyspeckError(f"{path}: cannot be written")

    monkeypatch.setattr("skyspeck.jobs.pictures.write_image", fail)
    save("a.png")
    with pytest.raises(SkyspeckError, match=r"a\.jpg: cannot be written"):
        detect_files("a.png", SpotDetector(), out)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_not_unicode_is_kept(out):
    name = os.fsdecode(b"caf\xe9.png")
    save(name)
    detect_files(name, SpotDetector(), out, formats="csv,coco,yolo")
    assert lines(out)[0]["source"] == name


def test_formats_hold_the_same_box(out):
    save("a.png")
    save("b.png", None)
    detector = SpotDetector(names=("bus", "Car"))
    detect_files(".", detector, out, formats=["yolo", "visdrone", "csv"])
    yolo = (out / "yolo/labels/a.txt").read_text().split()
    assert list(map(float, yolo)) == [1, 24 / 160, 13 / 64, 8 / 160, 6 / 64, 0.75]
    assert (out / "yolo/classes.txt").read_text() == "bus\nCar\n"
    assert (out / "visdrone/a.txt").read_text() == "20.00,10.00,8.00,6.00,0.75000,4,-1,-1\n"
    assert (out / "visdrone/b.txt").read_text() == ""
    assert (out / "detections.csv").read_text("utf-8-sig").splitlines() == [
        "source,frame,time,width,height,label,score,x1,y1,x2,y2",
        '"a.png","","",160,64,"Car",0.75,20.0,10.0,28.0,16.0',
    ]


def test_pycocotools_loads_the_coco_files(out):
    from pycocotools.coco import COCO

    save("a.png", None)
    save("b.png")
    detect_files(".", SpotDetector(), out, formats="coco")
    results = COCO(out / "coco/images.json").loadRes(str(out / "coco/results.json"))
    (find,) = results.anns.values()
    assert find["bbox"] == [20, 10, 8, 6]
    assert results.imgs[find["image_id"]]["file_name"] == "b.png"
    assert results.cats[find["category_id"]]["name"] == "car"


def test_a_visdrone_submission_needs_visdrone_classes(out):
    save("a.png")
    with pytest.raises(SkyspeckError, match="'bird' is no VisDrone class"):
        detect_files("a.png", SpotDetector(), out, formats="visdrone")
    assert not out.exists()


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", " @a", "-x", "+x", "007", "1-2", "1e5")),
        *((text, text) for text in ('a,"b"\nc', "无人机", "3", "4x4")),
    ],
)
def test_text_stays_text_in_a_spreadsheet(out, label, cell):
    save("=a.png")
    detect_files("=a.png", SpotDetector(names=(label,)), out, formats="csv", pictures=False)
    with (out / "detections.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["source"], row["label"]) == ("'=a.png", cell)


def test_the_demo_runs_twice(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("skyspeck.jobs.demo.Detector", SpotDetector)
    monkeypatch.setattr("skyspeck.jobs.demo.SCENES", 1)
    assert "runs/demo-1/report.html" in cli("demo").out
    assert "runs/demo-2/report.html" in cli("demo").out
    assert cli("demo", "--out", "runs/demo-2", "--overwrite").code == 0
    assert files_in(tmp_path / "runs/demo-2/pictures") == ["scene-01.jpg"]
