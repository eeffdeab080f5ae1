"""Reading a video's frames as a player shows them, and writing H.264 that browsers play."""

from __future__ import annotations

import re
import statistics
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import cv2
import numpy as np

from skyspeck.core.arrays import Pixels
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import replacing
from skyspeck.media.images import resize

if TYPE_CHECKING:
    import av

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".wmv", ".flv", ".3gp", ".h264", ".h265", ".hevc"}
)

_USUAL_RATE = 30
_END_SLACK = 0.5
"""Seconds by which an intact file's header may overstate its length."""
_TICKS_PER_SECOND = 90_000
"""Holds the frame times of 24, 25, 30 and 30000/1001 frames a second exactly."""
_RESTART = 0.5
"""A clock that falls back by more seconds than this has restarted, as in joined recordings."""
_BT709, _BT601 = 1, 6
_LIMITED_RANGE = 1
_QUICK_X264 = {"preset": "ultrafast", "bf": "0", "g": "60", "x264-params": "cabac=1:deblock=0,0"}
"""Without B-frames, packets leave in the order of showing and durations add up exactly."""
_WHOLE = {"movflags": "+faststart"}
_FRAGMENTS = {
    "movflags": "+frag_keyframe+empty_moov+default_base_moof+skip_trailer",
    "flush_packets": "1",
}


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
        # FFmpeg's own error holds the whole address of a stream, credentials included.
        raise SkyspeckError(f"{path}: {fault} ({error.strerror})") from None


def read_frames(path: str | Path) -> Generator[Frame, None, None]:
    """Yield every frame, upright. A damaged or cut file gives its good frames, then raises."""
    yield from recorded_frames(open_file(path), str(path))


def open_file(path: str | Path) -> av.container.InputContainer:
    import av

    if not Path(path).is_file():
        raise SkyspeckError(f"{path}: no such video file")
    with _explained(path, "is damaged, unfinished or not a video"):
        # The prefix stops FFmpeg from taking a name such as "12:30.mp4" for a URL.
        return av.open(f"file:{path}", metadata_errors="replace")


def recorded_frames(container: av.container.InputContainer, name: str) -> Iterator[Frame]:
    """As `read_frames`, from an open recording, which this closes."""
    import av

    with container:
        stream = video_stream(container, name)
        stream.thread_type = "AUTO"
        converter = av.video.reformatter.VideoReformatter()
        with _explained(name, "is damaged part of the way through"):
            for index, (frame, time) in enumerate(_timed_frames(name, stream)):
                yield Frame(shown_pixels(frame, converter), name, index, round(time, 6))


def video_stream(container: av.container.InputContainer, name: str) -> av.VideoStream:
    import av

    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream):
        raise SkyspeckError(f"{name}: holds no video")
    if stream.codec_context is None:
        raise SkyspeckError(f"{name}: holds video of a kind that cannot be decoded")
    return stream


def _timed_frames(
    path: str | Path, stream: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame with its seconds since the first. Like a player, this goes on past damage."""
    import av

    container = cast("av.container.InputContainer", stream.container)
    tick = float(stream.time_base or 0)
    usual_gap = 1 / float(stream.guessed_rate or _USUAL_RATE)
    origin = damaged_at = None
    end, shift, packets = 0.0, 0.0, 0
    awaited = _Awaited(stream)
    for packet in container.demux(stream):
        packets += packet.size > 0
        awaited.add(packet)
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            # A recording of a live stream may start between key frames, which is no fault.
            if origin is not None and damaged_at is None:
                damaged_at = end - origin
            continue
        for frame in frames:
            awaited.remove(frame)
            # AVI stores no times of showing, and FFmpeg's guesses at them come out of order.
            stamp = frame.dts if container.format.name == "avi" else frame.pts
            start = end if stamp is None else stamp * tick + shift
            if origin is not None and start < end - usual_gap - _RESTART:
                start, shift = end, shift + end - start
            if origin is None:
                # Lost first frames still take their time, or telemetry would be out of step.
                origin = min([start, *(each * tick for each in awaited.stamps)])
            end = start + (frame.duration * tick or usual_gap)
            yield frame, start - origin

    if origin is None:
        raise SkyspeckError(f"{path}: holds no frame that can be decoded")
    stated = _stated_end(stream)
    if packets != stream.frames and stated - end > _END_SLACK + 2 * usual_gap:
        raise SkyspeckError(
            f"{path}: breaks off after {end - origin:.1f} s of {stated - origin:.1f}"
        )
    if awaited.stamps:
        damaged_at = min(awaited.stamps) * tick - origin
    if damaged_at is not None:
        raise SkyspeckError(f"{path}: is damaged, and lacks frames from {damaged_at:.1f} s")


class _Awaited:
    """Notices frames that a decoder drops in silence, as H.264's does until the next key frame.

    Only where each packet is one frame, and the clock never restarts.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        indexed = {"mp4", "matroska"} & {*stream.container.format.name.split(",")}
        self._applies = bool(indexed) and stream.codec_context.name in ("h264", "hevc")
        # A damaged key frame is known as one only from an MP4's index.
        entries = stream.index_entries
        self._starts_with_key = "mp4" in indexed and len(entries) > 0 and entries[0].is_keyframe
        self._first_key: int | None = None
        self.stamps: set[int] = set()

    def add(self, packet: av.Packet) -> None:
        if not self._applies or packet.pts is None:
            return
        if self._first_key is None and (packet.is_keyframe or self._starts_with_key):
            self._first_key = packet.pts
        if self._first_key is not None and packet.pts >= self._first_key and not packet.is_discard:
            self.stamps.add(packet.pts)

    def remove(self, frame: av.VideoFrame) -> None:
        if frame.interlaced_frame:  # It may have a packet for each field.
            self._applies, self.stamps = False, set()
        self.stamps.discard(frame.pts)


def _stated_end(stream: av.VideoStream) -> float:
    """When the header says that the pictures end, in seconds; 0 if it does not say."""
    tick, formats = float(stream.time_base or 0), stream.container.format.name.split(",")
    if "avi" in formats:
        return stream.frames * tick
    if "mp4" in formats:
        return ((stream.start_time or 0) + (stream.duration or 0)) * tick
    clock = re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", ""))
    return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else 0


def shown_pixels(frame: av.VideoFrame, converter: av.video.reformatter.VideoReformatter) -> Pixels:
    """RGB, after the display matrix, whose quarter turns and mirrors the decoder leaves undone."""
    pixels = cast(Pixels, converter.reformat(frame, format="rgb24", threads=1).to_ndarray())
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

    def __init__(self, path: str | Path, crf: int = 20, *, growing: bool = False) -> None:
        """`crf` is x264's quality, from 0 (best) to 51.

        A `growing` file is written in place, in fragments. It plays while it grows and after a
        crash, and however long it gets, it needs no index in memory and no time to close.
        """
        self.path = Path(path)
        self._crf, self._growing = crf, growing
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
            if pixels.shape[:2] != (self._stream.height, self._stream.width):
                pixels = resize(pixels, self._stream.width, self._stream.height)
            # OpenCV converts ten times as fast as FFmpeg does, though only by BT.601.
            planes = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420))
            frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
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

        with (
            nullcontext(self.path) if self._growing else replacing(self.path) as path,
            av.open(
                f"file:{path}", "w", "mp4", _FRAGMENTS if self._growing else _WHOLE
            ) as container,
        ):
            self._container = container
            options = {"crf": str(self._crf), **_QUICK_X264}
            stream = container.add_stream("libx264", _USUAL_RATE, options)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
            codec = stream.codec_context
            stream.time_base = codec.time_base = Fraction(1, _TICKS_PER_SECOND)
            codec.colorspace, codec.color_primaries, codec.color_trc = _BT601, _BT709, _BT709
            codec.color_range = _LIMITED_RANGE
            yield stream
            self._encode(stream, None)

    def _encode(self, stream: av.VideoStream, frame: av.VideoFrame | None) -> None:
        for packet in stream.encode(frame):
            # Only the last frame's duration is stored: the others end where the next begins.
            gaps = self._recent_gaps or [_TICKS_PER_SECOND // _USUAL_RATE]
            packet.duration = statistics.median_low(gaps)
            self._container.mux(packet)
