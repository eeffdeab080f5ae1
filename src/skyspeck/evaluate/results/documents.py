"""Results as JSON: our own JSON Lines, and COCO's list of detections."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skyspeck.core.arrays import Floats
from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets import Dataset
from skyspeck.datasets.text import numbers, read_json, read_text, stated_size, whole_number
from skyspeck.evaluate.results.pairing import Picture, Saved, first_faulty

_FAULTS = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
_COMPANION = "images.json"
"""Lists the images and categories of the results that `detect` wrote beside it."""


def _explained(where: str, error: Exception) -> SkyspeckError:
    if isinstance(error, json.JSONDecodeError):
        return SkyspeckError(f"{where}: is not valid JSON ({error.msg})")
    if isinstance(error, KeyError):
        return SkyspeckError(f"{where}: {error} is missing")
    cause = error if isinstance(error, ValueError) else "does not have the shape of a result"
    return SkyspeckError(f"{where}: {cause}")


def _checked(values: list[float]) -> Floats:
    rows = np.array(values, float).reshape(-1, 6)
    if fault := first_faulty(rows):
        raise ValueError(f"detection {fault[0] + 1}: {fault[1]}")
    return rows


def _frame(item: Mapping[str, Any]) -> int | None:
    return None if item.get("frame") is None else whole_number(item["frame"])


def _size(item: Mapping[str, Any]) -> tuple[int, int] | None:
    return stated_size(item.get("width"), item.get("height"))


def read_lines(file: Path) -> Saved:
    labels: dict[str, int] = {}
    pictures = []
    # Not `splitlines`, which also splits on characters that a name may hold.
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(file)), 1):
        if not line.strip():
            continue
        try:
            item, values = json.loads(line), []
            for each in item["detections"]:
                label = labels.setdefault(each["label"].strip(), len(labels))
                values += [*numbers(each["box"], 4), *numbers([each["score"]]), label]
            pictures.append(
                Picture(str(item["source"]), _checked(values), _frame(item), _size(item))
            )
        except _FAULTS as error:
            raise _explained(f"{file}:{number}", error) from error
    if not pictures:
        raise SkyspeckError(f"{file}: is empty")
    return Saved("JSON Lines", list(labels), pictures)


def _id(value: object) -> str:
    """Tools write one id as 7, 7.0 and "7", and some make 7 of the file name 007."""
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def read_coco(file: Path, dataset: Dataset, split: str, first_category: int | None) -> Saved:
    content = read_json(file)
    if isinstance(content, dict):
        items, lists = content.get("annotations"), content
    else:
        companion = file.with_name(_COMPANION)
        items, lists = content, read_json(companion) if companion.is_file() else {}
    if not isinstance(items, list):
        raise SkyspeckError(f"{file}: is not a list of COCO results")
    try:
        images = {_id(each["id"]): each for each in lists.get("images", ())}
        categories = {_id(each["id"]): str(each["name"]) for each in lists.get("categories", ())}
    except _FAULTS as error:
        raise _explained(f"{file}: its list of images or categories", error) from error

    labels: dict[str, int] = {}
    values: list[float] = []
    rows_of: dict[str, list[int]] = defaultdict(list, {id: [] for id in images})
    for number, item in enumerate(items):
        try:
            image, category = _id(item["image_id"]), _id(item["category_id"])
            x, y, width, height = numbers(item["bbox"], 4)
            label = labels.setdefault(category, len(labels))
            values += x, y, x + width, y + height, *numbers([item["score"]]), label
        except _FAULTS as error:
            raise _explained(f"{file}: detection {number + 1}", error) from error
        rows_of[image].append(number)
        images.setdefault(image, item)
        if "category_name" in item:
            categories[category] = str(item["category_name"])

    def picture(id: str, rows: Floats) -> Picture:
        image = images[id]
        return Picture(
            str(image.get("file_name") or name_of(id)), rows, _frame(image), _size(image)
        )

    name_of = _image_names(dataset, split)
    try:
        rows = _checked(values)
        pictures = [picture(id, rows[own]) for id, own in rows_of.items()]
    except ValueError as error:
        raise _explained(str(file), error) from error
    categories = categories or _data_categories(file, labels, dataset, first_category)
    if unknown := [id for id in labels if id not in categories]:
        raise SkyspeckError(
            f"{file}: category_id {unknown[0]} is not one of {_span(list(categories))};"
            " --first-category says which id the data's first class has"
        )
    return Saved("COCO JSON", [categories[id] for id in labels], pictures)


def _span(ids: Sequence[str]) -> str:
    return ", ".join(ids if len(ids) <= 6 else [*ids[:3], "...", ids[-1]])


def _image_names(dataset: Dataset, split: str) -> Callable[[str], str]:
    """An id is the data set's own if it has ids, and otherwise a file's stem."""
    read = dataset.read(split)
    own = read.image_ids or {sample.path: sample.path.stem for sample in read.samples}
    paths: dict[str, list[Path]] = defaultdict(list)
    for path, id in own.items():
        paths[_id(id)].append(path)

    def name_of(id: str) -> str:
        if len(fitting := paths.get(id, [])) > 1:
            raise ValueError(f"image_id {id} could be {fitting[0]} or {fitting[1]}")
        if fitting:
            return str(fitting[0].absolute())
        return f"image_id {id}" if id.isdecimal() else id

    return name_of


def _data_categories(
    file: Path, used: Collection[str], dataset: Dataset, first: int | None
) -> dict[str, str]:
    """Class names for results that have only numbers, which some tools count from 0."""
    if first is None and dataset.category_ids:
        return {_id(id): name for id, name in dataset.category_ids.items()}
    if first is None:
        from_zero, from_one = "0" in used, str(len(dataset.names)) in used
        if used and from_zero == from_one:
            raise SkyspeckError(
                f"{file}: its category ids do not show whether {dataset.names[0]!r} is 0 or 1;"
                " pass --first-category 0 or --first-category 1"
            )
        first = int(from_one)
    return {str(id): name for id, name in enumerate(dataset.names, first)}
