"""The processes of a run that torchrun started. Each has an equal share of every batch."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log

PATIENCE = timedelta(hours=6)
"""The others wait while one process decodes images or validates."""


def count() -> int:
    return distributed.get_world_size() if _joined() else 1


def rank() -> int:
    return distributed.get_rank() if _joined() else 0


def leads() -> bool:
    """Only the first process validates, writes and tells of progress."""
    return rank() == 0


def _joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Meet the other processes, if there are any, and yield this one's device."""
    launched = distributed.is_available() and distributed.is_torchelastic_launched()
    if not launched or os.environ["WORLD_SIZE"] == "1" or _joined():
        yield device
        return
    if device.type == "cuda":
        if device.index is not None or int(os.environ["LOCAL_RANK"]) >= torch.cuda.device_count():
            raise SkyspeckError("each process needs a GPU of its own; give no GPU's number")
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=PATIENCE)
    level = log.level
    log.setLevel(level if leads() else max(level, logging.WARNING))
    try:
        yield device
    finally:
        log.setLevel(level)
    # Not after a failure, when this could wait for a process that will never answer.
    distributed.destroy_process_group()


def largest(*own: float) -> list[float]:
    """Each number's maximum over the processes. No GPU takes part, so none is waited for."""
    if count() == 1:
        return list(own)
    numbers = torch.tensor(own, dtype=torch.float64)
    try:
        distributed.all_reduce(numbers, distributed.ReduceOp.MAX)
    except RuntimeError as error:
        raise SkyspeckError("another process of the run has stopped") from error
    return numbers.tolist()


def mean(own: Tensor) -> Tensor:
    """Over the processes. No gradient passes."""
    if count() == 1:
        return own.detach()
    total = own.detach().float() / count()
    distributed.all_reduce(total)
    return total


def divisor(total: Tensor) -> Tensor:
    """For a loss that is divided by `total`, or at least 1, over the whole batch.

    The processes' gradients are averaged, so each divides by its share.
    """
    return mean(total).clamp(min=1 / count())


def own_share(inputs: int) -> slice:
    """This process's part of a whole batch."""
    each, left_over = divmod(inputs, count())
    if left_over:
        raise SkyspeckError(
            f"{inputs} inputs cannot be shared equally by {count()} processes; change --batch"
        )
    return slice(rank() * each, (rank() + 1) * each)
