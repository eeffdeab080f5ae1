"""Decodes each training image once, into a memory-mapped file that later runs share."""

import hashlib
import math
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from skyspeck.core.arrays import Ints, Pixels
from skyspeck.core.card import View
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import cache_folder
from skyspeck.core.progress import log, tracked
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.media.images import resize
from skyspeck.media.samples import read_sample

GIGABYTE = 10**9
WHOLE, FILLING, LOCK = ".pixels", ".filling", ".lock"


def stored_sizes(samples: Sequence[Sample], view: View) -> Ints:
    """(images, 2) widths and heights as the view sizes them, though never enlarged."""
    sizes = np.array([(sample.width, sample.height) for sample in samples]).reshape(-1, 2)
    scales = np.minimum([view.scale_for(*size) for size in sizes.tolist()], 1)
    return np.maximum(np.rint(sizes * scales[:, None]), 1).astype(np.int64)


def stored_gb(samples: Sequence[Sample], view: View) -> float:
    return 3 * int(stored_sizes(samples, view).prod(1).sum()) / GIGABYTE


def disk_room_gb(limit_gb: float) -> float:
    """All the caches together stay under `limit_gb`, and under half of the disk that is free."""
    folder = cache_folder("images")
    with FileLock(folder / "lock"):
        room = shutil.disk_usage(folder).free + sum(f.stat().st_size for f in _files(folder))
    return min(limit_gb, room / 2 / GIGABYTE)


class ImageCache:
    """The file holds the pixels of the first images, then a byte for each that says if it could
    be read. It takes at most `most` images, and no more than there is room for. The others are
    decoded whenever they are asked for.
    """

    def __init__(
        self, samples: Sequence[Sample], view: View, limit_gb: float, most: int | None = None
    ) -> None:
        self._samples, self.sizes = samples, stored_sizes(samples, view)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes.prod(1) * 3)])
        limit, most = disk_room_gb(limit_gb) * GIGABYTE, len(samples) if most is None else most
        self.held = min(int(np.searchsorted(self.starts, limit, "right")) - 1, most)
        stored = self._open(limit) if self.held else np.zeros(0, np.uint8)
        self.bytes, flags = np.split(np.asarray(stored), [self.starts[self.held]])
        self.readable = np.pad(flags.astype(bool), (0, len(samples) - self.held), constant_values=1)
        for index in np.flatnonzero(~self.readable).tolist():
            self[index]  # Fails again, and names the file and the cause.
        if self.held < most:
            log.warning(
                f"warning: the disk has room to cache only {self.held} of {most} images. "
                "The others are decoded at each use, which is slow."
            )

    @property
    def complete(self) -> bool:
        return self.held == len(self._samples)

    def __getitem__(self, index: int) -> Pixels | None:
        """None, with a warning, for an image that cannot be read."""
        if index >= self.held or not self.readable[index]:
            pixels = self._decode(index)
            if isinstance(pixels, SkyspeckError):
                log.warning(f"{pixels}; training goes on without it")
                return None
            return pixels
        width, height = self.sizes[index]
        return self.bytes[self.starts[index] : self.starts[index + 1]].reshape(height, width, 3)

    def _decode(self, index: int) -> Pixels | SkyspeckError:
        sample, (width, height) = self._samples[index], self.sizes[index].tolist()
        try:
            return resize(read_sample(sample, width / sample.width), width, height)
        except SkyspeckError as error:
            return error

    def _fingerprint(self) -> str:
        digest = hashlib.sha256(self.sizes[: self.held].tobytes())
        for sample in self._samples[: self.held]:
            stat = sample.path.stat()
            identity = (str(sample.path.absolute()), sample.frame, stat.st_size, stat.st_mtime_ns)
            digest.update(ascii(identity).encode())
        return digest.hexdigest()[:32]

    def _open(self, limit: float) -> np.memmap:
        """A run on the same images waits for this one's file. A run on others does not."""
        folder, size = cache_folder("images"), int(self.starts[self.held]) + self.held
        path = folder / f"{self._fingerprint()}{WHOLE}"
        scratch, listing = path.with_suffix(FILLING), FileLock(folder / "lock")
        with FileLock(path.with_suffix(LOCK)):
            with listing:
                if path.exists() and path.stat().st_size == size:
                    path.touch()
                    return np.memmap(path, np.uint8, "r")
                scratch.write_bytes(b"")
                _evict(folder, limit - size)
                # Its full length tells other runs of the room that it will take.
                os.truncate(scratch, size)
            try:
                self._fill(scratch)
            except OSError as error:
                with listing:
                    scratch.unlink()
                raise SkyspeckError(
                    f"{folder}: cannot hold the image cache ({error.strerror}); "
                    "lower the recipe's cache_gb, or set SKYSPECK_CACHE to another folder"
                ) from error
            with listing:
                return np.memmap(scratch.replace(path), np.uint8, "r")

    def _fill(self, path: Path) -> None:
        readable = bytearray()
        decoded = tracked(threaded_map(self._decode, range(self.held)), "Decoding", self.held)
        with path.open("r+b") as file:
            for index, pixels in enumerate(decoded):
                readable.append(not isinstance(pixels, SkyspeckError))
                if not isinstance(pixels, SkyspeckError):
                    file.write(pixels.data)
                file.seek(self.starts[index + 1])
            file.write(readable)


def _files(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if file.suffix in (WHOLE, FILLING)]


def _evict(folder: Path, allowed_bytes: float) -> None:
    """Delete abandoned files, and the caches unused for longest until the rest fit."""
    files = sorted(_files(folder), key=lambda file: (file.suffix == WHOLE, file.stat().st_mtime))
    used = sum(file.stat().st_size for file in files)
    for file in files:
        if used > allowed_bytes or file.suffix == FILLING:
            # Windows refuses while another run maps the file; elsewhere that run keeps its pages.
            with suppress(Timeout, PermissionError), FileLock(file.with_suffix(LOCK), timeout=0):
                size = file.stat().st_size
                file.unlink()
                used -= size


def thinned(
    samples: Sequence[Sample], view: View, limit_gb: float, most_frames: float = math.inf
) -> list[Sample]:
    """Keep every nth video frame, so that the frames fit `limit_gb`, and put them first.

    A frame outside the cache would be decoded from its video's start at every use.
    """
    frames = [sample for sample in samples if sample.frame is not None]
    excess = stored_gb(frames, view) / max(limit_gb, 1 / GIGABYTE)
    every = math.ceil(max(len(frames) / most_frames, excess, 1))
    while every < len(frames) and stored_gb(frames[::every], view) > limit_gb:
        every += 1
    if every > 1:
        log.warning(f"warning: using 1 in {every} of {len(frames)} video frames, to fit the cache")
    return frames[::every] + [sample for sample in samples if sample.frame is None]
