"""One training step, and all the state that it changes."""

import copy

import torch
from torch import Tensor, nn

from skyspeck.distill.distiller import Distiller
from skyspeck.losses.detection import detection_loss
from skyspeck.models.batch import Batch
from skyspeck.models.devices import mixed_precision
from skyspeck.models.network import Network
from skyspeck.train.optimisers import build_optimisers
from skyspeck.train.recipe import Recipe

MAX_GRADIENT_NORM = 10.0
AVERAGE_SHARE = 0.03
"""The weight average looks back over about this share of the steps so far."""


class Learner:
    def __init__(self, network: Network, distiller: Distiller | None, recipe: Recipe) -> None:
        self.network, self.distiller, self.gains = network.train(), distiller, recipe.gains
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        trained = nn.ModuleDict({"network": network})
        if distiller:
            trained["terms"] = distiller.objective.allies
        self._scheduled = build_optimisers(trained, recipe)
        self._parameters = list(trained.parameters())
        self.optimisers = list(self._scheduled)
        self._modules = nn.ModuleDict({"network": network, "average": self.average})
        if distiller:
            self.optimisers += distiller.objective.own_optimisers()
            self._modules["terms"] = distiller.objective
        self._live, self._averaged = _float_state(network), _float_state(self.average)

    def step(
        self, batch: Batch, lr: float, steps_done: int, warmed: float = 1
    ) -> dict[str, float] | None:
        """Return the loss by term, or None if it was not finite and the step was skipped.

        `warmed` goes from 0 to 1 during the warm-up.
        """
        with mixed_precision(batch.images.device):
            outputs = self.network(batch.images)
        losses = detection_loss(outputs, batch, self.gains)
        if self.distiller:
            losses |= self.distiller.losses(outputs, batch, warmed)
        terms = torch.stack(list(losses.values()))
        (terms.sum() * len(batch.images)).backward()
        norm = nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        finite = bool((norm + terms.sum()).isfinite())
        if finite:
            self._update(lr, steps_done)
        else:
            # The forward pass has already spoilt BatchNorm's running statistics.
            for spoilt, sound in zip(self.network.buffers(), self.average.buffers(), strict=True):
                spoilt.copy_(sound)
        for optimiser in self.optimisers:
            optimiser.zero_grad()
        return dict(zip(losses, terms.tolist(), strict=True)) if finite else None

    @property
    def readings(self) -> dict[str, Tensor]:
        """Figures of the latest step that are no losses."""
        return self.distiller.objective.readings if self.distiller else {}

    def _update(self, lr: float, steps_done: int) -> None:
        for optimiser in self._scheduled:
            for group in optimiser.param_groups:
                group["lr"] = lr
        for optimiser in self.optimisers:
            optimiser.step()
        torch._foreach_lerp_(self._averaged, self._live, 1 / (1 + AVERAGE_SHARE * steps_done))

    def state(self) -> dict[str, Tensor]:
        tensors = dict(self._modules.state_dict())
        for number, optimiser in enumerate(self.optimisers):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser.{number}.{index}.{k}": v for k, v in moments.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self._modules.load_state_dict({name: tensors[name] for name in self._modules.state_dict()})
        for number, optimiser in enumerate(self.optimisers):
            stored = optimiser.state_dict()
            weights = [weight for group in optimiser.param_groups for weight in group["params"]]
            for name, tensor in tensors.items():
                if name.startswith(f"optimiser.{number}."):
                    index, moment = int(name.split(".")[2]), name.split(".")[3]
                    # Fused optimisers need a moment laid out in memory as its weight is.
                    if tensor.shape == weights[index].shape:
                        tensor = torch.empty_like(weights[index]).copy_(tensor)
                    stored["state"].setdefault(index, {})[moment] = tensor
            optimiser.load_state_dict(stored)


def _float_state(network: Network) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
