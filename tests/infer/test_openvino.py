import threading
import time

import numpy as np

from skyspeck.core.bundled import EXPORTED, model_file
from skyspeck.core.threads import threaded_map
from skyspeck.infer import openvino


def test_the_first_inference_runs_alone(monkeypatch):
    events = []

    def infer(*_):
        events.append("start")
        time.sleep(0.05)
        events.append("end")

    monkeypatch.setattr(openvino, "_ran_once", threading.Event())
    backend = openvino.OpenVinoBackend(model_file("aerial", EXPORTED))
    monkeypatch.setattr(backend, "_infer", infer)
    pixels = np.zeros((1, 32, 32, 3), np.uint8)
    list(threaded_map(lambda _: backend(pixels, many=True), range(3), workers=3))
    assert events[:2] == ["start", "end"] and len(events) == 6
