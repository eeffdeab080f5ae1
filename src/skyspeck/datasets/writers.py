"""Labels in YOLO and COCO form. Each writer takes samples whose images are already in place."""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import yaml

from skyspeck.core.arrays import Boxes, Floats, Ints
from skyspeck.core.boxes import centres, clip, sides, to_xywh
from skyspeck.core.sample import Sample
from skyspeck.datasets.readers.yolo import REGIONS_FOLDER

Splits: TypeAlias = Mapping[str, Sequence[Sample]]


def yolo_text(
    boxes: Boxes, classes: Ints, width: int, height: int, scores: Floats | None = None
) -> str:
    """One `class cx cy w h` line for each box, with its score last if there are scores."""
    shares = boxes.astype(float) / [width, height, width, height]
    columns = [classes, centres(shares), sides(shares), *([] if scores is None else [scores])]
    row = "{:.0f} {:.6f} {:.6f} {:.6f} {:.6f}" + ("\n" if scores is None else " {:.5f}\n")
    return "".join(starmap(row.format, np.column_stack(columns).tolist()))


def write_yolo(folder: Path, splits: Splits, names: Sequence[str], terms: str) -> None:
    for split, samples in splits.items():
        labels = folder / "labels" / split
        labels.mkdir(parents=True)
        for sample in samples:
            name, size = f"{sample.path.stem}.txt", (sample.width, sample.height)
            rows = yolo_text(clip(sample.boxes, *size), sample.classes, *size)
            (labels / name).write_bytes(rows.encode())
            if len(sample.ignored):
                (labels / REGIONS_FOLDER).mkdir(exist_ok=True)
                rows = yolo_text(
                    clip(sample.ignored, *size), np.zeros(len(sample.ignored), int), *size
                )
                (labels / REGIONS_FOLDER / name).write_bytes(rows.encode())
    settings: dict[str, Any] = {split: f"images/{split}" for split in splits}
    settings |= {"names": dict(enumerate(names))} | ({"terms": terms} if terms else {})
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    (folder / "data.yaml").write_text(text, encoding="utf-8")


def write_coco(folder: Path, splits: Splits, names: Sequence[str], terms: str) -> None:
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    (folder / "annotations").mkdir()
    for split, samples in splits.items():
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for id, sample in enumerate(samples, 1):
            size = {"width": sample.width, "height": sample.height}
            images.append({"id": id, "file_name": sample.path.name, **size})
            boxes, regions = _rounded_xywh(sample.boxes), _rounded_xywh(sample.ignored)
            rows = [(*pair, 0) for pair in zip(boxes, sample.classes.tolist(), strict=True)]
            # A crowd shields only its own category, and an ignored region has to shield them all.
            rows += [(region, label, 1) for region in regions for label in range(len(names))]
            annotations += [
                {
                    "id": number,
                    "image_id": id,
                    "category_id": label + 1,
                    "bbox": box,
                    "area": round(box[2] * box[3], 3),
                    "iscrowd": is_crowd,
                }
                for number, (box, label, is_crowd) in enumerate(rows, len(annotations) + 1)
            ]
        content = {
            "info": {"terms": terms} if terms else {},
            "categories": categories,
            "images": images,
            "annotations": annotations,
        }
        (folder / "annotations" / f"instances_{split}.json").write_text(json.dumps(content))


def _rounded_xywh(boxes: Boxes) -> list[list[float]]:
    return to_xywh(boxes.astype(float)).round(3).tolist()


WRITERS: dict[str, Callable[[Path, Splits, Sequence[str], str], None]] = {
    "yolo": write_yolo,
    "coco": write_coco,
}
