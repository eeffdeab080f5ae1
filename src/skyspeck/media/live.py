"""A live source that stays live: always its newest frame, through stalls and lost connections.

One thread reads packets as they arrive, so no backlog builds up in the network's buffers. Another
decodes them. Only the frames that the consumer takes are converted to RGB.
"""

from __future__ import annotations

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import av
from av.container import InputContainer

from skyspeck.core.errors import SkyspeckError
from skyspeck.media.streams import SEGMENTED, UNTIMED, Stream
from skyspeck.media.video import Frame, shown_pixels, video_stream

FIRST_WAIT, LONGEST_WAIT = 0.25, 8.0
"""Seconds between attempts to connect again; each wait is twice the last."""
SHORTEST_GAP = 1.0
MOST_BACKLOG = 0.5
"""When a packet has waited this many seconds for the decoder, it skips to the next key frame."""
CATCH_UP = 1.05
"""Segments arrive whole, and are played out this much faster than real time."""
UNDECODED = 4
"""For how many time-outs a connection may send data that gives no frame."""
POLL = 0.1


@dataclass(frozen=True, slots=True)
class Gap:
    """A stretch without frames. It is reported as it is noticed, and again with its length."""

    time: float
    """Of the last frame before it."""
    cause: str
    seconds: float | None = None


class _Packet(NamedTuple):
    packet: av.Packet
    codec: av.VideoCodecContext
    arrived: float
    timed: bool


class _Newest(NamedTuple):
    frame: av.VideoFrame
    number: int
    time: float
    arrived: float


class LiveSource:
    """Use it in a `with` block, and take `frames()`.

    A frame's `index` counts all that arrived, so it jumps over skipped ones. Its `time` follows
    the stream's timestamps, and the wall clock where there are none or they break.
    """

    def __init__(self, stream: Stream, container: InputContainer) -> None:
        """`container` is the first connection, which this closes."""
        self._stream, self._first = stream, container
        self._unreported: list[Gap] = []
        self._on_gap: Callable[[Gap], None] = self._unreported.append
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._packets: deque[_Packet] = deque()
        self._idle, self._dropped = True, 0
        self._newest: _Newest | None = None
        self._waiting: _Newest | None = None
        self._steps: deque[float] = deque(maxlen=15)
        self._gap: Gap | None = None
        self._fault: BaseException | None = None

    def __enter__(self) -> Self:
        # A read cannot be interrupted, so a stalled one must not hold up the program's exit.
        self._threads = [
            threading.Thread(target=self._guarded, args=[work], daemon=True)
            for work in (self._read, self._decode)
        ]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._end_gap(time.monotonic())
            self._closed.set()
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(FIRST_WAIT)

    def report_gaps(self, on_gap: Callable[[Gap], None]) -> None:
        """Any thread may call `on_gap`, which also gets the gaps so far."""
        with self._changed:
            self._on_gap = on_gap
            while self._unreported:
                on_gap(self._unreported.pop(0))

    def frames(self, stopped: Callable[[], bool], duration: float | None = None) -> Iterator[Frame]:
        """Until `stopped()`, or for `duration` seconds from the first frame, gaps included."""
        converter = av.video.reformatter.VideoReformatter()
        name, began, origin = self._stream.name, time.monotonic(), None
        while not stopped():
            if (
                origin is not None
                and duration is not None
                and time.monotonic() >= origin + duration
            ):
                return
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._fault, POLL)
                taken, self._waiting = self._waiting, None
            if self._fault:
                raise self._fault
            if taken:
                origin = origin or taken.arrived
                pixels = shown_pixels(taken.frame, converter)
                yield Frame(pixels, name, taken.number, round(taken.time, 6))
            elif origin is None and time.monotonic() - began > UNDECODED * self._stream.timeout:
                raise SkyspeckError(f"{name}: answers, but sends no frame that can be decoded")

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._fault = error

    def _read(self) -> None:
        container: InputContainer | None = self._first
        wait = FIRST_WAIT
        while not self._closed.is_set():
            before = self._newest
            try:
                with container or self._stream.connect() as connected:
                    cause = self._pass_packets(connected)
            except (av.FFmpegError, SkyspeckError, TimeoutError) as error:
                cause = self._stream.cause(error)
            container = None
            with self._changed:
                self._changed.wait_for(lambda: self._idle or self._closed.is_set(), SHORTEST_GAP)
                self._begin_gap(cause)
            wait = FIRST_WAIT if self._newest is not before else min(2 * wait, LONGEST_WAIT)
            self._closed.wait(wait)

    def _pass_packets(self, container: InputContainer) -> str:
        """Returns why the connection is over."""
        stream = video_stream(container, self._stream.name)
        codec, formats = stream.codec_context, set(container.format.name.split(","))
        # Decoding several frames at once delays each, so it is kept for pictures that need it.
        codec.thread_type = "AUTO" if codec.width * codec.height > 2560 * 1440 else "SLICE"
        began = due = time.monotonic()
        last_stamp = None
        for packet in _demuxed(container, stream, self._stream.timeout):
            if formats & SEGMENTED and packet.dts is not None:
                stamp = float(packet.dts * packet.time_base)
                step = min(max(stamp - (last_stamp or stamp), 0), SHORTEST_GAP) / CATCH_UP
                due, last_stamp = max(due + step, time.monotonic()), stamp
                self._closed.wait(due - time.monotonic())
            now = time.monotonic()
            with self._changed:
                waited = now - self._packets[0].arrived if self._packets else 0
                if waited > (MOST_BACKLOG if packet.is_keyframe else self._stream.timeout):
                    self._dropped += len(self._packets)
                    self._packets.clear()
                self._packets.append(_Packet(packet, codec, now, not formats & UNTIMED))
                self._idle = False
                self._changed.notify_all()
            last_frame = max(self._newest.arrived, began) if self._newest else now
            if self._closed.is_set() or now - last_frame > UNDECODED * self._stream.timeout:
                return "nothing can be decoded"
        return "the stream ended"

    def _next_packet(self) -> _Packet | None:
        with self._changed:
            while not (self._closed.is_set() or self._packets):
                self._notice_silence(time.monotonic())
                self._changed.wait(POLL)
            return None if self._closed.is_set() else self._packets.popleft()

    def _decode(self) -> None:
        codec = None
        last_stamp: float | None = None
        while item := self._next_packet():
            if item.codec is not codec:
                codec, last_stamp = item.codec, None
            try:
                frames = item.codec.decode(item.packet)
            except av.FFmpegError:
                frames = []  # Like a player, go on past damage.
            with self._changed:
                self._notice_silence(item.arrived)
                for frame in frames:
                    stamp = frame.time if item.timed and frame.pts is not None else None
                    self._publish(frame, item.arrived, _between(last_stamp, stamp))
                    last_stamp = stamp
                self._idle = not self._packets
                self._changed.notify_all()

    def _publish(self, frame: av.VideoFrame, arrived: float, step: float | None) -> None:
        """`step` is the time since the last frame by the stream's own clock."""
        self._end_gap(arrived)
        if last := self._newest:
            passed = arrived - last.arrived
            if step is None or not 0 < step < passed + SHORTEST_GAP:
                step = max(passed, 1e-3)
            self._steps.append(step)
            self._newest = _Newest(
                frame, last.number + 1 + self._dropped, last.time + step, arrived
            )
        else:
            self._newest = _Newest(frame, 0, 0.0, arrived)
        self._dropped = 0
        # The first frame is never skipped, since indices and times count from it.
        if not (self._waiting and self._waiting.number == 0):
            self._waiting = self._newest

    def _notice_silence(self, now: float) -> None:
        if self._newest and self._steps:
            patience = max(SHORTEST_GAP, 4 * statistics.median(self._steps))
            if now - self._newest.arrived > patience:
                self._begin_gap("no frames arrive")

    def _begin_gap(self, cause: str) -> None:
        if self._newest and not self._gap and not self._closed.is_set():
            self._gap = Gap(round(self._newest.time, 6), cause)
            self._on_gap(self._gap)

    def _end_gap(self, now: float) -> None:
        if self._gap and self._newest:
            self._on_gap(replace(self._gap, seconds=round(now - self._newest.arrived, 3)))
            self._gap = None


def _between(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else second - first


def _demuxed(
    container: InputContainer, stream: av.VideoStream, timeout: float
) -> Iterator[av.Packet]:
    """Some webcam drivers do not wait for a frame, but say to ask again."""
    heard = time.monotonic()
    while time.monotonic() - heard < timeout:
        try:
            for packet in container.demux(stream):
                # After a time-out FFmpeg hands over the stale half frame that it still holds.
                if time.monotonic() - heard >= timeout:
                    raise TimeoutError
                yield packet
                heard = time.monotonic()
            return
        except BlockingIOError:
            time.sleep(0.005)
    raise TimeoutError
