"""Tells which format a folder or file is in."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.dataset import Dataset
from skyspeck.datasets.layout import Layout
from skyspeck.datasets.readers import (
    anti_uav,
    coco,
    cvat,
    drone_vs_bird,
    uavdt,
    visdrone,
    visiodect,
    voc,
    yolo,
    yolo_yaml,
)
from skyspeck.datasets.text import read_yaml

_YAML = (".yaml", ".yml")
_USUAL_NAMES = ("data", "dataset")
# A format that builds on another comes before it.
_FINDERS: tuple[Callable[[Layout], Dataset | None], ...] = (
    uavdt.find,
    visiodect.find,
    anti_uav.find,
    drone_vs_bird.find,
    visdrone.find,
    coco.find,
    cvat.find,
    voc.find,
    anti_uav.find_text_tracks,
    yolo_yaml.find_lists,
    yolo.find,
)


class NoLabelsError(SkyspeckError):
    """A folder holds no labels, as opposed to faulty ones."""


def open_dataset(path: str | Path) -> Dataset:
    """Open a data set's folder as its makers ship it, or its YAML file. Nothing is written."""
    return _open((), Path(path))


def _open(inside: tuple[Path, ...], path: Path) -> Dataset:
    """`inside` holds the mixes that are being opened."""
    if not path.exists():
        raise SkyspeckError(f"{path}: no such file or folder")
    file = path if path.is_file() else _own_yaml(path)
    if file is None:
        return _from_folder(inside, path)
    if file.suffix.lower() not in _YAML:
        raise SkyspeckError(f"{file}: give a data set's folder, or its YAML file")
    settings = read_yaml(file)
    if "mix" in settings:
        from skyspeck.datasets import mix  # Only mixes pay for pydantic's import.

        if file.resolve() in inside:
            raise SkyspeckError(f"{file}: the mix includes itself")
        return mix.from_yaml(file, settings, partial(_open, (*inside, file.resolve())))
    if not yolo_yaml.describes_yolo(settings):
        raise SkyspeckError(f"{file}: needs `names` with `train` or `val`, or else `mix`")
    return yolo_yaml.from_yaml(file, settings)


def _own_yaml(folder: Path) -> Path | None:
    """The YAML file that describes the data in this folder."""
    files = sorted(
        file
        for file in folder.iterdir()
        if file.name.lower().endswith(_YAML) and not file.name.startswith(".")
    )
    usual = [file for file in files if file.stem.lower() in _USUAL_NAMES]
    files = usual[:1] or [file for file in files if yolo_yaml.describes_yolo(_peek(file))]
    if len(files) > 1:
        raise SkyspeckError(f"{folder}: has {files[0].name} and {files[1].name}; name one of them")
    return files[0] if files else None


def _peek(file: Path) -> dict[str, Any]:
    with suppress(SkyspeckError):
        return read_yaml(file)
    return {}


def _from_folder(inside: tuple[Path, ...], folder: Path) -> Dataset:
    layout = Layout(folder)
    described = [
        file.parent
        for file in layout.files(*_YAML)
        if file.stem.lower() in _USUAL_NAMES and yolo_yaml.describes_yolo(_peek(file))
    ]
    if len(described) > 1:
        first, second, *_ = described
        raise SkyspeckError(f"{folder}: holds several data sets; name one, as {first} or {second}")
    if described:  # Unzipping often adds a folder.
        return _open(inside, described[0])
    for find in _FINDERS:
        if dataset := find(layout):
            return dataset
    raise NoLabelsError(
        f"{folder}: holds no labels in a known format (VisDrone, UAVDT, YOLO, COCO, Pascal VOC, "
        "CVAT, DUT Anti-UAV, Anti-UAV, Drone-vs-Bird, VisioDECT, LRDD)"
    )
