"""Writing results without losing earlier ones."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from skyspeck.core.errors import SkyspeckError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is wholly written."""
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def output_folder(out: str | Path | None, command: str, overwrite: bool = False) -> Path:
    """Make the folder for a command's results: `out`, or else a new `runs/<command>-N`."""
    if out is None:
        numbered = (Path("runs", f"{command}-{number}") for number in itertools.count(1))
        out = next(folder for folder in numbered if not folder.exists())
    folder = Path(out)
    if folder.is_file():
        raise SkyspeckError(f"{folder}: is a file, and the results need a folder")
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise SkyspeckError(f"{folder}: is not empty; choose another --out, or pass --overwrite")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def output_file(out: str | Path, overwrite: bool = False) -> Path:
    """Check that a result may be written to `out`, and make its folder."""
    path = Path(out)
    if path.is_dir():
        raise SkyspeckError(f"{path}: is a folder, and the result needs a file name")
    if path.exists() and not overwrite:
        raise SkyspeckError(f"{path}: already exists; choose another --out, or pass --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def cache_folder(purpose: str) -> Path:
    """Where results that can be made again are kept: `SKYSPECK_CACHE`, or the user's cache."""
    root = os.environ.get("SKYSPECK_CACHE") or platformdirs.user_cache_dir("skyspeck")
    folder = Path(root, purpose)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise SkyspeckError(
            f"{folder}: cannot hold the cache; set SKYSPECK_CACHE to another folder"
        )
    return folder
