"""YOLO: for each image, a text file of `class cx cy w h` rows in fractions of its size."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.builder import Picture, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.layout import Layout, by_stem, child, stem_key
from skyspeck.datasets.text import first_rows, numbers, read_lines, read_text, split_rows
from skyspeck.media.images import IMAGE_SUFFIXES, walk

MAX_CLASSES = 10_000
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_NOT_LABELS = (*_NAME_FILES, "readme", "license", "train.txt", "val.txt", "valid.txt", "test.txt")


def find(layout: Layout) -> Dataset | None:
    """A YOLO folder that has no YAML file."""
    folders = [folder for folder in layout.folders if _is_labelled(layout, folder)]
    if not folders:
        return None
    names = _listed_names(layout) or numbered_names(map(label_folder, folders))

    def read(builder: SplitBuilder, folder: Path) -> None:
        read_folder(builder, label_folder(folder), layout.images_in(folder), len(names))

    return Dataset(layout.root, "yolo", names, readers_for(layout.by_split(folders, Path), read))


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
    _, names = next(walk(folder))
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
    take = partial(take_row, builder, classes, keypoints)
    for image in images:
        if (key := stem_key(image.name)) in files:
            used.add(key)
            builder.add_labelled(image, files[key], take)
        elif builder.add_image(image):
            builder.notes["images with no label file, taken as background"] += 1
    if whole:
        builder.lack_images(file for key, file in files.items() if key not in used)


def take_row(
    builder: SplitBuilder, classes: int, keypoints: bool, picture: Picture, fields: list[str]
) -> None:
    """A box, a box with a score or track id after it, or an outline."""
    is_box = len(fields) in (5, 6) or (keypoints and len(fields) > 6)
    if not is_box and (len(fields) < 7 or len(fields) % 2 == 0):
        raise ValueError(f"a row needs 5 fields, and this has {len(fields)}")
    label, *values = numbers(fields[:5] if is_box else fields)
    if not (0 <= label < classes and label.is_integer()):
        raise ValueError(f"class {label:g} is not one of 0 to {classes - 1}")
    if max(values) > 2:
        raise ValueError("coordinates must be fractions of the image's size, not pixels")
    if is_box:
        x, y, width, height = values
        x1, y1, x2, y2 = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        x1, y1, x2, y2 = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    _, width, height = picture
    builder.add_box(picture, int(label), x1 * width, y1 * height, x2 * width, y2 * height)


def numbered_names(folders: Iterable[Path]) -> Sequence[str]:
    """Where nothing names the classes: "0", "1" and so on, up to the highest in use."""
    used = {"0"}
    for folder in folders:
        for file in label_files(folder):
            with suppress(SkyspeckError):  # Reading the split reports this.
                used.update(row[0] for _, row in split_rows(read_text(file)) if len(row) >= 5)
    ids = (label.partition(".")[0] for label in used)
    highest = max(int(id) for id in ids if id.isdecimal() and float(id) < MAX_CLASSES)
    return [str(number) for number in range(highest + 1)]


def _is_labelled(layout: Layout, folder: Path) -> bool:
    if not layout.holds(folder, IMAGE_SUFFIXES):
        return False
    labels = label_folder(folder)
    return labels != folder or any(len(row) == 5 for row in first_rows(_beside(layout, folder)))


def _beside(layout: Layout, folder: Path) -> Iterable[Path]:
    stems = by_stem(layout.images_in(folder))
    return (file for file in layout.files_in(folder, [".txt"]) if stem_key(file.name) in stems)


def _listed_names(layout: Layout) -> Sequence[str]:
    files = (file for file in layout.files(*_NAME_FILES) if file.name.lower() in _NAME_FILES)
    return next(map(read_lines, files), [])
