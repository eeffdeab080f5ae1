"""Runs an exported model on the CPU, through OpenVINO."""

import io
import math
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.card import CARD_KEY, ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.threads import usable_cores
from skyspeck.infer import cache, shortcuts
from skyspeck.infer.backend import CPU_BATCH_PIXELS, ByShape, Shape
from skyspeck.infer.runtimes import import_openvino, openvino_core

PRECISION = "INFERENCE_PRECISION_HINT"
ROUNDING = 0.125
"""More than 16-bit arithmetic can move a logit, or the floor that it is compared with."""

_first_run, _ran_once = threading.Lock(), threading.Event()


class OpenVinoBackend:
    """`exact` is for checks: it keeps float32 on every CPU, and leaves the cache alone."""

    batch_pixels = CPU_BATCH_PIXELS

    def __init__(self, path: Path, exact: bool = False) -> None:
        openvino = import_openvino()
        self._core, self._path, self._exact = openvino_core(), path, exact
        self._file = path.read_bytes()
        self._key = cache.key_of(
            self._file,
            Path(shortcuts.__file__).read_bytes(),
            openvino.__version__,
            self._core.get_property("CPU", "FULL_DEVICE_NAME"),
            self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
        )
        self._number_format = self._core.get_property("CPU", PRECISION).get_type_name()
        self.card = self._card()
        self._compiled = ByShape(self._compile)
        self._requests = threading.local()

    def __str__(self) -> str:
        return f"OpenVINO on the CPU ({self._number_format})"

    def __call__(self, pixels: Pixels, many: bool) -> tuple[Floats, Floats]:
        return self.above(pixels, many, -math.inf)

    def above(self, pixels: Pixels, many: bool, floor: float) -> tuple[Floats, Floats]:
        compiled = self._compiled(pixels.shape, many)
        # OpenVINO's bindings set up their NumPy tables on first use, and two threads that get there
        # together deadlock over the GIL. So a process's first inference runs alone.
        if not _ran_once.is_set():
            with _first_run:
                if not _ran_once.is_set():
                    outputs = self._infer(compiled, pixels, floor)
                    _ran_once.set()
                    return outputs
        return self._infer(compiled, pixels, floor)

    def _infer(self, compiled: Any, pixels: Pixels, floor: float) -> tuple[Floats, Floats]:
        requests = vars(self._requests)
        if (name := str(id(compiled))) not in requests:
            requests[name] = compiled.create_infer_request()
        if len(compiled.inputs) == 1:
            return requests[name].infer([pixels], share_inputs=True).to_tuple()
        inputs = [pixels, np.array(max(floor - ROUNDING, -1e30), np.float32)]
        logits, rows, places = requests[name].infer(inputs, share_inputs=True).to_tuple()
        distances = np.zeros((math.prod(logits.shape[:2]) + 1, 4), np.float32)
        distances[places] = rows
        return logits, distances[:-1].reshape(len(logits), -1, 4)

    @cached_property
    def _model(self) -> Any:
        try:
            return self._core.read_model(self._file)
        except RuntimeError as error:
            raise SkyspeckError(f"{self._path}: is truncated, or not an ONNX file") from error

    def _card(self) -> ModelCard:
        """It is cached too, so that a file that has run before need not be parsed."""
        if not self._exact and (kept := cache.load(self._key)):
            return ModelCard.from_stored(kept.decode(), self._path)
        key = ["framework", CARD_KEY]
        text = self._model.get_rt_info(key).astype(str) if self._model.has_rt_info(key) else None
        if text and not self._exact:
            cache.store(self._key, text.encode())
        return ModelCard.from_stored(text, self._path)

    def _compile(self, shape: Shape | None, many: bool) -> Any:
        settings = {"PERFORMANCE_HINT": "THROUGHPUT" if many else "LATENCY"}
        if self._exact:
            settings[PRECISION] = "f32"
        key = cache.key_of(self._key, shape, settings, usable_cores())
        if not self._exact and (kept := cache.load(key)):
            with suppress(RuntimeError):
                return self._core.import_model(io.BytesIO(kept), "CPU", settings)
        model = self._model.clone()
        if shape:
            model.reshape(list(shape))
            model = shortcuts.cheaper(model, at_any_size=self._exact)
            if not self._exact and self._number_format == "bf16":
                shortcuts.silu_without_exponentials(model)
        compiled = self._core.compile_model(model, "CPU", settings)
        if not self._exact:
            cache.store(key, compiled.export_model().getvalue())
        return compiled
