"""Run by the peer's own Python: `peer_checkpoints.py FOLDER ARCH...`.

Writes each architecture with random weights as ARCH.pt, and an input with the peer's outputs for
it as ARCH.npz. Anchored YOLOv5 needs the `yolov5` package, and is passed over without it.
"""

import importlib.util
import re
import sys
from pathlib import Path

import numpy as np
import torch

CLASSES = 3
BOXES = [[10, 12, 24, 30], [70.5, 20, 131, 101], [150, 70, 191, 93], [1, 100, 9, 111]]


def enliven(model, images):
    """Uneven BatchNorm gains, and statistics that keep the signal alive down to the head."""
    for name, weight in model.named_parameters():
        if name.endswith(("bn.weight", "gamma")):
            weight.uniform_(0.3, 0.9)
        elif name.endswith("bn.bias"):
            weight.normal_(0.7, 0.3)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    model.train()(torch.cat([images, torch.rand_like(images)]))
    model.names = {number: f"kind {number}" for number in range(CLASSES)}
    return model.half().float().eval()


def anchor_free(arch, images):
    from ultralytics.nn.tasks import DetectionModel

    described = re.sub("(.)6$", r"\1-p6", arch.removesuffix("-fused").removesuffix("u"))
    model = enliven(DetectionModel(f"{described}.yaml", nc=CLASSES, verbose=False), images)
    if arch.endswith("-fused"):
        model.fuse(verbose=False).half().float()
    raw = model(images)[1]
    heads = (
        {"nms": raw["one2many"], "nms-free": raw["one2one"]} if "one2one" in raw else {"nms": raw}
    )
    return model, {
        f"{name} {part}": head[part].transpose(1, 2)
        for name, head in heads.items()
        for part in ("boxes", "scores")
    }


def anchored(arch, images):
    import yolov5
    from yolov5.models.yolo import DetectionModel
    from yolov5.utils.loss import ComputeLoss

    described = next(Path(yolov5.__file__).parent.rglob(f"{arch}.yaml"))
    model = enliven(DetectionModel(str(described), nc=CLASSES), images)
    decoded, raw = model(images)
    counts = [level[0, ..., 0].numel() for level in raw]

    def by_cell(levels):
        by_anchor = (level.reshape(1, 3, -1, 5 + CLASSES) for level in levels)
        return torch.cat([level.transpose(1, 2).flatten(1, 2) for level in by_anchor], 1)

    outputs = {"decoded": by_cell(decoded.split(counts, 1)), "raw": by_cell(raw)}
    model.hyp = dict.fromkeys(("box", "obj", "cls", "cls_pw", "obj_pw"), 1)
    model.hyp |= {"fl_gamma": 0, "anchor_t": 4}
    boxes, size = torch.tensor(BOXES), torch.tensor(images.shape[:1:-1])
    classes = torch.arange(len(boxes))[:, None] % CLASSES
    shapes = [(boxes[:, :2] + boxes[:, 2:]) / 2 / size, (boxes[:, 2:] - boxes[:, :2]) / size]
    loss = ComputeLoss(model)
    loss.sort_obj_iou = True
    losses = loss(raw, torch.cat([0 * classes, classes, *shapes], 1))[1]
    return model, {**outputs, "truth": boxes, "losses": losses}


@torch.no_grad()
def main(folder, archs):
    for arch in archs:
        has_anchors = re.fullmatch(r"yolov5.6?", arch)
        if has_anchors and not importlib.util.find_spec("yolov5"):
            continue
        torch.manual_seed(0)
        images = torch.rand(1, 3, 128, 192)
        model, outputs = (anchored if has_anchors else anchor_free)(arch, images)
        torch.save({"model": model.half()}, folder / f"{arch}.pt")
        np.savez(folder / f"{arch}.npz", images=images, **outputs)


main(Path(sys.argv[1]), sys.argv[2:])
