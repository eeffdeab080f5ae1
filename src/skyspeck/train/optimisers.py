"""The optimisers that a recipe can name."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from skyspeck.models.devices import has_bf16
from skyspeck.train.recipe import Recipe

SGD_REFERENCE_BATCH = 64
"""YOLO's SGD settings are stated for a loss summed over this many images."""
SMALLEST_MATRIX_SIDE = 16


class Muon(torch.optim.Optimizer):
    """Momentum made orthogonal by Newton-Schulz steps (Jordan et al., 2024).

    torch's own takes no convolution weights. Here those of one shape are also done as one batch,
    and updates are scaled to AdamW's size (Liu et al., 2025), so that one rate serves both.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, momentum: float, decay: float) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum, "weight_decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state, gradient = self.state[weight], _as_matrix(weight.grad)
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            state["momentum"].lerp_(gradient, 1 - group["momentum"])
            alike[gradient.shape].append(
                (weight, gradient.lerp(state["momentum"], group["momentum"]))
            )
        for shape, pairs in alike.items():
            updates = orthogonalised(torch.stack([update for _, update in pairs]))
            for (weight, _), update in zip(pairs, updates, strict=True):
                rows = weight.movedim(1, -1).mul_(1 - group["lr"] * group["weight_decay"])
                rows.add_(update.reshape(rows.shape), alpha=-group["lr"] * 0.2 * max(shape) ** 0.5)


def _as_matrix(weight: Tensor) -> Tensor:
    """A row for each output channel. With channels-last memory nothing is copied."""
    return weight.movedim(1, -1).flatten(1)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Push every singular value of each of a batch of matrices to about 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = (x.mT if tall else x).to(torch.bfloat16 if has_bf16(x.device) else x.dtype)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.mT if tall else x


def build_optimisers(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Biases, gains and normalisation weights never decay."""
    weights = [weight for weight in model.parameters() if weight.ndim > 1]
    plain = {"params": [w for w in model.parameters() if w.ndim <= 1], "weight_decay": 0.0}
    if recipe.optimiser == "sgd":
        assert recipe.batch
        decay = recipe.weight_decay * recipe.batch / SGD_REFERENCE_BATCH
        groups = [plain, {"params": weights, "weight_decay": decay}]
        return [torch.optim.SGD(groups, recipe.lr, recipe.momentum, nesterov=True, foreach=True)]
    # Depthwise filters, the stem and narrow outputs are no linear maps worth making orthogonal.
    matrices = [w for w in weights if min(w.shape[:2]) >= SMALLEST_MATRIX_SIDE]
    others = [w for w in weights if min(w.shape[:2]) < SMALLEST_MATRIX_SIDE]
    groups = [plain, {"params": others, "weight_decay": recipe.weight_decay}]
    return [
        Muon(matrices, recipe.lr, recipe.momentum, recipe.weight_decay),
        torch.optim.AdamW(groups, recipe.lr, (recipe.momentum, 0.99), fused=True),
    ]
