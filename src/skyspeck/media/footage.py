"""One way in for a video file, a recording on a server, a live stream and a webcam."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack
from pathlib import Path

from av.container import InputContainer

from skyspeck.core.errors import SkyspeckError
from skyspeck.media.live import POLL, LiveSource
from skyspeck.media.streams import Connection, Stream, find_stream
from skyspeck.media.video import Frame, open_file, recorded_frames, video_stream


class Footage(ExitStack):
    """Opens `source`, or raises at once. Use it in a `with` block."""

    def __init__(
        self, source: str | Path | int, connection: Connection | None, stopped: Callable[[], bool]
    ) -> None:
        super().__init__()
        stream = find_stream(source, connection or Connection())
        self.name = stream.name if stream else str(source)
        """Safe to print and store."""
        self._stopped = stopped
        self.is_file = stream is None
        self._container = _connect(stream, stopped) if stream else open_file(self.name)
        self.stated_frames = video_stream(self._container, self.name).frames or None
        self.live: LiveSource | None = None
        if stream and not stream.is_recording(self._container):
            self.live = self.enter_context(LiveSource(stream, self._container))
            self.stated_frames = None
        else:
            self.enter_context(self._container)

    def frames(self, duration: float | None = None) -> Iterator[Frame]:
        """A recording's every frame, or a live source's newest, until `stopped()` or `duration`."""
        if self.live:
            yield from self.live.frames(self._stopped, duration)
            return
        for frame in recorded_frames(self._container, self.name):
            if self._stopped() or (duration is not None and frame.time >= duration):
                return
            yield frame


def _connect(stream: Stream, stopped: Callable[[], bool]) -> InputContainer:
    """In a thread, since FFmpeg would hold Ctrl-C back until its time-out."""
    connected: Future[InputContainer] = Future()

    def attempt() -> None:
        try:
            connected.set_result(stream.connect())
        except Exception as error:
            connected.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    while not wait([connected], POLL).done:
        if stopped():
            raise SkyspeckError(f"{stream.name}: stopped before it answered")
    return connected.result()
