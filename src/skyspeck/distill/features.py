"""Terms that compare the neck's feature maps cell by cell."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skyspeck.distill.divergences import softmax_kl
from skyspeck.distill.term import Term, area_ratio, in_own_precision
from skyspeck.models import processes
from skyspeck.models.batch import Batch


class Features(Term):
    """Mean squared error: FitNet (Romero et al., 2015) trained jointly, and the CBi paper's FKD."""

    def at_level(self, level: int, student: Tensor, teacher: Tensor, batch: Batch) -> Tensor:
        return squared_error(student, teacher).mean()


class MaskedFeatures(Term):
    """The WRS paper's L_mask: squared error, weighted by how strongly the teacher responds."""

    def at_level(self, level: int, student: Tensor, teacher: Tensor, batch: Batch) -> Tensor:
        mask = dynamic_mask(teacher)
        # One outlier flattens the mask, and the term with it.
        self.readings[f"mask_mean_{level}"] = mask.mean()
        return (mask * squared_error(student, teacher).mean(1)).mean()


class Attention(Term):
    """AT (Zagoruyko and Komodakis, 2017): each cell's energy, as a map of unit length."""

    reads = "features"

    def at_level(self, level: int, student: Tensor, teacher: Tensor, batch: Batch) -> Tensor:
        ours, theirs = (
            F.normalize(features.float().square().mean(1).flatten(1))
            for features in (student, teacher)
        )
        return (ours - theirs).square().mean() * area_ratio(batch)


class ChannelWise(Term):
    """CWD (Shu et al., 2021): KL between each channel's softmax over positions, at T = 1."""

    def at_level(self, level: int, student: Tensor, teacher: Tensor, batch: Batch) -> Tensor:
        return softmax_kl(cells(teacher), cells(student), dim=1).mean()


class MaskedGeneration(Term):
    """MGD (Yang et al., 2022): rebuild the teacher's map from a random part of the student's."""

    HIDDEN_SHARE = 0.65
    ALPHA = 2e-5

    def __init__(self, channels: tuple[int, ...]) -> None:
        super().__init__(channels)
        self.generators = nn.ModuleList(
            nn.Sequential(nn.Conv2d(c, c, 3, padding=1), nn.ReLU(), nn.Conv2d(c, c, 3, padding=1))
            for c in channels
        )

    def at_level(self, level: int, student: Tensor, teacher: Tensor, batch: Batch) -> Tensor:
        images, _, rows, columns = student.shape
        draws = torch.rand(images * processes.count(), 1, rows, columns, device=student.device)
        shown = draws[processes.own_share(len(draws))] >= self.HIDDEN_SHARE
        rebuilt = in_own_precision(self.generators[level], student * shown)
        return self.ALPHA * squared_error(rebuilt, teacher).sum() / images / area_ratio(batch)


def squared_error(student: Tensor, teacher: Tensor) -> Tensor:
    return (student - teacher).float().square()


def cells(features: Tensor) -> Tensor:
    """(batch, positions, channels). With channels-last memory nothing is copied."""
    return features.permute(0, 2, 3, 1).flatten(1, 2)


def dynamic_mask(features: Tensor) -> Tensor:
    """(batch, height, width): the mean absolute response, stretched to 0..1 in each image."""
    response = features.abs().mean(1, dtype=torch.float32)
    lowest, highest = response.amin((1, 2), keepdim=True), response.amax((1, 2), keepdim=True)
    return (response - lowest) / (highest - lowest + 1e-6)
