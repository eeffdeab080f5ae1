"""Drone-vs-Bird: for each video, rows of `frame count` and then `x y w h class` for each box."""

import re
from contextlib import suppress
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.builder import SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.footage import Footage, footage_by_name
from skyspeck.datasets.layout import Layout
from skyspeck.datasets.readers.yolo import label_files
from skyspeck.datasets.text import first_rows, pixel_numbers, read_rows, whole_number

TERMS = "Drone-vs-Bird challenge, by the WOSDETC organisers. No licence is stated."
_ROW = re.compile(r"\d+(\.0+)? (0(\.0+)?|[1-9]\d*(\.0+)?(( -?[\d.]+){4} [^\W\d]\S*)+)")


def find(layout: Layout) -> Dataset | None:
    files = [
        file
        for folder in layout.folders
        if _has_such_rows(first_rows(layout.files_in(folder, [".txt"])))
        for file in label_files(folder)
    ]
    if not files:
        return None
    sources = footage_by_name(layout)
    labels = {name: number for number, name in enumerate(_class_names(files))}

    def read(builder: SplitBuilder, file: Path) -> None:
        def take(fields: list[str]) -> None:
            boxes = _boxes_in(fields)
            if picture := footage.frame(whole_number(fields[0])):
                for name, box in boxes:
                    builder.add_xywh(picture, labels[name], box)

        with Footage(builder, layout, file, sources.get(file.stem)) as footage:
            builder.take_rows(file, builder.attempt(read_rows, file) or (), take)

    readers = readers_for(layout.by_split(files, lambda file: file.parent), read)
    return Dataset(layout.root, "drone-vs-bird", labels, readers, TERMS)


def _has_such_rows(rows: list[list[str]]) -> bool:
    fitting = sum(bool(_ROW.fullmatch(" ".join(map(str.strip, row)))) for row in rows)
    return fitting > 0 and fitting >= len(rows) / 2


def _boxes_in(fields: list[str]) -> list[tuple[str, list[float]]]:
    if len(fields) < 2 or len(fields) != 2 + 5 * whole_number(fields[1]):
        raise ValueError("a row needs a frame, a count, and 5 fields for each box")
    return [
        (fields[at + 4].strip(), pixel_numbers(fields[at : at + 4]))
        for at in range(2, len(fields), 5)
    ]


def _class_names(files: list[Path]) -> list[str]:
    names = {"drone": None}
    for file in files:
        with suppress(SkyspeckError):  # Reading the split reports both kinds of fault.
            for _, fields in read_rows(file):
                with suppress(ValueError):
                    names.update({name: None for name, _ in _boxes_in(fields)})
    return list(names)
