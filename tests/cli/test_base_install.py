"""The bundled models work without the train extra, and without touching the network."""

import json
import subprocess
import sys

import pytest

from skyspeck import Detector, open_dataset, synthesize
from skyspeck.core.bundled import NAMES, WEIGHTS, model_file
from skyspeck.evaluate import score
from skyspeck.models.weights import load_weights

BASE_INSTALL = """
import atexit, os, sys

def refuse_network(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(77)

sys.addaudithook(refuse_network)
sys.modules.update(dict.fromkeys(["torch", "safetensors", "onnx"]))
atexit.register(lambda: "openvino_telemetry" in sys.modules and os._exit(78))
from skyspeck.cli.app import main
main()
"""


def base_install(*args, cwd):
    command = [sys.executable, "-c", BASE_INSTALL, *map(str, args)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def test_the_demo_finds_objects_and_leaves_pictures(tmp_path):
    finished = base_install("demo", "--out", "shown", cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    lines = next(tmp_path.rglob("detections.jsonl")).read_text().splitlines()
    assert sum(len(json.loads(line)["detections"]) for line in lines) >= len(lines) / 2
    assert list(tmp_path.rglob("report.html")) and list(tmp_path.rglob("*.jpg"))


def test_an_export_is_scored(tiny_data, tiny_run, tmp_path):
    finished = base_install("eval", tiny_data, "--model", tiny_run.onnx, "--json", cwd=tmp_path)
    assert json.loads(finished.stdout)["protocol"] == "coco"


def test_training_names_the_extra(tiny_data, tmp_path):
    assert "'train' extra" in base_install("train", tiny_data, cwd=tmp_path).stderr


@pytest.mark.parametrize("name", NAMES)
def test_a_bundled_model_has_matching_weights_and_states_its_terms(name):
    card = Detector(name).card
    assert card == load_weights(model_file(name, WEIGHTS))[1]
    assert card.terms and card.scores


def test_sky_finds_unseen_synthetic_objects(tmp_path):
    dataset = open_dataset(synthesize(tmp_path, images=30, seed=777))
    samples = dataset.split("train")
    assert score(samples, Detector("sky", conf=0.01).stream(samples), dataset.names).ap50 > 20


def test_aerial_keeps_its_score(shared):
    dataset = open_dataset(shared / "data" / "visdrone")
    samples = dataset.split("val")[::7]
    assert score(samples, Detector(conf=0.01).stream(samples), dataset.names).ap50 > 15
