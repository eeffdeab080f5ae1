import json

import numpy as np
import pytest

from skyspeck import score_dataset
from skyspeck.media.images import write_image
from skyspeck.report import evaluation

NAME = "<img src=x onerror=alert(1)> 鸟"
CAR, BIRD, NOWHERE = [16, 16, 48, 48], [80, 80, 86, 86], [100, 10, 120, 30]


@pytest.fixture
def make_page(tmp_path):
    """Six images with a car and a tiny bird each. A result is a list of (box, score, label)."""
    data = tmp_path / "data"
    for folder in ("images", "labels"):
        (data / folder / "val").mkdir(parents=True)
    (data / "data.yaml").write_text(json.dumps({"val": "images/val", "names": ["car", NAME]}))
    pixels = np.zeros((128, 128, 3), np.uint8)
    pixels[80:86, 80:86] = 255
    for number in range(6):
        write_image(data / f"images/val/<b>{number}.png", pixels)
        rows = f"0 .25 .25 .25 .25\n1 {83 / 128} {83 / 128} {6 / 128} {6 / 128}"
        (data / f"labels/val/<b>{number}.txt").write_text(rows)

    def saved(name, rows):
        found = [dict(zip(("box", "score", "label"), row, strict=True)) for row in rows]
        lines = (json.dumps({"source": f"<b>{n}.png", "detections": found}) for n in range(6))
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    def make(first, second=None):
        against = second and saved("b.jsonl", second)
        results = saved("a.jsonl", first)
        return score_dataset(data, results=results, against=against, out=tmp_path / "out").report

    return make


def cells(table):
    return [row.locator("th, td").all_text_contents() for row in table.locator("tr").all()]


def test_one_result(make_page, open_page):
    page = open_page(make_page([(NOWHERE, 0.9, NAME), (CAR, 0.8, "car")]))
    assert "coco protocol, at most 500 detections" in page.inner_text("header")
    assert cells(page.locator("#headline"))[1][:2] == ["AP", "50.00"]
    assert cells(page.locator("#sizes"))[1][:3] == ["under 8 px", "6", "0.0"]
    assert page.locator("#curves figcaption").all_text_contents() == ["car", NAME]
    assert cells(page.locator(".confusion"))[1:] == [
        ["car", "6", "", ""],
        [NAME, "", "", "6"],
        ["(nothing)", "", "6", ""],
    ]
    assert page.locator("#misses img").count() == page.locator("#false_alarms img").count() == 6
    assert "<b>0.png" in page.inner_text("#misses")
    assert page.locator("img[src=x], .mistake b").count() == 0
    centre = """image => {
        const pen = new OffscreenCanvas(9, 9).getContext("2d");
        pen.drawImage(image, 0, 0, 9, 9);
        return pen.getImageData(4, 4, 1, 1).data[0];
    }"""
    assert page.locator("#misses img").first.evaluate(centre) > 200
    assert page.locator("#false_alarms img").first.evaluate(centre) < 50


def test_two_results_stand_side_by_side(make_page, open_page):
    page = open_page(make_page([(CAR, 0.8, "car")], [(CAR, 0.8, "car"), (BIRD, 0.7, NAME)]))
    assert page.inner_text("#verdict").startswith("B has the higher AP")
    assert cells(page.locator("#headline"))[1][5] == "-50.00"
    assert page.locator("#curves figure").first.locator("polyline").count() == 2
    left, right = (each.bounding_box() for each in page.locator(".confusion").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    assert [side.locator("img").count() for side in page.locator("#misses section").all()] == [6, 0]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_many_classes_are_cut_to_the_commonest(make_page, open_page, monkeypatch):
    monkeypatch.setattr(evaluation, "MOST_CLASSES", 1)
    page = open_page(make_page([(NOWHERE, 0.9, NAME), (BIRD, 0.8, NAME)]))
    assert cells(page.locator(".confusion"))[1:] == [[NAME, "6", ""], ["(nothing)", "6", ""]]
    assert "the 1 commonest classes" in page.inner_text("main")


def test_a_page_is_written_when_nothing_was_found(make_page):
    assert make_page([]).read_text().count("no box fits") >= 12
