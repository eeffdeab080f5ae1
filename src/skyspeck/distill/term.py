"""What every distillation term is built from and called with."""

import dataclasses
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from skyspeck.models.batch import Batch
from skyspeck.models.devices import mixed_precision
from skyspeck.models.outputs import Outputs

REFERENCE_AREA = 640**2
"""Terms that grow or shrink with the input are scaled to their size on an input of this area."""


class Term(nn.Module):
    """Maps both models' outputs to a scalar: a mean over images, summed over levels or heads.

    It is built from the channels of the teacher's levels. Its own weights train with the student's
    but are never stored with them.
    """

    reads: ClassVar[Literal["features", "projected features", "heads"]] = "projected features"

    def __init__(self, channels: tuple[int, ...]) -> None:
        super().__init__()
        self.readings: dict[str, Tensor] = {}
        """Figures of the latest step that are worth logging, but are no losses."""

    def forward(self, student: Outputs, teacher: Outputs, batch: Batch) -> Tensor:
        pairs = enumerate(zip(student.features, teacher.features, strict=True))
        return torch.stack([self.at_level(level, *pair, batch) for level, pair in pairs]).sum()

    def at_level(self, level: int, student: Tensor, teacher: Tensor, batch: Batch) -> Tensor:
        raise NotImplementedError


class Projection(nn.ModuleList):
    """A learnt 1x1 convolution for each level, from the student's channels to the teacher's."""

    def __init__(self, student: tuple[int, ...], teacher: tuple[int, ...]) -> None:
        super().__init__(nn.Conv2d(*pair, 1) for pair in zip(student, teacher, strict=True))

    def forward(self, outputs: Outputs) -> Outputs:
        features = tuple(map(in_own_precision, self, outputs.features))
        return dataclasses.replace(outputs, features=features)


def in_own_precision(layers: nn.Module, features: Tensor) -> Tensor:
    """Run `layers` in the number format that the network made `features` in."""
    with mixed_precision(features.device, features.dtype == torch.bfloat16):
        return layers(features)


def area_ratio(batch: Batch) -> float:
    return batch.images.shape[2] * batch.images.shape[3] / REFERENCE_AREA
