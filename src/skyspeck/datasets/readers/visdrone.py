"""VisDrone-DET: `images/` beside `annotations/`, in a folder for each split."""

from functools import partial
from pathlib import Path

from skyspeck.datasets.builder import IGNORED, Picture, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.layout import Layout, child
from skyspeck.datasets.text import first_rows, pixel_numbers

NAMES = (
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
)
"""Categories 1 to 10. Category 0 is an ignored region."""
OTHERS = 11
TERMS = (
    "VisDrone2019-DET, by the AISKYEYE team of Tianjin University (Zhu et al., TPAMI 2022). "
    "Reported as CC BY-NC-SA 3.0, for academic use."
)
_CATEGORIES = frozenset(range(OTHERS))


def find(layout: Layout) -> Dataset | None:
    folders = [folder for folder in layout.named("annotations") if _is_visdrone(layout, folder)]
    if not folders:
        return None
    readers = readers_for(layout.by_split(folders, Path), partial(_read, layout))
    return Dataset(layout.root, "visdrone", NAMES, readers, TERMS)


def _is_visdrone(layout: Layout, folder: Path) -> bool:
    rows = first_rows(layout.files_in(folder, [".txt"]))
    if not rows:
        return bool(layout.holds(folder, [".txt"]) and child(folder.parent, "images"))
    return any(len(row) in (6, 8) and row[-1].strip("-. ")[:1].isdecimal() for row in rows)


def _read(layout: Layout, builder: SplitBuilder, folder: Path) -> None:
    def take(picture: Picture, fields: list[str]) -> None:
        if len(fields) not in (6, 8):
            raise ValueError(f"a row needs 8 fields, and this has {len(fields)}")
        *box, counts, category = pixel_numbers(fields[:6])
        if category in _CATEGORIES:
            label = int(category) - 1 if counts else IGNORED
            builder.add_xywh(picture, label, box)
        elif category == OTHERS:
            builder.notes["rows of category 11 (others), which is not a class"] += 1
        else:
            raise ValueError(f"category {category:g} is not one of 0 to {OTHERS}")

    images = layout.images_in(child(folder.parent, "images"))
    for image, labels in builder.paired(images, layout.files_in(folder, [".txt"])):
        builder.add_labelled(image, labels, take)
