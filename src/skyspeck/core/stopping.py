"""Turns Ctrl-C and SIGTERM into a request to stop, so that a run ends between two steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Stop(threading.Event):
    signal: int | None = None
    """The one that set it, if any did."""


@contextmanager
def stop_on_signals(resend: bool = False) -> Iterator[Stop]:
    """A second Ctrl-C acts as usual. With `resend`, so does the first signal, after the block.

    Outside the main thread, where Python delivers no signals, nothing sets the event.
    """
    stop = Stop()

    def note(number: int, frame: object) -> None:
        if stop.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.signal = number
        stop.set()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
    if resend and stop.signal:
        signal.raise_signal(stop.signal)
