"""Terms on the neck's feature maps."""

import torch
from torch import Tensor, nn

from skyspeck.distill.term import Term
from skyspeck.models.batch import Batch
from skyspeck.models.devices import mixed_precision
from skyspeck.models.outputs import Outputs


class MaskedFeatures(Term):
    """The WRS paper's L_mask: squared error after a 1x1 projection, where the teacher responds."""

    def __init__(
        self, student_channels: tuple[int, ...], teacher_channels: tuple[int, ...]
    ) -> None:
        super().__init__(student_channels, teacher_channels)
        self.projections = nn.ModuleList(
            nn.Conv2d(narrow, wide, 1)
            for narrow, wide in zip(student_channels, teacher_channels, strict=True)
        )

    def forward(self, student: Outputs, teacher: Outputs, batch: Batch) -> Tensor:
        levels = []
        for project, ours, theirs in zip(
            self.projections, student.features, teacher.features, strict=True
        ):
            with mixed_precision(ours.device, ours.dtype == torch.bfloat16):
                projected = project(ours)
            error = (projected - theirs).float().square().mean(1)
            levels.append((dynamic_mask(theirs) * error).mean())
        return torch.stack(levels).sum()


def dynamic_mask(features: Tensor) -> Tensor:
    """(batch, height, width): the mean absolute response, stretched to 0..1 in each image."""
    response = features.abs().mean(1, dtype=torch.float32)
    lowest, highest = response.amin((1, 2), keepdim=True), response.amax((1, 2), keepdim=True)
    return (response - lowest) / (highest - lowest + 1e-6)
