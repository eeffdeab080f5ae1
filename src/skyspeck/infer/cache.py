"""Compiled models on disk. Processes may share the folder, and a run never depends on it."""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import cache_folder, replacing

MAX_BYTES = 2**29
CHECK_BYTES = 4


def key_of(*parts: object) -> str:
    """A file name that changes with any of `parts`."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:32]


def compiled_folder() -> Path | None:
    """None where nothing can be written, as in a read-only home."""
    try:
        return cache_folder("compiled")
    except SkyspeckError:
        return None


def load(key: str) -> bytes | None:
    """What was stored under `key`, unless it is gone or damaged."""
    with suppress(OSError):
        if folder := compiled_folder():
            with (folder / key).open("rb", buffering=0) as file:
                check, data = file.read(CHECK_BYTES), file.read()
            os.utime(folder / key)
            return data if check == _check(data) else None
    return None


def store(key: str, data: bytes) -> None:
    with suppress(OSError):
        if folder := compiled_folder():
            with replacing(folder / key) as scratch, scratch.open("wb") as file:
                file.writelines([_check(data), data])
            trim(folder)


def trim(folder: Path) -> None:
    """Remove the files that were used longest ago, until the rest fit `MAX_BYTES`."""
    files = []
    for path in folder.iterdir():
        with suppress(OSError):
            facts = path.stat()
            files.append((facts.st_mtime_ns, facts.st_size, path))
    room = MAX_BYTES
    for _, size, path in sorted(files, reverse=True):
        if (room := room - size) < 0:
            with suppress(OSError):
                path.unlink()


def _check(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CHECK_BYTES)
