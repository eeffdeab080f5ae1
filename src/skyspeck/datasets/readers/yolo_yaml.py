"""A YOLO data set's YAML file: its class names, and where each split's images are."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.builder import Problem, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.layout import SPLITS, Layout, split_named
from skyspeck.datasets.readers.yolo import (
    MAX_CLASSES,
    label_files,
    label_folder,
    listed_names,
    read_folder,
)
from skyspeck.datasets.text import read_lines
from skyspeck.media.images import IMAGE_SUFFIXES

_SPLIT_KEYS = {**{split: split for split in SPLITS}, "valid": "val", "validation": "val"}


def describes_yolo(settings: dict[str, Any]) -> bool:
    return bool(settings.keys() & {"names", "nc"}) and bool(settings.keys() & _SPLIT_KEYS.keys())


def find_lists(layout: Layout) -> Dataset | None:
    """Darknet's form, which CVAT exports: a file of class names, and a list for each split."""
    lists = {
        file.stem.lower(): file.name
        for file in layout.files_in(layout.root, [".txt"])
        if file.stem.lower() in _SPLIT_KEYS
    }
    names = listed_names(layout) if lists else None
    if not names:
        return None
    return from_yaml(layout.root / next(iter(lists.values())), {**lists, "names": names})


def from_yaml(file: Path, settings: dict[str, Any]) -> Dataset:
    names = class_names(file, settings)
    root = file.parent / _as_path(settings.get("path", "."))
    entries: dict[str, list[Any]] = {}
    problems = []
    for key in sorted(settings.keys() & _SPLIT_KEYS.keys()):
        split = _SPLIT_KEYS[key]
        for entry in settings[key] if isinstance(settings[key], list) else [settings[key]]:
            # Roboflow lists all three splits, whether the export has them or not.
            if (split == "test" or "roboflow" in settings) and not _locate(entry, root, file):
                problems.append(Problem(file, None, f"{key}: {entry} was not found; left out"))
            else:
                entries.setdefault(split, []).append(entry)
    if not entries:
        raise SkyspeckError(f"{file}: names no folder of images that exists")

    def read(builder: SplitBuilder, entry: str) -> None:
        place = _locate(entry, root, file)
        if place is None:
            raise SkyspeckError(f"{file}: {entry} was not found, looking from {root}")
        whole = place.is_dir()
        groups = _images_under(place) if whole else _images_listed(builder, place, root)
        labels = {folder: label_folder(folder) for folder in groups}
        if groups and not any(found != own or label_files(own) for own, found in labels.items()):
            raise SkyspeckError(f"{place}: has no labels, beside its images or under labels/")
        for folder, images in groups.items():
            keypoints = "kpt_shape" in settings
            read_folder(
                builder, labels[folder], images, len(names), whole=whole, keypoints=keypoints
            )

    return Dataset(file, "yolo", names, readers_for(entries, read), _terms(settings), problems)


def class_names(file: Path, settings: dict[str, Any]) -> list[str]:
    names, count = settings.get("names"), str(settings.get("nc", ""))
    if names is None and count.isdecimal() and float(count) <= MAX_CLASSES:
        names = [str(number) for number in range(int(count))]
    if isinstance(names, dict):
        if names.keys() != set(map(str, range(len(names)))):
            raise SkyspeckError(f"{file}: `names` must be numbered from 0, without gaps")
        names = [names[str(number)] for number in range(len(names))]
    if not (names and isinstance(names, list) and all(isinstance(n, str) and n for n in names)):
        raise SkyspeckError(f"{file}: `names` must list the classes, as in names: [drone, bird]")
    if count and count != str(len(names)):
        raise SkyspeckError(f"{file}: `nc` is {count}, but `names` lists {len(names)} classes")
    return names


def _terms(settings: dict[str, Any]) -> str:
    export = settings.get("roboflow")
    stated = [export.get("url"), export.get("license")] if isinstance(export, dict) else []
    return str(settings.get("terms") or ", ".join(map(str, filter(None, stated))))


def _as_path(entry: object) -> Path:
    path = Path(str(entry).replace("\\", "/"))
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _locate(entry: object, root: Path, file: Path) -> Path | None:
    return next((path for path in _candidates(_as_path(entry), root, file) if path.exists()), None)


def _candidates(entry: Path, root: Path, file: Path) -> Iterator[Path]:
    """Where `entry` may be, given that the file was often written on another machine."""
    parts = entry.parts
    if parts[:1] == ("..",) and root == file.parent and split_named(*parts[1:2]):
        # Roboflow means its own folder by "../", and the parent may hold another export.
        yield root.joinpath(*parts[1:])
    yield root / entry
    for start in range(len(parts)):
        # A tail that has lost the split's name, such as "images", would be some other split.
        if split_named(*parts[start:]) == split_named(*parts):
            yield file.parent.joinpath(*parts[start:])
            yield file.parent.joinpath(*(split_named(part) or part for part in parts[start:]))


def _images_under(place: Path) -> dict[Path, list[Path]]:
    layout = Layout(place)
    folders = [folder for folder in layout.folders if layout.holds(folder, IMAGE_SUFFIXES)]
    return {folder: list(layout.images_in(folder)) for folder in folders or [place]}


def _images_listed(builder: SplitBuilder, listing: Path, root: Path) -> dict[Path, list[Path]]:
    groups: dict[Path, list[Path]] = {}
    for entry in read_lines(listing):
        image = listing.parent / _as_path(entry)
        if found := image if image.exists() else _locate(entry, root, listing):
            groups.setdefault(found.parent, []).append(found)
        else:
            builder.problems.append(Problem(listing, None, f"{entry} was not found"))
    return groups
