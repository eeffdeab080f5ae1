"""Decodes each training image once, into a memory-mapped file that later runs share."""

import hashlib
import math
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from skyspeck.core.arrays import Pixels
from skyspeck.core.card import View
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import cache_folder, replacing
from skyspeck.core.progress import log, tracked
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.media.images import resize
from skyspeck.media.samples import read_sample

GIGABYTE = 10**9


class ImageCache:
    """Images as the view sizes them, though never enlarged.

    The file holds the pixels of as many as fit `limit_gb`, then a byte for each that says if it
    could be read. The others are decoded whenever they are asked for.
    """

    def __init__(self, samples: Sequence[Sample], view: View, limit_gb: float) -> None:
        self._samples = samples
        sizes = np.array([(sample.width, sample.height) for sample in samples])
        scales = np.minimum([view.scale_for(*size) for size in sizes.tolist()], 1)
        self.sizes = np.maximum(np.rint(sizes * scales[:, None]), 1).astype(np.int64)
        """(images, 2) stored widths and heights."""
        self.starts = np.concatenate([[0], np.cumsum(self.sizes.prod(1) * 3)])
        folder = cache_folder("images")
        with FileLock(folder / "lock"):
            files = sorted(folder.glob("*.pixels"), key=lambda file: file.stat().st_mtime)
            room = shutil.disk_usage(folder).free + sum(file.stat().st_size for file in files)
            limit = min(limit_gb * GIGABYTE, room / 2)
            self.held = int(np.searchsorted(self.starts, limit, "right")) - 1
            path = folder / f"{self._fingerprint()}.pixels"
            if not path.exists():
                _evict(files, limit - self.starts[self.held])
                self._fill(path)
            path.touch()
            stored = np.memmap(path, np.uint8, "r") if self.held else np.zeros(0, np.uint8)
        self.bytes, flags = np.split(np.asarray(stored), [self.starts[self.held]])
        self.readable = np.concatenate(
            [flags.astype(bool), np.ones(len(samples) - self.held, bool)]
        )
        for index in np.flatnonzero(~self.readable).tolist():
            self[index]  # Fails again, and names the file and the cause.
        if not self.complete:
            log.warning(
                f"The image cache holds {self.held} of {len(samples)} images. The others are "
                "decoded at each use, which is slow: raise the recipe's cache_gb, or free disk."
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

    def _fill(self, path: Path) -> None:
        readable = bytearray()
        decoded = tracked(threaded_map(self._decode, range(self.held)), "Decoding", self.held)
        with replacing(path) as scratch, scratch.open("wb") as file:
            for index, pixels in enumerate(decoded):
                readable.append(not isinstance(pixels, SkyspeckError))
                if not isinstance(pixels, SkyspeckError):
                    file.write(pixels.data)
                file.seek(self.starts[index + 1])
            file.write(readable)


def _evict(oldest_first: list[Path], allowed_bytes: float) -> None:
    """Delete half-written files, and the caches unused for longest until the rest fit."""
    used = sum(file.stat().st_size for file in oldest_first)
    for file in oldest_first:
        if used > allowed_bytes or file.name.startswith("."):
            used -= file.stat().st_size
            # Windows refuses while another run maps the file; elsewhere that run keeps its pages.
            with suppress(PermissionError):
                file.unlink()


def thinned(
    samples: Sequence[Sample], view: View, limit_gb: float, most_frames: float = math.inf
) -> list[Sample]:
    """Keep every nth video frame, so that the frames fit the cache, and put them first.

    A frame outside the cache would be decoded from its video's start at every use.
    """
    frames = [sample for sample in samples if sample.frame is not None]
    pixels = sum(
        f.width * f.height * min(view.scale_for(f.width, f.height), 1) ** 2 for f in frames
    )
    every = math.ceil(max(len(frames) / most_frames, 3 * pixels / max(limit_gb * GIGABYTE, 1), 1))
    if every > 1:
        log.warning(f"warning: using 1 in {every} of {len(frames)} video frames, to fit the cache")
    return frames[::every] + [sample for sample in samples if sample.frame is None]
