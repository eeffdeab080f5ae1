"""The detection loss: binary cross-entropy on classes; CIoU and a loss on each side for boxes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from skyspeck.core.card import Head, Settings
from skyspeck.losses.anchored import anchored_losses
from skyspeck.losses.assign import Positives, assign, candidates_for
from skyspeck.losses.geometry import complete_iou
from skyspeck.models.batch import IGNORE_CELL, Batch
from skyspeck.models.outputs import HeadOutputs, Outputs, boxes_from, distances
from skyspeck.models.processes import divisor

POSITIVES_PER_BOX: dict[Head, int] = {"nms": 10, "nms-free": 1}


class Gains(Settings):
    box: float = 7.5
    cls: float = 0.5
    dfl: float = 1.5
    l1: float = 1.5
    """In place of `dfl`, for a head that gives plain distances."""
    anchored_box: float = 0.05
    anchored_obj: float = 1.0
    anchored_cls: float = 0.5
    """An anchored head takes only these three."""


def detection_loss(outputs: Outputs, batch: Batch, gains: Gains) -> dict[str, Tensor]:
    """Weighted terms by name, each summed over the heads."""
    labelled = labelled_anchors(batch, outputs)
    if outputs.heads["nms"].kind == "anchored":
        terms = anchored_losses(outputs, batch, labelled)
        return {term: getattr(gains, f"anchored_{term}") * loss for term, loss in terms.items()}
    near = candidates_for(batch, outputs)
    totals: dict[str, Tensor] = {}
    for name, head in outputs.heads.items():
        positives = assign(head, batch, near, POSITIVES_PER_BOX[name])
        terms = _box_losses(head, batch, positives)
        terms["cls"] = _class_loss(head, batch, positives, labelled)
        mass = divisor(positives.weights.sum())
        for term, loss in terms.items():
            totals[term] = totals.get(term, 0) + getattr(gains, term) * loss / mass
    return totals


def labelled_anchors(batch: Batch, outputs: Outputs) -> Tensor:
    """(batch, cells): false where a cell's centre lies in an ignored region."""
    steps = [stride // IGNORE_CELL for stride in outputs.strides]
    levels = [batch.ignored[:, step // 2 :: step, step // 2 :: step].flatten(1) for step in steps]
    return ~torch.cat(levels, 1)


def _class_loss(head: HeadOutputs, batch: Batch, positives: Positives, labelled: Tensor) -> Tensor:
    logits = head.logits.flatten(0, 1).float()
    slots = positives.anchors * logits.shape[1] + batch.classes[:, None]
    targets = torch.zeros_like(logits)
    targets.view(-1).scatter_reduce_(0, slots.flatten(), positives.weights.flatten(), "amax")
    counted = labelled.flatten() | (targets.sum(1) > 0)
    return F.binary_cross_entropy_with_logits(
        logits, targets, counted[:, None].float(), reduction="sum"
    )


def _box_losses(head: HeadOutputs, batch: Batch, positives: Positives) -> dict[str, Tensor]:
    sides = head.sides.flatten(0, 1).index_select(0, positives.anchors.flatten())
    sides = sides.unflatten(0, positives.anchors.shape).float()
    truth, strides = batch.boxes[:, None], positives.strides[..., None]
    predicted = boxes_from(positives.centres, distances(sides) * strides)

    wanted = torch.cat([positives.centres - truth[..., :2], truth[..., 2:] - positives.centres], 2)
    errors = {"box": 1 - complete_iou(predicted, truth)}
    if head.kind == "dfl":
        errors["dfl"] = _distribution_error(sides, wanted / strides)
    else:
        errors["l1"] = (sides[..., 0] * strides - wanted).abs().mean(-1) / batch.images.shape[-1]
    return {term: (error * positives.weights).sum() for term, error in errors.items()}


def _distribution_error(sides: Tensor, wanted: Tensor) -> Tensor:
    """Distribution focal loss (Li et al., 2020), as a mean over the four sides."""
    bins = torch.arange(sides.shape[-1], device=sides.device)
    two_nearest_bins = (1 - (wanted.clamp(0, len(bins) - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(two_nearest_bins * sides.log_softmax(-1)).sum(-1).mean(-1)
