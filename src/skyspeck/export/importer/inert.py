"""Reads a PyTorch checkpoint without running anything from it.

Every class and function that its pickle names is replaced by a stand-in that only keeps what it is
given. Nothing is imported or looked up, so the check on names is for a clear message, not safety.
"""

import io
import pickle
import re
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from skyspeck.core.errors import SkyspeckError

MAX_BYTES, MAX_PICKLE_BYTES = 4 * 2**30, 64 * 2**20
EXPECTED_NAMES = re.compile(
    r"(ultralytics|(yolov5\.)?models|numpy|pathlib|torch\.(nn|_utils|_tensor|torch_version))\..+"
    r"|torch\.(\w+Storage|Size|Tensor|device|b?float\d+)"
    r"|(__builtin__|builtins)\.(set|frozenset|slice|range|bytes|object|getattr)"
    r"|collections\.\w+|argparse\.Namespace|types\.SimpleNamespace|_codecs\.encode"
    r"|copy_?reg\._reconstructor|dill\._dill\._(load_type|create_array)"
)
STORAGE_TYPES = {
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
}


class Inert:
    """An object of the pickle: the name of its class, and what it was built from."""

    kind: str
    arguments: tuple[Any, ...]
    state: dict[str, Any]

    def __new__(cls, *arguments: Any, **_: Any) -> Self:
        self = super().__new__(cls)
        self.arguments, self.state = arguments, {}
        return self

    def __setstate__(self, state: object) -> None:
        self.state = state if isinstance(state, dict) else {}

    def __call__(self, *_: Any) -> Self:
        return self

    def __setitem__(self, key: str, value: Any) -> None:
        self.state[key] = value


@dataclass(frozen=True)
class Storage:
    kind: str
    data: bytes


def read_checkpoint(path: Path) -> Any:
    """The checkpoint's plain values, with an `Inert` for every other object."""
    if not path.is_file():
        raise SkyspeckError(f"{path}: no such file")
    try:
        with zipfile.ZipFile(path) as archive:
            (entry,) = (info for info in archive.infolist() if info.filename.endswith("/data.pkl"))
            total = sum(info.file_size for info in archive.infolist())
            if total > MAX_BYTES or entry.file_size > MAX_PICKLE_BYTES:
                raise SkyspeckError(
                    f"{path}: is too large for a YOLO checkpoint (the limits are "
                    f"{MAX_BYTES >> 30} GiB of weights and {MAX_PICKLE_BYTES >> 20} MiB besides)"
                )
            return _Reader(path, archive, entry.filename).load()
    except (SkyspeckError, PermissionError):
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise SkyspeckError(
            f"{path}: is truncated or damaged, or is not a PyTorch checkpoint"
        ) from error


def as_tensor(stored: Inert) -> Tensor:
    """A view of a pickled tensor or parameter, in its stored precision."""
    if stored.kind.startswith("_rebuild_parameter"):
        stored = stored.arguments[0]
    storage, offset, shape, steps = stored.arguments[:4]
    values = torch.frombuffer(bytearray(storage.data), dtype=STORAGE_TYPES[storage.kind])
    return values.as_strided(shape, steps, offset)


class _Reader(pickle.Unpickler):
    def __init__(self, path: Path, archive: zipfile.ZipFile, entry: str) -> None:
        super().__init__(io.BytesIO(archive.read(entry)))
        self._path, self._archive, self._folder = path, archive, entry.removesuffix(".pkl")
        self._storages: dict[str, Storage] = {}

    def find_class(self, module: str, name: str) -> type:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if not EXPECTED_NAMES.fullmatch(whole := f"{module}.{name}"):
            raise SkyspeckError(
                f"{self._path}: holds {whole[:80]!r}, which is no part of a stock YOLO "
                "checkpoint. Nothing in the file was run"
            )
        return type("StandIn", (Inert,), {"kind": name})

    def persistent_load(self, pid: Any) -> Storage:
        _, storage_class, key, *_ = pid
        if key not in self._storages:
            data = self._archive.read(f"{self._folder}/{key}")
            self._storages[key] = Storage(storage_class.kind, data)
        return self._storages[key]
