"""The CBi paper's AKD: a discriminator tells the two models' features apart.

The paper gives no network or loss. This is a patch discriminator with the non-saturating loss.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from skyspeck.distill.term import Term
from skyspeck.models.batch import Batch
from skyspeck.models.outputs import Outputs

WIDTH = 128
SLOPE = 0.2
RATE, BETAS = 2e-4, (0.5, 0.999)
"""The discriminators' own Adam settings, which follow no schedule."""


class Adversarial(Term):
    """The student's loss for being told apart, as a mean over levels.

    It leaves no gradient on the discriminators, and `discriminator_loss` none on the student. So
    one backward pass serves both, and neither changes before the other's gradient is taken.
    """

    def __init__(self, channels: tuple[int, ...]) -> None:
        super().__init__(channels)
        self.discriminators = nn.ModuleList(map(_discriminator, channels))

    def forward(self, student: Outputs, teacher: Outputs, batch: Batch) -> Tensor:
        self.requires_grad_(False)
        try:
            verdicts = self._verdicts(student.features)
        finally:
            self.requires_grad_(True)
        return torch.stack([F.softplus(-fake).mean() for fake in verdicts]).mean()

    def discriminator_loss(self, student: Outputs, teacher: Outputs) -> Tensor:
        """Near ln 2 while the game is even; near 0 once the discriminators have won."""
        pairs = zip(teacher.features, student.features, strict=True)
        verdicts = self._verdicts([torch.cat(pair).detach() for pair in pairs])
        halves = (level.chunk(2) for level in verdicts)
        losses = [(F.softplus(-real) + F.softplus(fake)).mean() / 2 for real, fake in halves]
        return torch.stack(losses).mean()

    def _verdicts(self, features: Sequence[Tensor]) -> list[Tensor]:
        """For each level and patch, the logit of its being the teacher's."""
        levels = zip(self.discriminators, features, strict=True)
        return [discriminator(level.float()) for discriminator, level in levels]


def _discriminator(channels: int) -> nn.Module:
    return nn.Sequential(
        spectral_norm(nn.Conv2d(channels, WIDTH, 1)),
        nn.LeakyReLU(SLOPE),
        spectral_norm(nn.Conv2d(WIDTH, WIDTH, 3, 2, 1)),
        nn.LeakyReLU(SLOPE),
        spectral_norm(nn.Conv2d(WIDTH, 1, 3, 1, 1)),
    )
