"""The optimisers that a recipe can name.

The rate, and whether to skip a step, arrive as tensors, and all state exists from the start, so
that a CUDA graph can replay a step. torch's optimiser classes would also import its compiler,
which takes over a second; their functional forms do not.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from skyspeck.models.devices import has_bf16
from skyspeck.train.recipe import Recipe

SGD_REFERENCE_BATCH = 64
"""YOLO's SGD settings are stated for a loss summed over this many images."""
SMALLEST_MATRIX_SIDE = 16
QUINTICS = (
    (7.2374, -19.6196, 13.7868),
    (4.0582, -3.4589, 0.7642),
    (3.7365, -3.0776, 0.6728),
    (2.5334, -1.8139, 0.4094),
)
"""Factors of x, x^3 and x^5, each the best for the range left by the one before (Amsel et al.,
2025). Together they take 0.003..1 to within 0.23 of 1."""


class Optimiser(Protocol):
    moments: list[dict[str, Tensor]]
    """The state of each weight. It is only ever changed in place."""

    def step(self, lr: Tensor, finite: Tensor) -> None:
        """Unless `finite`, nothing changes, whatever the gradients hold."""


class Muon:
    """Momentum made orthogonal by Newton-Schulz steps (Jordan et al., 2024).

    torch's own takes no convolution weights. Here those of one shape are also done as one batch,
    and updates are scaled to AdamW's size (Liu et al., 2025), so that one rate serves both.
    """

    def __init__(self, weights: Sequence[Tensor], momentum: float, decay: float) -> None:
        self._momentum, self._decay = momentum, decay
        alike = defaultdict(list)
        for weight in weights:
            alike[weight.shape].append(weight)
        self._stacks = [(group, torch.zeros_like(_as_matrices(group))) for group in alike.values()]
        own = {id(w): m for stack in self._stacks for w, m in zip(*stack, strict=True)}
        self.moments = [{"momentum": own[id(weight)]} for weight in weights]

    def step(self, lr: Tensor, finite: Tensor) -> None:
        lr, uptake = lr * finite, (1 - self._momentum) * finite
        for group, momentum in self._stacks:
            gradients = _as_matrices(_gradients(group)).nan_to_num_(0, 0, 0)
            momentum.lerp_(gradients, uptake)
            updates = orthogonalised(gradients.lerp_(momentum, self._momentum))
            updates = gradients.copy_(updates).mul_(lr * (-0.2 * max(updates.shape[1:]) ** 0.5))
            updates = updates.view(-1, *group[0].movedim(1, -1).shape).movedim(-1, 2)
            torch._foreach_mul_(group, 1 - lr * self._decay)
            torch._foreach_add_(group, updates.unbind())


def _as_matrices(weights: Sequence[Tensor]) -> Tensor:
    """A stack, with a row for each output channel, in the order of channels-last memory."""
    return torch.stack([weight.movedim(1, -1) for weight in weights]).flatten(2)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Push every singular value of each of a batch of matrices to about 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.to(torch.bfloat16 if has_bf16(x.device) else x.dtype)
    for number, (a, b, c) in enumerate(QUINTICS):
        gram = x.mT @ x if tall else x @ x.mT
        if number == 0:
            # This norm bounds the largest singular value more tightly, which saves a step.
            bound = gram.float().norm(dim=(1, 2), keepdim=True) + 1e-12
            gram, x = gram.div_(bound), x.mul_(bound.rsqrt())
        even = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, x, even, beta=a) if tall else torch.baddbmm(x, even, x, beta=a)
    return x


Groups = Sequence[tuple[list[Tensor], float]]
"""Weights, with their decay."""


class AdamW:
    """With `rate`, it follows no schedule."""

    def __init__(
        self, groups: Groups, betas: tuple[float, float], rate: float | None = None
    ) -> None:
        self._betas, self._rate = betas, rate
        self._groups = [(ws, decay, [self._fresh(w) for w in ws]) for ws, decay in groups]
        self.moments = [own for *_, moments in self._groups for own in moments]

    @staticmethod
    def _fresh(weight: Tensor) -> dict[str, Tensor]:
        means = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
        return means | {"step": weight.new_zeros(())}

    def step(self, lr: Tensor, finite: Tensor) -> None:
        for weights, decay, moments in self._groups:
            adamw(
                weights,
                _gradients(weights),
                [own["exp_avg"] for own in moments],
                [own["exp_avg_sq"] for own in moments],
                [],
                [own["step"] for own in moments],
                fused=True,
                found_inf=(~finite).float(),
                amsgrad=False,
                beta1=self._betas[0],
                beta2=self._betas[1],
                lr=self._rate or lr,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )


class SGD:
    """With Nesterov momentum."""

    def __init__(self, groups: Groups, momentum: float) -> None:
        self._momentum = momentum
        self._groups = [(ws, decay, list(map(torch.zeros_like, ws))) for ws, decay in groups]
        self.moments = [{"momentum_buffer": own} for *_, buffers in self._groups for own in buffers]

    def step(self, lr: Tensor, finite: Tensor) -> None:
        for weights, decay, buffers in self._groups:
            sgd(
                weights,
                _gradients(weights),
                list(buffers),
                fused=True,
                found_inf=(~finite).float(),
                weight_decay=decay,
                momentum=self._momentum,
                lr=lr,
                dampening=0,
                nesterov=True,
                maximize=False,
            )


def _gradients(weights: Sequence[Tensor]) -> list[Tensor]:
    return [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]


def build_optimisers(model: nn.Module, recipe: Recipe) -> list[Optimiser]:
    """Biases, gains and normalisation weights never decay."""
    weights: list[Tensor] = [weight for weight in model.parameters() if weight.ndim > 1]
    plain: list[Tensor] = [weight for weight in model.parameters() if weight.ndim <= 1]
    if recipe.optimiser == "sgd":
        assert recipe.batch
        decay = recipe.weight_decay * recipe.batch / SGD_REFERENCE_BATCH
        return [SGD([(plain, 0), (weights, decay)], recipe.momentum)]
    # Depthwise filters, the stem and narrow outputs are no linear maps worth making orthogonal.
    matrices = [w for w in weights if min(w.shape[:2]) >= SMALLEST_MATRIX_SIDE]
    others = [w for w in weights if min(w.shape[:2]) < SMALLEST_MATRIX_SIDE]
    return [
        Muon(matrices, recipe.momentum, recipe.weight_decay),
        AdamW([(plain, 0), (others, recipe.weight_decay)], (recipe.momentum, 0.99)),
    ]
