"""Measures what each convolution needs of its input channels, and repairs it for those that go.

The loss of removing a channel is estimated to second order, as in Optimal Brain Surgeon (Hassibi
and Stork, 1993): the part of it that the kept channels cannot predict, times the weights that
read it, times the squared gradient of the detection loss.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skyspeck.core.arrays import Floats, Ints, Mask
from skyspeck.losses.detection import Gains, detection_loss
from skyspeck.models.batch import Batch
from skyspeck.models.network import Network
from skyspeck.models.wiring import INPUTS, Wiring

BACKGROUND = 0.25
"""The weight of a position where the loss has no gradient, against a mean of 1."""
RIDGE = 1e-3


@dataclass
class Reader:
    """A convolution that mixes channels."""

    conv: nn.Conv2d
    channels: Ints
    """For each of its inputs."""
    moments: Tensor
    """(inputs, inputs) products, weighted towards the few positions that the loss cares about."""
    gradients: Tensor
    """(outputs,) sums of squares."""

    def observe(self, x: Tensor, gradient: Tensor) -> None:
        squares = gradient.square()
        self.gradients += squares.sum((0, 2, 3))
        care = F.interpolate(F.avg_pool2d(squares.sum(1, keepdim=True), 3, 1, 1), x.shape[2:])
        weights = care / (care.mean() + 1e-30) + BACKGROUND
        rows = (x * weights.sqrt()).movedim(1, -1).flatten(0, 2)
        self.moments += rows.T @ rows / len(rows)

    def sensitivities(self) -> Tensor:
        """(inputs,) the loss for an error of 1 in each."""
        return self.gradients @ self.conv.weight.detach().square().sum((2, 3))

    def repair(self, kept: Mask) -> None:
        """Move the weights of the channels that go onto their least-squares prediction."""
        stays = torch.from_numpy(kept[self.channels]).to(self.moments.device)
        among, across = self.moments[stays][:, stays], self.moments[stays][:, ~stays]
        ridge = RIDGE * among.diagonal().mean() + 1e-12
        prediction = torch.linalg.solve(among + torch.diag(ridge.expand(len(among))), across)
        weight = self.conv.weight.data
        weight[:, stays] += torch.einsum("orhw,kr->okhw", weight[:, ~stays], prediction)


def observe(network: Network, wiring: Wiring, batches: Iterable[Batch]) -> list[Reader]:
    readers: dict[nn.Module, Reader] = {}
    for conv, dim, channels in wiring.axes:
        if dim == INPUTS and isinstance(conv, nn.Conv2d):
            outputs, inputs = conv.weight.shape[:2]
            sums = conv.weight.new_zeros(inputs, inputs), conv.weight.new_zeros(outputs)
            readers[conv] = Reader(conv, channels.repeat(inputs // len(channels)), *sums)
    calls: list[tuple[Reader, Tensor, Tensor]] = []

    def record(conv: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        calls.append((readers[conv], inputs[0].detach(), output))

    hooks = [conv.register_forward_hook(record) for conv in readers]
    for batch in batches:
        losses = detection_loss(network.eval()(batch.images), batch, Gains())
        maps = [output for _, _, output in calls]
        gradients = torch.autograd.grad(torch.stack(list(losses.values())).sum(), maps)
        for (reader, x, _), gradient in zip(calls, gradients, strict=True):
            reader.observe(x, gradient)
        calls.clear()
    for hook in hooks:
        hook.remove()
    return list(readers.values())


def ranked(group: Ints, readers: Iterable[Reader]) -> tuple[Ints, Floats]:
    """A group's channels, best first, and what each is worth once those before it are kept.

    Of two channels that say the same, the second is thus worth nothing. This is a pivoted Cholesky
    factorisation, run for all readers at once.
    """
    moments, sensitivities = [], []
    for reader in readers:
        places = np.flatnonzero(np.isin(reader.channels, group))
        places = places[reader.channels[places].argsort(kind="stable")]
        # A reader may see each channel several times: pooled, or as RFCBAMConv's taps.
        for seen in places.reshape(len(group), -1).T:
            moments.append(reader.moments[seen][:, seen])
            sensitivities.append(reader.sensitivities()[seen])
    left, weights = (torch.stack(t).double().cpu().numpy() for t in (moments, sensitivities))
    unexplained, factors = left.diagonal(0, 1, 2).copy(), np.zeros_like(left)
    ridge = RIDGE * unexplained.mean(1, keepdims=True) + 1e-12
    order, worth = np.zeros(len(group), np.int64), np.zeros(len(group), np.float32)
    for rank in range(len(group)):
        scores = (weights * unexplained).sum(0)
        scores[order[:rank]] = -np.inf
        order[rank] = best = scores.argmax()
        worth[rank] = max(scores[best], 0)
        explained = (factors[:, None, :rank, best] @ factors[:, :rank])[:, 0]
        variance = np.maximum(unexplained[:, best, None], 0) + ridge
        factors[:, rank] = (left[:, best] - explained) / np.sqrt(variance)
        unexplained -= factors[:, rank] ** 2
    return group[order], worth
