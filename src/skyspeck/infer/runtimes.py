"""Imports the runtimes in such a way that they send no telemetry."""

import os
import sys
from functools import cache
from types import ModuleType
from typing import Any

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


@cache
def openvino_core() -> Any:
    """One for the process. Each gives its thread a stack for signals, and if another thread then
    collects it, the next Ctrl-C is a segmentation fault.
    """
    return import_openvino().Core()


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime
