"""YOLOv5's loss: anchor boxes of a like shape, in the three cells nearest to a box, predict it.

Tables have a row for each box and a column for each such choice. Their shapes are fixed.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from skyspeck.losses.anchor_fit import MAX_RATIO
from skyspeck.losses.assign import MIN_QUALITY
from skyspeck.losses.geometry import complete_iou
from skyspeck.models.batch import Batch
from skyspeck.models.outputs import Outputs, boxes_from, distances
from skyspeck.models.processes import divisor

LEVEL_WEIGHTS = {3: (4.0, 1.0, 0.4), 4: (4.0, 1.0, 0.25, 0.06)}
"""Of objectness, by the number of levels."""
STATED_LEVELS, STATED_CLASSES, STATED_AREA = 3, 80, 640**2
"""What YOLOv5's gains are stated for."""


def anchored_losses(outputs: Outputs, batch: Batch, labelled: Tensor) -> dict[str, Tensor]:
    """The terms before their gains. `labelled` is (batch, cells), false in ignored regions."""
    head = outputs.heads["nms"]
    assert head.objectness is not None and head.anchor_boxes is not None
    images, anchors, classes = head.logits.shape
    suited, closest = suited_anchor_boxes(batch, head.anchor_boxes)
    targets = torch.zeros(images * anchors, device=labelled.device)
    positive = torch.zeros_like(targets)
    labels = torch.arange(classes, device=labelled.device) == batch.classes[:, None, None, None]
    box = cls = targets.new_zeros(())
    first, weights = 0, []
    for level, ((rows, columns), stride) in enumerate(
        zip(outputs.grids, outputs.strides, strict=True)
    ):
        cells, exists = nearest_cells(batch, rows, columns, stride)
        used = exists[:, :, None] & suited[:, None, level]
        index = first + (cells[..., 1] * columns + cells[..., 0]) * head.per_cell
        index = (index + batch.owners[:, None] * anchors)[..., None]
        index = index + torch.arange(head.per_cell, device=index.device)
        reach = distances(_rows(head.sides, index)) * stride
        predicted = boxes_from((cells[:, :, None] + 0.5) * stride, reach)
        overlap = complete_iou(predicted, batch.boxes[:, None, None])
        count = divisor(used.sum().float())
        box = box + ((1 - overlap) * used).sum() / count
        errors = F.binary_cross_entropy_with_logits(
            _rows(head.logits, index).float(),
            labels.expand(*index.shape, classes).float(),
            reduction="none",
        )
        cls = cls + (errors.mean(3) * used).sum() / count

        # A tiny box can miss every prediction, and would then be taught as background.
        quality = overlap.detach().clamp(min=0)
        quality[:, 0] = quality[:, 0].maximum(MIN_QUALITY * closest[:, level])
        targets.scatter_reduce_(0, index.flatten(), (quality * used).flatten(), "amax")
        positive.scatter_reduce_(0, index.flatten(), used.flatten().float(), "amax")
        size = rows * columns * head.per_cell
        weights.append(targets.new_full([size], LEVEL_WEIGHTS[len(outputs.strides)][level] / size))
        first += size

    counted = labelled.repeat_interleave(head.per_cell, 1) | (positive > 0).view(images, anchors)
    objectness = F.binary_cross_entropy_with_logits(
        head.objectness.float(),
        targets.view(images, anchors),
        counted * torch.cat(weights),
        reduction="sum",
    )
    area = batch.images.shape[2] * batch.images.shape[3]
    terms = {"box": box, "obj": objectness / images * area / STATED_AREA}
    if classes > 1:
        terms["cls"] = cls * classes / STATED_CLASSES
    return {name: term * STATED_LEVELS / len(outputs.strides) for name, term in terms.items()}


def suited_anchor_boxes(batch: Batch, anchor_boxes: Tensor) -> tuple[Tensor, Tensor]:
    """(boxes, levels, anchor boxes) masks: those that predict each box, and the closest of all.

    The closest always predicts it, however far off it is, so that no box is left out.
    """
    ratios = (batch.boxes[:, 2:] - batch.boxes[:, :2])[:, None, None].clamp(min=1e-3) / anchor_boxes
    misfit = torch.maximum(ratios, 1 / ratios).amax(3)
    places = torch.arange(anchor_boxes[..., 0].numel(), device=misfit.device)
    closest = (places == misfit.flatten(1).argmin(1, keepdim=True)).view_as(misfit)
    return ((misfit < MAX_RATIO) | closest) & batch.real[:, None, None], closest


def nearest_cells(batch: Batch, rows: int, columns: int, stride: int) -> tuple[Tensor, Tensor]:
    """(boxes, 3, 2) column and row of a box's cell and of the nearer neighbour along each axis.

    The second result says which exist. One that does not is moved onto the grid.
    """

    def on_grid(cells: Tensor) -> Tensor:
        x, y = cells.unbind(-1)
        return torch.stack([x.clamp(0, columns - 1), y.clamp(0, rows - 1)], -1)

    middle = (batch.boxes[:, :2] + batch.boxes[:, 2:]) / (2 * stride)
    own = on_grid(middle.long())
    steps = torch.diag_embed((middle - own - 0.5).sign().long())
    cells = on_grid(torch.cat([own[:, None], own[:, None] + steps], 1))
    exists = (cells != own[:, None]).any(2)
    exists[:, 0] = True
    return cells, exists


def _rows(table: Tensor, index: Tensor) -> Tensor:
    return table.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)
