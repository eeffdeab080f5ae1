"""Reading a video's frames as a player shows them, and writing H.264 that browsers play."""

from __future__ import annotations

import statistics
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import cv2
import numpy as np

from skyspeck.core.arrays import Pixels
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import replacing

if TYPE_CHECKING:
    import av

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".wmv", ".flv", ".3gp", ".h264", ".h265", ".hevc"}
)

_USUAL_RATE = 30
_TICKS_PER_SECOND = 90_000
"""Holds the frame times of 24, 25, 30 and 30000/1001 frames a second exactly."""
_BT709 = 1
_LIMITED_RANGE = 1


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    pixels: Pixels
    source: str
    index: int
    """Counted from 0."""
    time: float
    """Seconds since the first frame, from the frame's own timestamp."""


@contextmanager
def _explained(path: str | Path, fault: str) -> Iterator[None]:
    import av

    try:
        yield
    except av.FFmpegError as error:
        raise SkyspeckError(f"{path}: {fault} ({error.strerror})") from error


def read_frames(path: str | Path) -> Iterator[Frame]:
    """Yield every frame, upright. A file that breaks off raises after its good frames."""
    import av

    if not Path(path).is_file():
        raise SkyspeckError(f"{path}: no such video file")
    with _explained(path, "is damaged, unfinished or not a video"):
        # The prefix stops FFmpeg from taking a name such as "12:30.mp4" for a URL.
        container = av.open(f"file:{path}", metadata_errors="replace")
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise SkyspeckError(f"{path}: holds no video")
        stream.thread_type = "AUTO"
        usual_gap = 1 / float(stream.guessed_rate or _USUAL_RATE)
        converter = av.video.reformatter.VideoReformatter()
        index, time, origin = -1, -usual_gap, None
        with _explained(path, "is damaged part of the way through"):
            for index, frame in enumerate(container.decode(stream)):
                if frame.time is None:  # A bare stream has no clock.
                    time += usual_gap
                else:
                    origin = frame.time if origin is None else origin
                    time = frame.time - origin
                pixels = converter.reformat(frame, format="rgb24").to_ndarray()
                yield Frame(_upright(cast(Pixels, pixels), frame), str(path), index, round(time, 6))
        if index < 0:
            raise SkyspeckError(f"{path}: holds no frame that can be decoded")


def _upright(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    """Apply the display matrix, whose quarter turns and mirrors the decoder leaves undone."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is not None:
        # The stored point (p, q) shows at (a p + c q, b p + d q).
        (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]
        if abs(b) > abs(a):
            pixels, a, d = cast(Pixels, cv2.transpose(pixels)), c, b
        if a < 0 or d < 0:
            pixels = cast(Pixels, cv2.flip(pixels, -1 if a < 0 and d < 0 else int(a < 0)))
    return np.ascontiguousarray(pixels)


class VideoWriter:
    """Writes an MP4 in which each frame shows at its own time. Use it in a `with` block.

    The file appears when the block ends without an error, if a frame was written. Browsers need
    even sides, so an odd one gains a copy of its last row or column.
    """

    def __init__(self, path: str | Path, crf: int = 20) -> None:
        """`crf` is x264's quality, from 0 (best) to 51."""
        self.path = Path(path)
        self._crf = crf
        self._cleanup = ExitStack()
        self._stream: av.VideoStream | None = None
        self._origin = 0.0
        self._last_tick = -1
        self._recent_gaps: deque[int] = deque(maxlen=15)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        with _explained(self.path, "cannot be written"):
            self._cleanup.__exit__(*error)

    def write(self, pixels: Pixels, time: float) -> None:
        """Add a frame that shows at `time` seconds. Later frames take the size of the first."""
        import av

        height, width = pixels.shape[:2]
        if height % 2 or width % 2:
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        with _explained(self.path, "cannot be written"):
            if self._stream is None:
                self._origin = time
                self._stream = self._cleanup.enter_context(self._opened(*pixels.shape[:2]))
            frame = self._converter.reformat(
                av.VideoFrame.from_ndarray(pixels, format="rgb24"),
                self._stream.width,
                self._stream.height,
                "yuv420p",
                dst_colorspace="ITU709",
                dst_color_range="MPEG",
            )
            # MP4 allows no two frames at one time.
            tick = max(round((time - self._origin) * _TICKS_PER_SECOND), self._last_tick + 1)
            if tick:
                self._recent_gaps.append(tick - self._last_tick)
            frame.pts = self._last_tick = tick
            frame.time_base = Fraction(1, _TICKS_PER_SECOND)
            self._encode(self._stream, frame)

    @contextmanager
    def _opened(self, height: int, width: int) -> Iterator[av.VideoStream]:
        import av

        self._converter = av.video.reformatter.VideoReformatter()
        with (
            replacing(self.path) as scratch,
            av.open(f"file:{scratch}", "w", "mp4", options={"movflags": "+faststart"}) as container,
        ):
            self._container = container
            # Without B-frames, packets leave in the order of showing and durations add up exactly.
            options = {"crf": str(self._crf), "preset": "veryfast", "bf": "0"}
            stream = container.add_stream("libx264", _USUAL_RATE, options)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
            codec = stream.codec_context
            stream.time_base = codec.time_base = Fraction(1, _TICKS_PER_SECOND)
            codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
            codec.color_range = _LIMITED_RANGE
            yield stream
            self._encode(stream, None)

    def _encode(self, stream: av.VideoStream, frame: av.VideoFrame | None) -> None:
        for packet in stream.encode(frame):
            # Only the last frame's duration is stored: the others end where the next begins.
            gaps = self._recent_gaps or [_TICKS_PER_SECOND // _USUAL_RATE]
            packet.duration = statistics.median_low(gaps)
            self._container.mux(packet)
