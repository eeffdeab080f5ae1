import json
from types import SimpleNamespace

import numpy as np

from skyspeck.report.training import write_training_page

CARD = SimpleNamespace(
    arch="yolov10n",
    classes=("<i>鸟</i>",),
    terms="",
    training={"data": "sky"},
    scores={"max_detections": 1000},
)
EXAMPLE = np.zeros((64, 64, 3), np.uint8), np.float32([[5, 5, 20, 20]]), np.array([0])


def entry(step, seconds, **more):
    losses = {"box": 9 / step, "class": 1.0}
    fields = {"step": step, "images": 16 * step, "seconds": seconds, "losses": losses, "lr": 0.01}
    return json.dumps(fields | more) + "\n"


def write_run(folder, log):
    (folder / "log.jsonl").write_text("".join(log))
    (folder / "recipe.json").write_text('{"batch": 16, "augment": {"flip": 0.5}}')
    return write_training_page(folder, CARD, [EXAMPLE] if log else [])


def test_a_run_shows_losses_scores_speed_and_examples(tmp_path, open_page):
    log = [
        entry(10, 10, scores={"AP": 21.5, "AP50": 40, "P": 50, "R": 45}),
        entry(20, 20, losses={"box": float("nan"), "feature": 2}),
        entry(30, 30, scores={"AP": 20, "AP50": 41, "P": 52, "R": 44}),
    ]
    page = open_page(write_run(tmp_path, log))
    assert page.locator(".figures b").all_inner_texts() == [
        "21.5",
        "40.0",
        "480",
        "0:00:30",
        "16.0",
    ]
    assert page.locator(".chart figcaption").all_inner_texts() == [
        *("Average precision", "Precision and recall"),
        *("box", "class", "feature"),
        *("Images a second", "Learning rate"),
    ]
    assert "nan" not in page.inner_html("main .charts >> nth=1")
    assert page.eval_on_selector(".examples img", "image => image.naturalWidth") == 320
    assert "<i>鸟</i>" in page.inner_text("main")
    assert "COCO protocol, detection cap 1,000" in page.inner_text("main")
    assert "augment.flip" in page.inner_text("main")


def test_an_empty_log_still_gives_a_page(tmp_path):
    assert "batch" in write_run(tmp_path, []).read_text("utf-8")
