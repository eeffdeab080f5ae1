"""One training step, and all the state that it changes."""

import copy
import gc
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from skyspeck.core.arrays import Floats
from skyspeck.distill import adversarial
from skyspeck.distill.distiller import Distiller
from skyspeck.losses.detection import Gains, detection_loss
from skyspeck.models import processes
from skyspeck.models.batch import Batch
from skyspeck.models.devices import mixed_precision
from skyspeck.models.network import Network
from skyspeck.train.optimisers import AdamW, build_optimisers
from skyspeck.train.recipe import Recipe

MAX_GRADIENT_NORM = 10.0
AVERAGE_SHARE = 0.03
"""The weight average looks back over about this share of the steps so far."""


def pace(lr: float, steps_done: int, warmed: float = 1) -> Floats:
    """The numbers that change from step to step. `warmed` goes from 0 to 1 during the warm-up."""
    return np.array([lr, 1 / (1 + AVERAGE_SHARE * steps_done), warmed], np.float32)


class _Losses(nn.Module):
    """All that has a gradient, as the one module that DistributedDataParallel needs."""

    def __init__(self, network: Network, distiller: Distiller | None, gains: Gains) -> None:
        super().__init__()
        self.network, self.distiller, self.gains = network, distiller, gains
        self.objective = distiller.objective if distiller else None

    def forward(self, batch: Batch, warmed: Tensor) -> dict[str, Tensor]:
        with mixed_precision(batch.images.device):
            outputs = self.network(batch.images)
        losses = detection_loss(outputs, batch, self.gains)
        return losses | (self.distiller.losses(outputs, batch, warmed) if self.distiller else {})


class Learner:
    def __init__(self, network: Network, distiller: Distiller | None, recipe: Recipe) -> None:
        self.network, self.distiller = network.train(), distiller
        self._own_losses = _Losses(network, distiller, recipe.gains)
        self._losses_of: nn.Module = self._own_losses
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        trained = nn.ModuleDict({"network": network})
        self._modules = nn.ModuleDict({"network": network, "average": self.average})
        if distiller:
            trained["terms"] = distiller.objective.allies
            self._modules["terms"] = distiller.objective
        self.optimisers = build_optimisers(trained, recipe)
        self._clipped = list(trained.parameters())
        self._unclipped: list[Tensor] = []
        if distiller and distiller.objective.adversary:
            self._unclipped += distiller.objective.adversary.parameters()
            own = AdamW([(self._unclipped, 0)], adversarial.BETAS, adversarial.RATE)
            self.optimisers.append(own)
        self._live, self._averaged = _float_state(network), _float_state(self.average)
        weights = {weight.data_ptr() for weight in network.parameters()}
        self._statistics = [tensor for tensor in self._live if tensor.data_ptr() not in weights]
        self._losses: list[str] = []
        self._readings: list[str] = []

    def share(self) -> None:
        """Average gradients with the run's other processes, if it has any."""
        if processes.count() == 1:
            return
        # An earlier wrapper would go on reducing until it is collected.
        self._losses_of = self._own_losses
        gc.collect()
        self._losses_of = shared = nn.parallel.DistributedDataParallel(self._own_losses)
        # Only the first process's running statistics are ever read.
        shared.broadcast_buffers = False
        # Timing a step, as it would every 100th, waits for the GPU and so would spoil a capture.
        shared._set_ddp_runtime_logging_sample_rate(2**30)

    def step(
        self, batch: Batch, lr: float, steps_done: int, warmed: float = 1
    ) -> dict[str, float] | None:
        """`advance`, for a caller that can wait: the loss by term, or None for a skipped step."""
        numbers = torch.tensor(pace(lr, steps_done, warmed), device=batch.images.device)
        return self.explain(self.advance(batch, numbers).tolist())[0]

    def advance(self, batch: Batch, pace: Tensor) -> Tensor:
        """Learn from a batch, and return figures for `explain`.

        Nothing here reads a tensor's value on the host, so a CUDA graph can replay it. A step
        that is not finite leaves the weights, statistics and optimisers as they were.
        """
        lr, average_share, warmed = pace.unbind()
        sound = torch.cat(self._statistics)
        for weight in (*self._clipped, *self._unclipped):
            weight.grad = None
        losses = self._losses_of(batch, warmed)
        readings = self.distiller.objective.readings if self.distiller else {}
        self._losses, self._readings = list(losses), list(readings)
        terms = torch.stack(list(losses.values()))
        (terms.sum() * len(batch.images) * processes.count()).backward()

        with torch.no_grad():
            norm = nn.utils.clip_grad_norm_(self._clipped, MAX_GRADIENT_NORM, foreach=True)
            statistics = torch.cat(self._statistics)
            figures = torch.stack([norm + 0 * statistics.sum(), *terms, *readings.values()])
            figures = processes.mean(figures)
            finite = figures.isfinite().all()
            # The forward pass has already changed BatchNorm's running statistics.
            kept = torch.where(finite, statistics, sound).split(list(map(len, self._statistics)))
            torch._foreach_copy_(self._statistics, kept)
            for optimiser in self.optimisers:
                optimiser.step(lr, finite)
            changes = torch._foreach_sub(self._live, self._averaged)
            torch._foreach_mul_(changes, average_share * finite)
            torch._foreach_add_(self._averaged, changes)
        return figures

    def explain(self, figures: Sequence[float]) -> tuple[dict[str, float] | None, dict[str, float]]:
        """The loss by term, or None if the step was skipped; and the figures that are no losses."""
        if not all(map(math.isfinite, figures)):
            return None, {}
        losses, readings = figures[1 : 1 + len(self._losses)], figures[1 + len(self._losses) :]
        return (
            dict(zip(self._losses, losses, strict=True)),
            dict(zip(self._readings, readings, strict=True)),
        )

    def state(self) -> dict[str, Tensor]:
        tensors = dict(self._modules.state_dict())
        for number, optimiser in enumerate(self.optimisers):
            for index, moments in enumerate(optimiser.moments):
                tensors |= {f"optimiser.{number}.{index}.{k}": v for k, v in moments.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(tensors[name])


def _float_state(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
