"""No accelerator is at hand, so its provider is asked for, recorded, and played by the CPU's."""

import numpy as np
import pytest

from skyspeck import Detector, SkyspeckError
from skyspeck.core.bundled import EXPORTED, WEIGHTS, model_file
from skyspeck.infer.onnxruntime import PROVIDERS
from skyspeck.infer.openvino import OpenVinoBackend
from skyspeck.infer.runtimes import import_onnxruntime

AERIAL = model_file("aerial", EXPORTED)
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 64, 96, 3), np.uint8)


@pytest.fixture
def runtime(monkeypatch):
    runtime = import_onnxruntime()
    monkeypatch.setattr(runtime, "get_available_providers", lambda: list(PROVIDERS.values()))

    class Session(runtime.InferenceSession):
        asked, starts = None, True

        def __init__(self, model, options, providers, **_):
            super().__init__(model, options, ["CPUExecutionProvider"])
            Session.asked = providers

        def get_providers(self):
            return [name for name, _ in self.asked] if self.starts else super().get_providers()

    monkeypatch.setattr(runtime, "InferenceSession", Session)
    return Session


def test_it_gives_openvinos_answers():
    got = Detector(device="ONNXRuntime").backend(PIXELS, False)
    for ours, theirs in zip(got, OpenVinoBackend(AERIAL, exact=True)(PIXELS, False), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize(
    ("device", "option"),
    [("cuda:1", ("device_id", 1)), ("coreml", ("ModelFormat", "MLProgram"))],
)
def test_a_device_names_its_provider(runtime, device, option):
    Detector(AERIAL, device=device).backend(PIXELS, False)
    name, options = runtime.asked[0]
    assert name == PROVIDERS[device.partition(":")[0]] and option in options.items()


def test_tensorrt_keeps_an_engine_for_each_shape_and_leans_on_cuda(runtime):
    backend, prefixes = Detector(device="tensorrt").backend, set()
    for pixels in (PIXELS, PIXELS[:, :32]):
        backend(pixels, False)
        assert [name for name, _ in runtime.asked] == [PROVIDERS["tensorrt"], PROVIDERS["cuda"]]
        prefixes.add(runtime.asked[0][1]["trt_engine_cache_prefix"])
    assert len(prefixes) == 2


def test_a_provider_that_does_not_start_stops_the_run_at_once(runtime):
    runtime.starts = False
    with pytest.raises(SkyspeckError, match="could not start CUDAExecutionProvider"):
        Detector(AERIAL, device="cuda")


def test_a_missing_provider_or_a_wrong_device_is_explained(monkeypatch):
    monkeypatch.setattr(import_onnxruntime(), "get_available_providers", list)
    for model, device, cause in (
        (AERIAL, "tensorrt", r"\[onnxruntime-gpu\]"),
        (AERIAL, "gpu", "unknown device"),
        (model_file("aerial", WEIGHTS), "coreml", "export it first"),
    ):
        with pytest.raises(SkyspeckError, match=cause):
            Detector(model, device=device)
