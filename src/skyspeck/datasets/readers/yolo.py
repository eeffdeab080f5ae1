"""YOLO: for each image, a text file of `class cx cy w h` rows in fractions of its size."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.builder import IGNORED, NO_LABELS, Picture, Problem, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.layout import Layout, by_stem, child, stem_key
from skyspeck.datasets.text import first_rows, numbers, read_lines, read_rows
from skyspeck.media.images import IMAGE_SUFFIXES, walk

MAX_CLASSES = 10_000
REGIONS_FOLDER = "ignored"
"""Inside a folder of labels: files of the same form that hold ignored regions."""
LRDD_TERMS = "Long Range Drone Detection (LRDD) data set. Its makers' terms apply."
_LRDD_FLIGHT = re.compile(r"/\d\d-\d\d-\d{4}/(DJI|IMG|MAX|PXL)_[^/]*/images$")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_NOT_LABELS = ("classes.txt", "readme.", "license.txt")


def find(layout: Layout) -> Dataset | None:
    """A YOLO folder that has no YAML file. LRDD is one, with a folder for each day and flight."""
    folders = [folder for folder in layout.folders if _is_labelled(layout, folder)]
    if not folders:
        return None
    is_lrdd = all(_LRDD_FLIGHT.search(folder.absolute().as_posix()) for folder in folders)
    names = listed_names(layout) or _numbered_names(map(label_folder, folders), is_lrdd)
    with_images = {folder for folder in layout.folders if layout.holds(folder, IMAGE_SUFFIXES)}
    problems = [Problem(folder, None, NO_LABELS) for folder in sorted(with_images - set(folders))]

    def read(builder: SplitBuilder, folder: Path) -> None:
        read_folder(builder, label_folder(folder), layout.images_in(folder), len(names))

    readers = readers_for(layout.by_split(folders, Path), read)
    format, terms = ("lrdd", LRDD_TERMS) if is_lrdd else ("yolo", "")
    return Dataset(layout.root, format, names, readers, terms, problems)


def label_folder(images: Path) -> Path:
    """The same path with `labels` for its last `images`, or else the images' own folder."""
    for folder in (images, *images.parents):
        if folder.name.lower() in ("images", "jpegimages"):
            labels = child(folder.parent, "final_labels", "labels")
            if labels and (labels / images.relative_to(folder)).is_dir():
                return labels / images.relative_to(folder)
            break
    return images


def label_files(folder: Path) -> list[Path]:
    names = next(walk(folder))[1] if folder.is_dir() else []
    return [
        folder / name
        for name in names
        if name.lower().endswith(".txt") and not name.lower().startswith(_NOT_LABELS)
    ]


def read_folder(
    builder: SplitBuilder,
    labels: Path,
    images: Iterable[Path],
    classes: int,
    *,
    whole: bool = True,
    keypoints: bool = False,
) -> None:
    """Add images of one folder. If they are the `whole` of it, spare label files are reported."""
    files, used = by_stem(label_files(labels)), set()
    regions = by_stem(label_files(labels / REGIONS_FOLDER))

    def take(picture: Picture, fields: list[str]) -> None:
        label, box = parse_row(fields[:5] if keypoints else fields, picture)
        if not (0 <= label < classes and label.is_integer()):
            raise ValueError(f"class {label:g} is not one of 0 to {classes - 1}")
        builder.add_box(picture, int(label), *box)

    def take_region(picture: Picture, fields: list[str]) -> None:
        builder.add_box(picture, IGNORED, *parse_row(fields, picture)[1])

    for image in images:
        if (key := stem_key(image.name)) in files:
            used.add(key)
            picture = builder.add_labelled(image, files[key], take)
            if picture and key in regions:
                rows = builder.attempt(read_rows, regions[key]) or ()
                builder.take_rows(regions[key], rows, partial(take_region, picture))
        elif builder.add_image(image):
            builder.notes["images with no label file, taken as background"] += 1
    if whole:
        builder.lack_images(file for key, file in files.items() if key not in used)


def parse_row(fields: list[str], picture: Picture) -> tuple[float, tuple[float, ...]]:
    """The class and corners of a box, of a box with a score or track id, or of an outline."""
    is_box = len(fields) in (5, 6)
    if not is_box and (len(fields) < 7 or len(fields) % 2 == 0):
        raise ValueError(f"a row needs 5 fields, and this has {len(fields)}")
    label, *values = numbers(fields[:5] if is_box else fields)
    if max(values) > 2:
        raise ValueError("coordinates must be fractions of the image's size, not pixels")
    if is_box:
        x, y, width, height = values
        x1, y1, x2, y2 = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        x1, y1, x2, y2 = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    _, width, height = picture
    return label, (x1 * width, y1 * height, x2 * width, y2 * height)


def _numbered_names(folders: Iterable[Path], of_drones: bool) -> Sequence[str]:
    """Where nothing names the classes: "0", "1" and so on, up to the highest in use."""
    used: set[str] = set()
    for folder in folders:
        for file in label_files(folder):
            with suppress(SkyspeckError):  # Reading the split reports this.
                used.update(row[0] for _, row in read_rows(file) if len(row) >= 5)
    whole = (label.partition(".")[0] for label in used)
    ids = {int(text) for text in whole if text.isdecimal() and float(text) < MAX_CLASSES} or {0}
    names = [str(number) for number in range(max(ids) + 1)]
    return [*names[:-1], "drone"] if of_drones and len(ids) == 1 else names


def _is_labelled(layout: Layout, folder: Path) -> bool:
    if not layout.holds(folder, IMAGE_SUFFIXES):
        return False
    labels = label_folder(folder)
    return labels != folder or any(len(row) == 5 for row in first_rows(_beside(layout, folder)))


def _beside(layout: Layout, folder: Path) -> Iterable[Path]:
    stems = by_stem(layout.images_in(folder))
    return (file for file in layout.files_in(folder, [".txt"]) if stem_key(file.name) in stems)


def listed_names(layout: Layout) -> Sequence[str]:
    files = (file for file in layout.files(*_NAME_FILES) if file.name.lower() in _NAME_FILES)
    return next(map(read_lines, files), [])
