"""Runs an exported model through ONNX Runtime, for the accelerators that its providers reach."""

import re
from pathlib import Path
from typing import Any

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.card import CARD_KEY, ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.threads import usable_cores
from skyspeck.infer import cache
from skyspeck.infer.backend import CPU_BATCH_PIXELS, GPU_BATCH_PIXELS, ByShape, Shape
from skyspeck.infer.runtimes import import_onnxruntime

PROVIDERS = {
    "onnxruntime": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}
ON_NVIDIA = ("cuda", "tensorrt")
DEVICE = re.compile(r"(cuda|tensorrt)(?::(\d+))?|(coreml|onnxruntime)")


class OnnxRuntimeBackend:
    """A device that cannot be used is an error: the work never moves to the CPU unannounced."""

    def __init__(self, path: Path, device: str) -> None:
        if not (parts := DEVICE.fullmatch(device)):
            known = "cpu, cuda[:N], tensorrt[:N], coreml or onnxruntime"
            raise SkyspeckError(f"unknown device {device!r}; give {known}")
        self._device, self._kind, self._index = device, parts[1] or parts[3], int(parts[2] or 0)
        self._runtime = _runtime_with(self._kind)
        self._path, self._file = path, path.read_bytes()
        self.batch_pixels = GPU_BATCH_PIXELS if self._kind in ON_NVIDIA else CPU_BATCH_PIXELS
        self.card = self._card()
        self._sessions = ByShape(self._session)
        if self._kind != "onnxruntime":
            # A device that does not start is no fault of one picture's, so it is found out here.
            self._session(None, False)

    def __str__(self) -> str:
        return f"ONNX Runtime ({PROVIDERS[self._kind]})"

    def __call__(self, pixels: Pixels, many: bool) -> tuple[Floats, Floats]:
        logits, distances = self._sessions(pixels.shape).run(None, {"images": pixels})
        return logits, distances

    def _options(self) -> Any:
        options = self._runtime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = usable_cores()
        # Spinning workers would take the cores that decode the next pictures.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return options

    def _card(self) -> ModelCard:
        options = self._options()
        options.graph_optimization_level = self._runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            plain = self._runtime.InferenceSession(self._file, options, [PROVIDERS["onnxruntime"]])
        except Exception as error:  # Its errors share no narrower class.
            raise SkyspeckError(f"{self._path}: is truncated, or not an ONNX file") from error
        stored = plain.get_modelmeta().custom_metadata_map.get(CARD_KEY)
        return ModelCard.from_stored(stored, self._path)

    def _session(self, shape: Shape | None, many: bool) -> Any:
        options = self._options()
        for axis, length in zip(("batch", "height", "width"), shape or (), strict=False):
            options.add_free_dimension_override_by_name(axis, length)
        failed = f"device {self._device}: ONNX Runtime could not start {PROVIDERS[self._kind]}"
        try:
            session = self._runtime.InferenceSession(
                self._file, options, self._providers(shape), enable_fallback=0
            )
        except Exception as error:
            raise SkyspeckError(f"{failed} ({str(error).strip().splitlines()[0]})") from error
        if session.get_providers()[0] != PROVIDERS[self._kind]:
            raise SkyspeckError(f"{failed}; check that its drivers and libraries are installed")
        return session

    def _providers(self, shape: Shape | None) -> list[tuple[str, dict[str, object]]]:
        if self._kind not in ON_NVIDIA:
            options: dict[str, object] = {"ModelFormat": "MLProgram"}
            return [(PROVIDERS[self._kind], options if self._kind == "coreml" else {})]
        gpu: dict[str, object] = {"device_id": self._index}
        if self._kind == "cuda":
            return [(PROVIDERS["cuda"], gpu)]
        engine = gpu | {"trt_fp16_enable": True}
        if folder := cache.compiled_folder():
            cache.trim(folder)
            engine |= {
                "trt_engine_cache_enable": True,
                "trt_engine_cache_path": str(folder),
                # Its own names for engines do not change with the weights.
                "trt_engine_cache_prefix": cache.key_of(
                    self._file, shape, self._runtime.__version__
                ),
            }
        return [(PROVIDERS["tensorrt"], engine), (PROVIDERS["cuda"], gpu)]


def _runtime_with(kind: str) -> Any:
    extra = "onnxruntime-gpu" if kind in ON_NVIDIA else "onnxruntime"
    advice = f'run pip install ".[{extra}]" in skyspeck\'s folder'
    try:
        runtime = import_onnxruntime()
    except ImportError as error:
        raise SkyspeckError(f"device {kind} needs the '{extra}' extra: {advice}") from error
    if PROVIDERS[kind] not in runtime.get_available_providers():
        cure = "it needs macOS" if kind == "coreml" else f"uninstall onnxruntime, and {advice}"
        raise SkyspeckError(f"device {kind}: this ONNX Runtime has no {PROVIDERS[kind]}; {cure}")
    return runtime
