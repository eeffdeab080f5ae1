"""Kullback-Leibler divergences between logits, in float32."""

from torch import Tensor
from torch.nn import functional as F


def softmax_kl(teacher: Tensor, student: Tensor, temperature: float = 1, dim: int = -1) -> Tensor:
    """T^2 KL(teacher || student) between softmaxes along `dim`, which is summed."""
    p, q = ((logits.float() / temperature).log_softmax(dim) for logits in (teacher, student))
    return temperature**2 * (p.exp() * (p - q)).sum(dim)


def binary_kl(teacher: Tensor, student: Tensor, temperature: float) -> Tensor:
    """T^2 KL(teacher || student) between sigmoids, logit by logit."""
    t, s = teacher.float() / temperature, student.float() / temperature
    return temperature**2 * (F.softplus(s) - F.softplus(t) + t.sigmoid() * (t - s))
