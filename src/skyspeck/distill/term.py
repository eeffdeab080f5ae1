"""What every distillation term is built from and called with."""

from torch import Tensor, nn

from skyspeck.models.batch import Batch
from skyspeck.models.outputs import Outputs


class Term(nn.Module):
    """Maps both models' outputs to a scalar: a mean over images, summed over levels or heads.

    It is built from the channels of each model's levels. Its own weights train with the student's
    but are never stored with them.
    """

    def __init__(
        self, student_channels: tuple[int, ...], teacher_channels: tuple[int, ...]
    ) -> None:
        super().__init__()

    def forward(self, student: Outputs, teacher: Outputs, batch: Batch) -> Tensor:
        raise NotImplementedError
