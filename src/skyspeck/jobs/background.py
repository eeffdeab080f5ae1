"""Writing that goes on in threads while the caller detects."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def background(workers: int) -> Iterator[Callable[..., None]]:
    """Yields `submit(work, *args)`, which waits while the workers are behind, so memory stays flat.

    One worker keeps the order. All that was submitted is finished on the way out, after Ctrl-C too.
    A worker's exception is raised by a later `submit`, or on the way out.
    """
    pending: deque[Future[object]] = deque()

    def submit(work: Callable[..., object], *args: object) -> None:
        pending.append(pool.submit(work, *args))
        while pending and (len(pending) > workers + 1 or pending[0].done()):
            pending.popleft().result()

    with ThreadPoolExecutor(workers) as pool:
        yield submit
    for future in pending:
        future.result()
