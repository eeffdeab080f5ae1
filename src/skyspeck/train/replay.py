"""Runs whole steps: augmentation, learning and all. On a GPU, each is one launch of a CUDA graph.

A graph repeats the kernels that it recorded, on the same memory and with the same Python numbers.
So all that differs between steps arrives in arrays, which are copied to fixed places, and there is
a graph for each set of their shapes.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from skyspeck.core.arrays import Floats
from skyspeck.core.progress import log
from skyspeck.feed.batches import Feed, Prepared, uploaded
from skyspeck.models import processes
from skyspeck.train.step import Learner

PLAIN_STEPS, PLAIN_SHARED_STEPS = 3, 11
"""Before any capture, as torch's notes ask: alone, and under DistributedDataParallel."""

Figures: TypeAlias = Callable[[], list[float]]
"""Waits for a step to end, and returns what `Learner.advance` did."""
Shapes: TypeAlias = tuple[tuple[int, ...], ...]


class Graph(NamedTuple):
    inputs: dict[str, Tensor]
    replay: Callable[[], None]
    output: Tensor


class Cuda:
    """All the calls that need a GPU."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)
        self.forget()

    def forget(self) -> None:
        """A pool of memory cannot outlive its last graph."""
        self._pool = torch.cuda.graph_pool_handle()

    @contextmanager
    def apart(self) -> Iterator[None]:
        """The default stream cannot be captured, and autograd remembers the stream of a weight."""
        usual, tuning = torch.cuda.current_stream(self._device), torch.backends.cudnn.benchmark
        self._stream.wait_stream(usual)
        torch.backends.cudnn.benchmark = True
        try:
            with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
                yield
        finally:
            torch.backends.cudnn.benchmark = tuning
            usual.wait_stream(self._stream)

    def capture(self, work: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        """Record `work` without running it.

        Graphs share their memory, so an output lasts only until any of them is replayed.
        """
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                output = work()
        except RuntimeError:
            # A failed capture can leave the generator refusing to work outside one.
            generator = torch.cuda.default_generators[torch.cuda.current_device()]
            generator.graphsafe_set_state(generator.clone_state())
            raise
        return graph.replay, output

    def send(self, array: np.ndarray, place: Tensor) -> None:
        place.copy_(torch.from_numpy(array).pin_memory(), non_blocking=True)

    def fetch(self, output: Tensor) -> Figures:
        copy, copied = output.to("cpu", non_blocking=True), torch.cuda.Event()
        copied.record()

        def read() -> list[float]:
            copied.synchronize()
            return copy.tolist()

        return read


class Stepper:
    """Without `cuda`, or with `graphed` off, every step is run plainly."""

    def __init__(
        self, learner: Learner, feed: Feed, cuda: Cuda | None, graphed: bool = True
    ) -> None:
        self.learner, self.feed, self._cuda = learner, feed, cuda
        self.graphed = graphed and cuda is not None
        self._graphs: dict[Shapes, Graph] = {}
        self._plain_steps: Counter[Shapes] = Counter()
        with self._apart():
            learner.share()

    def __call__(self, prepared: Prepared, pace: Floats, seed: int) -> Figures:
        """Start a step, and do not wait for it."""
        arrays = prepared.in_common_bucket().arrays | {"pace": pace}
        shapes = tuple(array.shape for array in arrays.values())
        with self._apart():
            graph = self._graph_for(shapes, arrays)
            torch.manual_seed(seed)
            if graph and self._cuda:
                for name, array in arrays.items():
                    self._cuda.send(array, graph.inputs[name])
                graph.replay()
                output = graph.output
            else:
                self._plain_steps[shapes] += 1
                output = self._step(uploaded(arrays, self.feed.device))
            return self._cuda.fetch(output) if self._cuda else output.tolist

    def release(self) -> None:
        """Give the graphs' memory back. They are captured again when next needed."""
        if self._graphs and self._cuda:
            self._cuda.fetch(next(iter(self._graphs.values())).output)()
            self._graphs.clear()
            self._cuda.forget()

    def _step(self, tensors: Mapping[str, Tensor]) -> Tensor:
        return self.learner.advance(self.feed.assemble(tensors), tensors["pace"])

    def _graph_for(self, shapes: Shapes, arrays: Mapping[str, np.ndarray]) -> Graph | None:
        if not (self.graphed and self._cuda) or shapes in self._graphs:
            return self._graphs.get(shapes)
        needed = PLAIN_STEPS if processes.count() == 1 else PLAIN_SHARED_STEPS
        if not self._plain_steps[shapes] or self._plain_steps.total() < needed:
            # Libraries choose their kernels in a plain step, which needs as much memory again.
            self.release()
            return None
        inputs = {name: t.clone() for name, t in uploaded(arrays, self.feed.device).items()}
        fault = None
        try:
            self._graphs[shapes] = Graph(inputs, *self._cuda.capture(lambda: self._step(inputs)))
        except RuntimeError as error:
            fault = str(error).partition("\n")[0]
        if processes.largest(fault is not None)[0]:
            log.warning(
                f"warning: no CUDA graph could be captured ({fault or 'in another process'}); "
                "training goes on with plain steps, which are slower"
            )
            self.release()
            self.graphed = False
            self.learner.share()
        return self._graphs.get(shapes)

    def _apart(self) -> AbstractContextManager[None]:
        return self._cuda.apart() if self._cuda else nullcontext()


def stepper_for(learner: Learner, feed: Feed, graphed: bool = True) -> Stepper:
    return Stepper(
        learner, feed, Cuda(feed.device) if feed.device.type == "cuda" else None, graphed
    )
