"""Weighted terms as one module, which holds nothing of the teacher."""

from collections.abc import Mapping

from torch import Tensor, nn

from skyspeck.distill.adversarial import Adversarial
from skyspeck.distill.methods import TERMS
from skyspeck.distill.term import Projection
from skyspeck.models.batch import Batch
from skyspeck.models.outputs import Outputs


class Objective(nn.Module):
    """`student` and `teacher` are the channels of each model's levels."""

    def __init__(
        self, weights: Mapping[str, float], student: tuple[int, ...], teacher: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.weights = weights
        self.terms = {name: TERMS[name].build(teacher) for name in weights}
        # The terms share one projection, so that a paired term can tie down an adversarial one.
        projects = any(term.reads == "projected features" for term in self.terms.values())
        self.allies = nn.ModuleDict(
            {"projection": Projection(student, teacher) if projects else nn.Identity()}
        )
        """All that trains with the student, under its optimisers."""
        self.adversary: Adversarial | None = None
        for name, term in self.terms.items():
            if isinstance(term, Adversarial):
                self.adversary = term
            else:
                self.allies[name] = term

    def forward(
        self, student: Outputs, teacher: Outputs, batch: Batch, warmed: Tensor | float = 1
    ) -> dict[str, Tensor]:
        """Weighted losses by name, to be summed. `warmed` goes from 0 to 1 during the warm-up."""
        projected, losses = self.allies["projection"](student), {}
        for name, term in self.terms.items():
            ours = projected if term.reads == "projected features" else student
            weight = self.weights[name] * (warmed if term is self.adversary else 1)
            losses[name] = weight * term(ours, teacher, batch)
        if self.adversary:
            losses["discriminator"] = self.adversary.discriminator_loss(projected, teacher)
        return losses

    @property
    def readings(self) -> dict[str, Tensor]:
        return {
            name: value for term in self.terms.values() for name, value in term.readings.items()
        }
