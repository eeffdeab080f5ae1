"""Imports the runtimes in such a way that they send no telemetry."""

import os
import sys
from types import ModuleType

CONVERTER = "openvino.tools.ovc"


def import_openvino() -> ModuleType:
    """Without its model converter, whose import is what sends it."""
    blocked = CONVERTER not in sys.modules
    if blocked:
        sys.modules[CONVERTER] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[CONVERTER]
    return openvino


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime
