"""A frozen teacher, and the terms that pull a student towards it."""

from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor

from skyspeck.core.card import ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.distill.methods import TERMS, Method, term_weights
from skyspeck.distill.objective import Objective
from skyspeck.distill.pairing import pairing_fault
from skyspeck.models.batch import Batch
from skyspeck.models.devices import mixed_precision, on_device
from skyspeck.models.network import Network
from skyspeck.models.outputs import Outputs
from skyspeck.models.weights import load_weights


class Teacher(NamedTuple):
    file: Path
    network: Network
    card: ModelCard

    @classmethod
    def open(cls, file: Path) -> Self:
        return cls(file, *load_weights(file))


class Distiller:
    """`objective` holds all that trains. The teacher stays outside, so nothing saves or updates it.

    Only the `levels` that both networks have are compared. `one_to_one` says whether a pair of
    NMS-free heads is compared too.
    """

    def __init__(
        self,
        source: Teacher,
        student: Network,
        classes: tuple[str, ...],
        method: Method,
        device: torch.device,
        one_to_one: bool = True,
    ) -> None:
        weights = term_weights(method, student.heads.kind)
        teacher_file, teacher, card = source
        reads_heads = any(TERMS[name].build.reads == "heads" for name in weights)
        if fault := pairing_fault(teacher, card, student, classes, reads_heads):
            raise SkyspeckError(f"{teacher_file}: {fault}")
        if "literal_classes" in weights and len(classes) == 1:
            log.warning(
                "warning: literal_classes is always 0 with one class; `wrs` has no such gap"
            )
        self.levels = levels = min(len(teacher.strides), len(student.strides))
        if teacher.strides != student.strides:
            log.info(f"{card.arch} teaches at strides {teacher.strides[:levels]}, which both have")
        heads = student.heads.keys() if one_to_one else ["nms"]
        self.teacher = on_device(teacher.fused(list(heads) if reads_heads else []), device)  # type: ignore[arg-type]
        self.channels = student.channels[:levels], teacher.channels[:levels]
        self.objective = on_device(Objective(weights, *self.channels), device)

    def teach(self, batch: Batch) -> Outputs:
        with torch.no_grad(), mixed_precision(batch.images.device):
            return self.teacher(batch.images).finest(self.levels)

    def losses(
        self, student: Outputs, batch: Batch, warmed: Tensor | float = 1
    ) -> dict[str, Tensor]:
        return self.objective(student.finest(self.levels), self.teach(batch), batch, warmed)
