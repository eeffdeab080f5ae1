"""A frozen teacher, and the terms that pull a student towards it."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from skyspeck.core.errors import SkyspeckError
from skyspeck.distill.methods import TERMS
from skyspeck.models.batch import Batch
from skyspeck.models.devices import mixed_precision, on_device
from skyspeck.models.network import Network
from skyspeck.models.outputs import Outputs
from skyspeck.models.weights import load_weights


class Distiller:
    """`terms` holds all that trains. The teacher stays outside it, so nothing saves or updates it."""

    def __init__(
        self,
        teacher_file: Path,
        student: Network,
        classes: tuple[str, ...],
        weights: Mapping[str, float],
        device: torch.device,
    ) -> None:
        teacher, self.teacher_card = load_weights(teacher_file)
        if self.teacher_card.classes != classes:
            raise SkyspeckError(
                f"{teacher_file}: the teacher's classes ({', '.join(self.teacher_card.classes)}) "
                f"are not the data's ({', '.join(classes)})"
            )
        if teacher.strides != student.strides:
            raise SkyspeckError(
                f"{teacher_file}: the teacher's strides {teacher.strides} "
                f"are not the student's {student.strides}"
            )
        self.teacher = on_device(teacher.fused(), device)
        self.weights = weights
        terms = {name: TERMS[name](student.channels, teacher.channels) for name in weights}
        self.terms = on_device(nn.ModuleDict(terms), device)

    def losses(self, student: Outputs, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad(), mixed_precision(batch.images.device):
            teacher = self.teacher(batch.images)
        return {
            name: self.weights[name] * term(student, teacher, batch)
            for name, term in self.terms.items()
        }
