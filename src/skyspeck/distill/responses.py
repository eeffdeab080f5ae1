"""Terms on the heads' outputs. Each head learns from the teacher's head of the same kind."""

import torch
from torch import Tensor

from skyspeck.core.card import Head
from skyspeck.distill.divergences import binary_kl, softmax_kl
from skyspeck.distill.term import Term
from skyspeck.losses.geometry import complete_iou
from skyspeck.models.batch import Batch
from skyspeck.models.outputs import HeadOutputs, Outputs
from skyspeck.models.processes import divisor

TEMPERATURE = 3.0


class HeadTerm(Term):
    reads = "heads"

    def forward(self, student: Outputs, teacher: Outputs, batch: Batch) -> Tensor:
        shared = [name for name in student.heads if name in teacher.heads]
        return torch.stack([self.at_head(name, student, teacher) for name in shared]).sum()

    def at_head(self, name: Head, student: Outputs, teacher: Outputs) -> Tensor:
        raise NotImplementedError


class Classes(HeadTerm):
    """Binary KL for each class, on the anchors where either model is confident."""

    temperature = TEMPERATURE

    def at_head(self, name: Head, student: Outputs, teacher: Outputs) -> Tensor:
        ours, theirs = student.heads[name], teacher.heads[name]
        sure = confidence(theirs)
        either = torch.maximum(sure, confidence(ours))
        if ours.objectness is None or theirs.objectness is None:
            return weighted_mean(self._by_class(ours, theirs), either)
        objects = binary_kl(theirs.objectness, ours.objectness, self.temperature)
        # An anchored head trains its classes on objects alone, and a single class not at all.
        classes = weighted_mean(self._by_class(ours, theirs), sure) * (ours.logits.shape[2] > 1)
        return weighted_mean(objects, either) + classes

    def _by_class(self, student: HeadOutputs, teacher: HeadOutputs) -> Tensor:
        return binary_kl(teacher.logits, student.logits, self.temperature).sum(2)


class SoftClasses(Classes):
    """KD (Hinton et al., 2015) for sigmoid outputs, at its usual temperature."""

    temperature = 4.0


class BoxSides(HeadTerm):
    """The difference between the boxes, on the anchors where the teacher is confident."""

    def at_head(self, name: Head, student: Outputs, teacher: Outputs) -> Tensor:
        return weighted_mean(box_error(name, student, teacher), confidence(teacher.heads[name]))


class LiteralClasses(HeadTerm):
    """L_cls as published. It is 0 with one class, and blind to how confident a model is."""

    def at_head(self, name: Head, student: Outputs, teacher: Outputs) -> Tensor:
        ours, theirs = student.heads[name], teacher.heads[name]
        return softmax_kl(theirs.logits, ours.logits, TEMPERATURE).mean()


class LiteralBoxSides(HeadTerm):
    """L_reg as published. Background anchors, whose boxes mean nothing, dominate it."""

    def at_head(self, name: Head, student: Outputs, teacher: Outputs) -> Tensor:
        return box_error(name, student, teacher).mean()


def box_error(name: Head, student: Outputs, teacher: Outputs) -> Tensor:
    """(batch, anchors): the mean KL of the four sides, or 1 - CIoU if they are no distributions."""
    ours, theirs = student.heads[name], teacher.heads[name]
    if ours.kind == "dfl":
        return softmax_kl(theirs.sides, ours.sides).mean(2)
    return 1 - complete_iou(student.boxes(name), teacher.boxes(name))


def confidence(head: HeadOutputs) -> Tensor:
    logits = head.logits.detach().amax(2) if head.objectness is None else head.objectness.detach()
    return logits.float().sigmoid()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / divisor(weights.sum())
