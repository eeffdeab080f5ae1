import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from skyspeck import Detector, ModelCard, detect_files, score_dataset
from skyspeck.core.card import View
from skyspeck.infer import detector
from skyspeck.media.images import write_image

WIDTH, HEIGHT = 256, 96


class Spots:
    """A back end that calls every white spot of `least` px or more by its last class."""

    def __init__(self, classes=("bus", "car"), least=0):
        view = View(size=WIDTH, tile=None)
        self.card = ModelCard(arch="spots", graph={}, classes=classes, strides=(8,), view=view)
        self.least, self.shapes = least, set()

    def __call__(self, pixels, many):
        self.shapes.add(shape := pixels.shape[1:3])
        logits = np.full((shape[0] // 8, shape[1] // 8, len(self.card.classes)), -20, np.float32)
        distances = np.zeros((*logits.shape[:2], 4), np.float32)
        spots = cv2.connectedComponentsWithStats(np.uint8(pixels[0, ..., 0] > 200))[2][1:]
        for x, y, width, height, _ in spots[spots[:, 2] >= self.least]:
            column, row = x // 8, y // 8
            centre = np.array([column, row]) + 0.5
            logits[row, column, -1] = width / 4 - 3.2
            distances[row, column, :2] = centre - np.array([x, y]) / 8
            distances[row, column, 2:] = np.array([x + width, y + height]) / 8 - centre
        return logits.reshape(1, -1, logits.shape[-1]), distances.reshape(1, -1, 4)


@pytest.fixture(autouse=True)
def models(monkeypatch, tmp_path):
    """Twelve images with a small and a large car each, and some models, in the current folder."""
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "labels"):
        Path("data", folder, "val").mkdir(parents=True)
    Path("data/data.yaml").write_text("val: images/val\nnames: [car, van]\n")
    for number in range(12):
        pixels, rows = np.zeros((HEIGHT, WIDTH, 3), np.uint8), []
        for x, y, side in ((8 + 20 * number, 10, 6), (230 - 19 * number, 50, 20)):
            pixels[y : y + side, x : x + side] = 255
            box = np.array([x + side / 2, y + side / 2, side, side]) / ([WIDTH, HEIGHT] * 2)
            rows.append("0 {} {} {} {}\n".format(*box))
        write_image(f"data/images/val/{number:02d}.png", pixels)
        Path(f"data/labels/val/{number:02d}.txt").write_text("".join(rows))
    known = {"aerial": Spots(), "weak.onnx": Spots(least=10), "sky": Spots(("drone", "bird"))}
    monkeypatch.setattr(detector, "_open", lambda model, *_: known[model])
    return known


def test_the_default_model_is_scored_down_to_its_weakest_detections(cli):
    run = cli("eval", "data", "--json")
    scores = json.loads(run.out)
    assert (run.code, scores["protocol"], scores["max_detections"]) == (0, "coco", 500)
    assert scores["AP"] == scores["AP50"] == scores["AP75"] == pytest.approx(100)
    assert (scores["R"], scores["at_own_threshold"]["R"]) == (100, 50)
    assert scores["sizes"]["under 8 px"]["objects"] == 12
    assert [path.name for path in Path().iterdir()] == ["data"]


def test_the_text_names_protocol_and_cap(cli):
    text = cli("eval", "data", "--protocol", "VisDrone").out
    assert "12 images, 24 objects; visdrone protocol, at most 500 detections an image" in text
    assert ["AR1", "50.00"] in [line.split() for line in text.splitlines()]


def test_a_tiled_model_is_scored_against_whole_image_labels(cli, models):
    assert json.loads(cli("eval", "data", "--tile", 128, "--json").out)["AP"] == pytest.approx(100)
    assert max(map(max, models["aerial"].shapes)) == 128


def test_a_detector_keeps_its_settings(models):
    mine = Detector(models["aerial"], conf=0.5)
    entry = score_dataset("data", mine).entries[0]
    assert (entry.scores.recall, entry.own_threshold) == (100, 0.5)
    assert (mine.conf, mine.max_detections) == (0.5, None)


@pytest.mark.parametrize(
    "saved",
    ["", "detections.jsonl", "coco", "coco/results.json", "visdrone", "yolo", "yolo/labels"],
)
def test_what_detect_writes_scores_as_the_model_does(saved):
    formats = "coco,visdrone,yolo"
    detect_files("data", Detector("weak.onnx", conf=0.001), "run", formats=formats, pictures=False)
    run = score_dataset("data", results=Path("run", saved), against="weak.onnx")
    assert run.scores.ap == pytest.approx(100 * 51 / 101)
    assert run.difference["AP"].low == run.difference["AP"].high == 0
    assert not run.entries[0].notes


def test_two_models_are_compared(cli):
    text = cli("eval", "data", "--against", "weak.onnx", "--out", "page").out
    assert "A has the higher AP" in text
    scores = json.loads(Path("page/scores.json").read_text())
    assert scores["against"]["sizes"]["under 8 px"]["R"] == 0
    assert scores["difference"]["AP"]["low"] == pytest.approx(100 * 50 / 101)


def test_earlier_results_are_kept_unless_asked(cli):
    assert cli("eval", "data", "--out", "page").code == 0
    first = Path("page/report.html").read_bytes()
    again = ["eval", "data", "--model", "weak.onnx", "--out", "page"]
    assert "page: is not empty" in cli(*again).err
    assert Path("page/report.html").read_bytes() == first
    assert cli(*again, "--overwrite").code == 0
    assert Path("page/report.html").read_bytes() != first


@pytest.mark.parametrize("length", [0, 60])
def test_an_unreadable_image_is_reported_and_the_rest_are_scored(cli, length):
    image = Path("data/images/val/03.png")
    image.write_bytes(image.read_bytes()[:length])
    run = cli("eval", "data", "--against", "weak.onnx", "--json", "--out", "page")
    scores = json.loads(run.out)
    assert (run.code, scores["images"], scores["AP"]) == (1, 11, pytest.approx(100))
    assert run.err.count(f"error: {image}") == len(scores["errors"]) == 1
    assert "03.png" in Path("page/report.html").read_text()


def test_an_unreadable_label_file_fails_the_command_too(cli):
    Path("data/labels/val/03.txt").write_bytes(b"0 0.5 0.5 0.1 0.1 \xe9")
    run = cli("eval", "data", "--json")
    assert (run.code, json.loads(run.out)["images"]) == (1, 11)


def test_a_coco_set_lends_its_ids_to_bare_results():
    Path("coco").mkdir()
    for name in ("1.png", "2.png"):
        write_image(f"coco/{name}", np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    box = {"image_id": 1, "category_id": 7, "bbox": [8, 8, 10, 10]}
    labels = {
        "images": [{"id": 2, "file_name": "1.png"}, {"id": 1, "file_name": "2.png"}],
        "categories": [{"id": 3, "name": "van"}, {"id": 7, "name": "car"}],
        "annotations": [box],
    }
    Path("coco/labels.json").write_text(json.dumps(labels))
    Path("found.json").write_text(json.dumps([box | {"score": 0.5}]))
    assert score_dataset("coco", results="found.json").scores.ap == pytest.approx(100)


def test_a_model_is_not_scored_on_what_it_may_have_trained_on():
    for folder in ("images", "labels"):
        Path("data", folder, "val").rename(Path("data", folder, "train"))
    Path("data/data.yaml").write_text("train: images/train\nnames: [car, van]\n")
    held = score_dataset("data", "weak.onnx")
    assert (held.split, len(held.samples)) == ("val (held out of train)", 2)
    assert len(score_dataset("data", "weak.onnx", split="train").samples) == 12
    assert len(score_dataset("data", "aerial").samples) == 12


def test_classes_on_one_side_only_are_noted(cli, models):
    Path("data/labels/val/00.txt").write_text("1 0.5 0.5 0.1 0.1\n")
    models["weak.onnx"] = Spots(("van", "boat"))
    notes = cli("eval", "data", "--model", "weak.onnx").err
    assert "it has no car, which the data has" in notes
    assert "the data has no class boat" in notes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "--model sky",
            "sky: none of the detected classes (drone, bird) is one of the data's (car, van)",
        ),
        ("--model aerial --results x", "give --model or --results"),
        ("--results gone", "gone: no such file or folder"),
        ("--results data/data.yaml", "results must be .json"),
        ("--results x --size 640", "--size is for running a model"),
        ("--split test", "has no split named 'test'"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, message):
    run = cli("eval", "data", *arguments.split(), "--out", "page")
    assert (run.code, run.out, len(run.err.splitlines())) == (1, "", 1)
    assert message in run.err
    assert not Path("page").exists()


def test_scoring_results_loads_no_runtime():
    Path("none.json").write_text("[]")
    code = (
        "import sys, skyspeck; skyspeck.score_dataset('data', results='none.json').to_json();"
        "print(*{'torch', 'openvino', 'av', 'jinja2'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.split() == []


def test_uavdt_labels_score_100_as_their_own_results(shared, cli):
    Path("results").mkdir()
    for sequence in ("M0208", "M0403"):
        table = np.loadtxt(shared / f"data/uavdt/GT/{sequence}_gt_whole.txt", delimiter=",")
        np.savetxt(f"results/{sequence}.txt", table, "%d", ",")
    arguments = shared / "data/uavdt", "--results", "results"
    assert "pass --protocol uavdt" in cli("eval", *arguments).err
    scores = score_dataset(arguments[0], results="results", protocol="uavdt").scores
    assert (scores.tables.images, scores.precision) == (265 + 514, 100)
    assert scores.ap == pytest.approx(scores.recall) and scores.ap > 99
