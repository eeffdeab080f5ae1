"""Runs an exported model on the CPU, through OpenVINO."""

import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.card import CARD_KEY, ModelCard
from skyspeck.core.errors import SkyspeckError

CONVERTER = "openvino.tools.ovc"
MAX_FIXED_SHAPES = 6
"""Compiling for one shape takes half a second and saves a sixth of each run. Past this many, a
model that takes any shape serves the rest."""

Variant: TypeAlias = tuple[tuple[int, ...] | None, bool]
"""An input shape, or None for any, and whether several threads call at once."""

_first_run, _ran_once = threading.Lock(), threading.Event()


def import_openvino() -> ModuleType:
    """Import the runtime without its model converter, whose import sends telemetry."""
    blocked = CONVERTER not in sys.modules
    if blocked:
        sys.modules[CONVERTER] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[CONVERTER]
    return openvino


class OpenVinoBackend:
    """`exact` keeps float32 on CPUs that would otherwise compute in 16 bits."""

    def __init__(self, path: Path, exact: bool = False) -> None:
        self._core = import_openvino().Core()
        self._settings = {"INFERENCE_PRECISION_HINT": "f32"} if exact else {}
        try:
            self._model = self._core.read_model(path)
        except RuntimeError as error:
            raise SkyspeckError(f"{path}: is truncated, or not an ONNX file") from error
        key = ["framework", CARD_KEY]
        stored = self._model.get_rt_info(key).astype(str) if self._model.has_rt_info(key) else None
        self.card = ModelCard.from_stored(stored, path)
        self._compiled: dict[Variant, Any] = {}
        self._compiling = threading.Lock()
        self._requests = threading.local()

    def __call__(self, pixels: Pixels, many: bool) -> tuple[Floats, Floats]:
        key: Variant = (pixels.shape, many)
        with self._compiling:
            if key not in self._compiled and len(self._compiled) >= MAX_FIXED_SHAPES:
                key = (None, many)
            if key not in self._compiled:
                self._compiled[key] = self._compile(*key)
        # OpenVINO's bindings set up their NumPy tables on first use, and two threads that get there
        # together deadlock over the GIL. So a process's first inference runs alone.
        if not _ran_once.is_set():
            with _first_run:
                if not _ran_once.is_set():
                    outputs = self._infer(key, pixels)
                    _ran_once.set()
                    return outputs
        return self._infer(key, pixels)

    def _infer(self, key: Variant, pixels: Pixels) -> tuple[Floats, Floats]:
        requests = vars(self._requests).setdefault("by_variant", {})
        if key not in requests:
            requests[key] = self._compiled[key].create_infer_request()
        outputs = requests[key].infer([pixels], share_inputs=True)
        return outputs[0], outputs[1]

    def _compile(self, shape: tuple[int, ...] | None, many: bool) -> Any:
        model = self._model.clone()
        if shape:
            model.reshape(list(shape))
        hint = {"PERFORMANCE_HINT": "THROUGHPUT" if many else "LATENCY"}
        return self._core.compile_model(model, "CPU", self._settings | hint)
