"""Result files. Each format is a context manager that yields a function to write one picture."""

import csv
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np

from skyspeck.core.boxes import to_xywh
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.jobs.folder import CSV, JSON_LINES, make_subfolder

Write: TypeAlias = Callable[[Detections, str], object]
"""Takes what was found, and the name that `SourceFiles` gives its source."""
Format: TypeAlias = Callable[[Path, Sequence[str]], AbstractContextManager[Write]]
"""Takes the run's folder and the model's class names."""

CSV_COLUMNS = "source frame time width height label score x1 y1 x2 y2".split()  # noqa: SIM905
NOT_TEXT = re.compile(r"\s*[=+\-@]|[\t\r\n]|(?!(0|[1-9]\d{0,9})$)\d[\d.,/:eE%+ -]*$")
"""What a spreadsheet runs as a formula, or rewrites as a number or a date."""


def open_text(path: Path, encoding: str = "utf-8") -> TextIO:
    # A file name that is not valid Unicode gets the escapes that JSON itself would give it.
    return path.open("w", encoding=encoding, errors="backslashreplace", newline="")


@contextmanager
def _json_lines(folder: Path, names: Sequence[str]) -> Iterator[Write]:
    def write(found: Detections, name: str) -> None:
        file.write(json.dumps(found.to_json(), ensure_ascii=False) + "\n")
        file.flush()

    with open_text(folder / JSON_LINES) as file:
        yield write


def spreadsheet_text(cell: str) -> str:
    return f"'{cell}" if NOT_TEXT.match(cell) else cell


@contextmanager
def csv_table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[list]], None]]:
    """Yields a function that adds rows. Their text must have been through `spreadsheet_text`."""

    def add(rows: Iterable[list]) -> None:
        table.writerows(rows)
        file.flush()

    # Without the byte order mark, Excel takes the file to be in the system's own code page.
    with open_text(path, "utf-8-sig") as file:
        csv.writer(file).writerow(columns)
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        yield add


@contextmanager
def detections_csv(
    folder: Path, names: Sequence[str], extra: Sequence[str] = ()
) -> Iterator[Write]:
    """`extra` names further fields of each detection in `detections.jsonl`."""

    def write(found: Detections, name: str) -> None:
        line = found.to_json()
        picture = [
            spreadsheet_text(line["source"]),
            found.frame,
            found.time,
            found.width,
            found.height,
        ]
        add(
            [*picture, spreadsheet_text(each["label"]), each["score"], *each["box"]]
            + [each.get(field) for field in extra]
            for each in line["detections"]
        )

    with csv_table(folder / CSV, [*CSV_COLUMNS, *extra]) as add:
        yield write


def _picture_name(found: Detections, name: str) -> str:
    return name if found.frame is None else f"{name}.frames/{found.frame:06d}"


def _write_rows(folder: Path, name: str, rows: Iterable[str]) -> None:
    path = folder / f"{name}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_text(path) as file:
        file.writelines(f"{row}\n" for row in rows)


@contextmanager
def _yolo(folder: Path, names: Sequence[str]) -> Iterator[Write]:
    from skyspeck.datasets.writers import yolo_text

    def write(found: Detections, name: str) -> None:
        text = yolo_text(found.boxes, found.classes, found.width, found.height, found.scores)
        rows = text.splitlines()
        _write_rows(home / "labels", _picture_name(found, name), rows)

    home = make_subfolder(folder, "yolo")
    _write_rows(home, "classes", names)
    yield write


def _visdrone_categories(names: Sequence[str]) -> list[int]:
    from skyspeck.datasets.readers.visdrone import NAMES

    known = {name: category for category, name in enumerate(NAMES, 1)}
    if unknown := [name for name in names if name.lower() not in known]:
        raise SkyspeckError(f"--format visdrone: the model's {unknown[0]!r} is no VisDrone class")
    return [known[name.lower()] for name in names]


@contextmanager
def _visdrone(folder: Path, names: Sequence[str]) -> Iterator[Write]:
    def write(found: Detections, name: str) -> None:
        table = np.column_stack([to_xywh(found.boxes), found.scores, categories[found.classes]])
        row = "{:.2f},{:.2f},{:.2f},{:.2f},{:.5f},{:.0f},-1,-1"
        _write_rows(home, _picture_name(found, name), itertools.starmap(row.format, table.tolist()))

    categories = np.array(_visdrone_categories(names))
    home = make_subfolder(folder, "visdrone")
    yield write


@contextmanager
def _json_list(path: Path, before: str = "", after: str = "") -> Iterator[Callable[[list], None]]:
    """Yields a function that adds items to a list on disk, which is closed whatever happens."""

    def extend(items: list[Any]) -> None:
        if items:
            file.write(next(separators) + json.dumps(items)[1:-1])

    separators = itertools.chain(["\n"], itertools.repeat(",\n"))
    with open_text(path) as file:
        file.write(before + "[")
        try:
            yield extend
        finally:
            file.write(f"\n]{after}\n")


@contextmanager
def _coco(folder: Path, names: Sequence[str]) -> Iterator[Write]:
    def write(found: Detections, name: str) -> None:
        image_id = next(image_ids)
        frame = {} if found.frame is None else {"frame": found.frame}
        image = {"file_name": found.source, **frame}
        add_images([{"id": image_id, **image, "width": found.width, "height": found.height}])
        boxes = to_xywh(found.boxes.astype(float)).round(2).tolist()
        scores = found.scores.astype(float).round(5).tolist()
        add_results(
            [
                {"image_id": image_id, **image, "category_id": kind + 1, "bbox": box, "score": sure}
                for kind, box, sure in zip(found.classes.tolist(), boxes, scores, strict=True)
            ]
        )

    image_ids = itertools.count(1)
    categories = json.dumps([{"id": number, "name": name} for number, name in enumerate(names, 1)])
    head = f'{{"info": {{}}, "categories": {categories}, "annotations": [], "images": '
    home = make_subfolder(folder, "coco")
    with (
        _json_list(home / "images.json", head, "}") as add_images,
        _json_list(home / "results.json") as add_results,
    ):
        yield write


FORMATS: dict[str, Format] = {
    "jsonl": _json_lines,
    "csv": detections_csv,
    "yolo": _yolo,
    "coco": _coco,
    "visdrone": _visdrone,
}


def choose_formats(
    wanted: str | Iterable[str], names: Sequence[str] = (), offered: Collection[str] = FORMATS
) -> list[str]:
    """`jsonl` and the `wanted` formats, checked against a model's class `names`.

    An item may list several, with commas.
    """
    text = wanted if isinstance(wanted, str) else ",".join(wanted)
    chosen = list(dict.fromkeys(["jsonl", *text.lower().replace(",", " ").split()]))
    if unknown := [name for name in chosen if name not in offered]:
        raise SkyspeckError(f"--format {unknown[0]}: choose from {', '.join(offered)}")
    if "visdrone" in chosen:
        _visdrone_categories(names)
    return chosen
