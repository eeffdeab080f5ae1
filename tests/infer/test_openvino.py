import os
import threading
import time

import numpy as np
import pytest

from skyspeck import Detector, SkyspeckError
from skyspeck.core.bundled import EXPORTED, model_file
from skyspeck.core.threads import threaded_map
from skyspeck.infer import backend, cache, openvino, shortcuts

AERIAL = model_file("aerial", EXPORTED)


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSPECK_CACHE", str(tmp_path))
    return tmp_path / "compiled"


def logits(path=AERIAL):
    return openvino.OpenVinoBackend(path)(noise(32, 64)[None], many=False)[0]


def test_the_first_inference_runs_alone(monkeypatch):
    events = []

    def infer(*_):
        events.append("start")
        time.sleep(0.05)
        events.append("end")

    monkeypatch.setattr(openvino, "_ran_once", threading.Event())
    runtime = openvino.OpenVinoBackend(AERIAL)
    monkeypatch.setattr(runtime, "_infer", infer)
    list(threaded_map(lambda _: runtime(noise(32, 32)[None], many=True), range(3), workers=3))
    assert events[:2] == ["start", "end"] and len(events) == 6


def test_one_detector_gives_many_threads_their_own_answers(monkeypatch):
    monkeypatch.setattr(backend, "MAX_FIXED_SHAPES", 1)
    detector = Detector(size=96, conf=0, max_detections=20)
    pictures = [noise(*((64, 96), (96, 64))[seed % 2], seed) for seed in range(24)]
    together = list(threaded_map(detector, pictures, workers=8))
    assert len({found.boxes.tobytes() for found in together}) == len(pictures)
    for pixels, found in zip(pictures, together, strict=True):
        np.testing.assert_array_equal(found.boxes, detector(pixels).boxes)


def test_a_compiled_model_is_reused_and_a_damaged_copy_is_not(kept, monkeypatch):
    first = logits()
    with monkeypatch.context() as patch:
        patch.setattr(shortcuts, "cheaper", None)
        np.testing.assert_array_equal(logits(), first)
    for path in kept.iterdir():
        data = path.read_bytes()
        path.write_bytes(data[: len(data) // 2] + bytes(len(data) - len(data) // 2))
    np.testing.assert_array_equal(logits(), first)


def test_new_weights_under_an_old_name_are_compiled_anew(kept, tmp_path):
    path, cards = tmp_path / "model.onnx", []
    for name in ("aerial", "sky"):
        path.write_bytes(model_file(name, EXPORTED).read_bytes())
        cards.append(Detector(path).card)
    assert cards[0].classes != cards[1].classes


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SKYSPECK_CACHE", str(tmp_path / "file" / "cache"))
    assert np.isfinite(logits()).all()


def test_the_cache_drops_what_was_used_longest_ago(kept, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    for age, key in enumerate("ab"):
        cache.store(key, bytes(100))
        os.utime(kept / key, (age, age))
    assert cache.load("a") == bytes(100)
    cache.store("c", bytes(100))
    assert sorted(path.name for path in kept.iterdir()) == ["a", "c"]


def test_writers_that_race_never_hand_a_reader_a_mixture(kept):
    def store_and_load(number):
        cache.store("key", bytes([number]) * 200_000)
        return cache.load("key")

    loaded = list(filter(None, threaded_map(store_and_load, range(40), workers=4)))
    assert loaded and all(len(data) == data.count(data[0]) == 200_000 for data in loaded)


@pytest.mark.parametrize("device", ["cpu", "onnxruntime"])
@pytest.mark.parametrize("length", [0, 3, 100_000])
def test_a_truncated_file_is_refused(tmp_path, device, length):
    (path := tmp_path / "cut.onnx").write_bytes(AERIAL.read_bytes()[:length])
    with pytest.raises(SkyspeckError, match=r"cut\.onnx: is truncated"):
        Detector(path, device=device)
