"""Terms on the heads' outputs. Each head learns from the teacher's head of the same kind."""

import torch
from torch import Tensor
from torch.nn import functional as F

from skyspeck.distill.term import Term
from skyspeck.models.batch import Batch
from skyspeck.models.outputs import HeadOutputs, Outputs

TEMPERATURE = 3.0


class HeadTerm(Term):
    def forward(self, student: Outputs, teacher: Outputs, batch: Batch) -> Tensor:
        pairs = [self.between(head, teacher.heads[name]) for name, head in student.heads.items()]
        return torch.stack(pairs).sum()

    def between(self, student: HeadOutputs, teacher: HeadOutputs) -> Tensor:
        raise NotImplementedError


class Classes(HeadTerm):
    """Binary KL for each class, on the anchors where either model is confident."""

    def between(self, student: HeadOutputs, teacher: HeadOutputs) -> Tensor:
        weights = torch.maximum(confidence(teacher), confidence(student))
        return weighted_mean(binary_kl(teacher.logits, student.logits, TEMPERATURE).sum(2), weights)


class BoxSides(HeadTerm):
    """KL between the distributions of each box side, on the anchors where the teacher is confident."""

    def between(self, student: HeadOutputs, teacher: HeadOutputs) -> Tensor:
        return weighted_mean(softmax_kl(teacher.sides, student.sides).mean(2), confidence(teacher))


class LiteralClasses(HeadTerm):
    """L_cls as published. It is 0 with one class, and blind to how confident a model is."""

    def between(self, student: HeadOutputs, teacher: HeadOutputs) -> Tensor:
        return softmax_kl(teacher.logits, student.logits, TEMPERATURE).mean()


class LiteralBoxSides(HeadTerm):
    """L_reg as published. Background anchors, whose boxes mean nothing, dominate it."""

    def between(self, student: HeadOutputs, teacher: HeadOutputs) -> Tensor:
        return softmax_kl(teacher.sides, student.sides).mean()


def confidence(head: HeadOutputs) -> Tensor:
    return head.logits.detach().amax(2).float().sigmoid()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def softmax_kl(teacher: Tensor, student: Tensor, temperature: float = 1.0) -> Tensor:
    """T^2 KL(teacher || student) between softmaxes over the last axis, which is summed."""
    p, q = ((logits.float() / temperature).log_softmax(-1) for logits in (teacher, student))
    return temperature**2 * (p.exp() * (p - q)).sum(-1)


def binary_kl(teacher: Tensor, student: Tensor, temperature: float) -> Tensor:
    """T^2 KL(teacher || student) between sigmoids, logit by logit."""
    t, s = teacher.float() / temperature, student.float() / temperature
    return temperature**2 * (F.softplus(s) - F.softplus(t) + t.sigmoid() * (t - s))
