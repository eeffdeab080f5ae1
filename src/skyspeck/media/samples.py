"""The pixels of a labelled image or video frame."""

import atexit
import threading
from collections import deque
from functools import lru_cache
from pathlib import Path

from skyspeck.core.arrays import Pixels
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample
from skyspeck.core.threads import usable_cores
from skyspeck.media.images import Header, read_image
from skyspeck.media.video import read_frames

_OPENING = threading.Lock()


def read_sample(sample: Sample, min_scale: float = 1) -> Pixels:
    """Safe in threads. Frames of a video come quickly when asked for roughly in order."""
    if sample.frame is None:
        return read_image(sample.path, min_scale)
    with _OPENING:
        cursor = _cursor(sample.path, sample.path.stat().st_mtime_ns)
    return cursor.read(sample.frame)


def probe_video(path: Path) -> tuple[Header, int | None]:
    """A video's upright size, and its number of frames if the container states one."""
    import av

    height, width = next(read_frames(path)).pixels.shape[:2]
    with av.open(f"file:{path}", metadata_errors="replace") as container:
        return Header(width, height), container.streams.video[0].frames or None


class _Cursor:
    """Decodes forwards, and keeps the last few frames for threads that arrive out of turn."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._rewind()

    def _rewind(self) -> None:
        self._frames = read_frames(self._path)
        self._recent: deque[Pixels] = deque(maxlen=2 * usable_cores() + 4)
        self._next = 0

    def read(self, index: int) -> Pixels:
        with self._lock:
            if index < self._next - len(self._recent):
                self._rewind()
            while self._next <= index:
                frame = next(self._frames, None)
                if frame is None:
                    raise SkyspeckError(f"{self._path}: ends before frame {index}")
                self._recent.append(frame.pixels)
                self._next += 1
            return self._recent[index - self._next].copy()


@lru_cache(maxsize=2)
def _cursor(path: Path, modified: int) -> _Cursor:
    return _Cursor(path)


# Open videos must close while PyAV is still loaded.
atexit.register(_cursor.cache_clear)
