"""Results as text: VisDrone's and YOLO's file for each image, and UAVDT's for each sequence."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from skyspeck.core.arrays import Floats
from skyspeck.core.boxes import from_xywh
from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.readers import visdrone
from skyspeck.datasets.text import numbers, read_lines, read_rows
from skyspeck.evaluate.protocols import VEHICLE
from skyspeck.evaluate.results.pairing import Picture, Saved, first_faulty

CLASSES = "classes.txt"
_VISDRONE_NAMES = ("ignored region", *visdrone.NAMES, "others")
_SEQUENCE = re.compile(r"M\d{4}")
_VIDEO_FOLDER = ".frames"


def read(files: Sequence[Path], data_names: Sequence[str]) -> Saved:
    if any(_SEQUENCE.fullmatch(file.stem) for file in files):
        frames = [frame for file in files for frame in _uavdt_frames(file)]
        return Saved("UAVDT text", [VEHICLE], frames, whole_names=True)
    first = next(((file, *row) for file in files for row in read_rows(file)), None)
    if first is None or _is_yolo(*first):
        listed = (folder / CLASSES for folder in files[0].parents[:3])
        names = next((read_lines(file) for file in listed if file.is_file()), data_names)
        pictures = [_picture(file, _rows(file, (6,), _yolo, len(names))) for file in files]
        return Saved("YOLO text" if first else "empty files", names, pictures, relative=True)
    count = len(_VISDRONE_NAMES)
    pictures = [_picture(file, _rows(file, (8, 6), _visdrone, count)) for file in files]
    return Saved("VisDrone text", _VISDRONE_NAMES, pictures, ranked=True)


def _is_yolo(file: Path, line: int, fields: list[str]) -> bool:
    """Both formats can have six fields, and only YOLO's have no pixels among them."""
    relative = all(value < 2 for value in _numbers(file, line, fields)[1:5])
    if relative and len(fields) == 5:
        raise SkyspeckError(f"{file}:{line}: has no confidence after the box, which scoring needs")
    return relative and len(fields) == 6


def _numbers(file: Path, line: int, fields: list[str]) -> list[float]:
    try:
        return numbers(fields)
    except ValueError as error:
        raise SkyspeckError(f"{file}:{line}: {error}") from error


def _rows(
    file: Path, lengths: Sequence[int], convert: Callable[[Floats], Floats], classes: int
) -> Floats:
    """`convert` takes the first `min(lengths)` columns to corners, score, class and any more."""
    lines, values, used = [], [], min(lengths)
    for line, fields in read_rows(file):
        if len(fields) not in lengths:
            cause = f"a row needs {lengths[0]} fields, and this has {len(fields)}"
            raise SkyspeckError(f"{file}:{line}: {cause}")
        lines.append(line)
        values += _numbers(file, line, fields[:used])
    with np.errstate(invalid="ignore", over="ignore"):
        rows = convert(np.array(values).reshape(-1, used))
    fault = first_faulty(rows)
    labels = rows[:, 5]
    if len(unknown := np.flatnonzero(labels != labels.round().clip(0, classes - 1))):
        fault = int(unknown[0]), f"class {labels[unknown[0]]:g} is not one of 0 to {classes - 1}"
    if fault:
        raise SkyspeckError(f"{file}:{lines[fault[0]]}: {fault[1]}")
    return rows


def _visdrone(table: Floats) -> Floats:
    return np.column_stack([from_xywh(table[:, :4]), table[:, 4:]])


def _yolo(table: Floats) -> Floats:
    centres, halves = table[:, 1:3], table[:, 3:5] / 2
    return np.column_stack([centres - halves, centres + halves, table[:, 5], table[:, 0]])


def _uavdt(table: Floats) -> Floats:
    """With the frame as a seventh column."""
    boxes = from_xywh(table[:, 2:6])
    return np.column_stack([boxes, table[:, 6], np.zeros(len(table)), table[:, 0]])


def _picture(file: Path, rows: Floats) -> Picture:
    if file.stem.isdecimal() and file.parent.suffix == _VIDEO_FOLDER:
        return Picture(str(file.parent), rows, int(file.stem))
    return Picture(str(file), rows)


def _uavdt_frames(file: Path) -> Iterator[Picture]:
    rows = _rows(file, range(7, 12), _uavdt, 1)
    rows = rows[np.argsort(rows[:, 6], kind="stable")]
    frames, starts = np.unique(rows[:, 6], return_index=True)
    for frame, part in zip(frames.tolist(), np.split(rows, starts)[1:], strict=True):
        yield Picture(f"{file.stem}/img{frame:06.0f}", part[:, :6])
