"""COCO: a JSON file for each split, with lists of images, annotations and categories."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.builder import IGNORED, NO_IMAGE, Picture, Problem, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.layout import Layout
from skyspeck.datasets.lookup import ImageIndex, add_match
from skyspeck.datasets.text import class_name, numbers, opening, read_json, stated_size

_TOP_KEY = re.compile(r'"(images|annotations|categories|licenses|info)"\s*:')
_SIDES = ("width", "height")
_OTHER_TASKS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


@dataclass(frozen=True, slots=True)
class _Document:
    """What detection needs of a file. Outlines are most of its bulk, and are let go."""

    file: Path
    terms: str
    categories: dict[str, str]
    images: list[tuple[str, str, tuple[int, int] | None]]
    """Id, file name and size."""
    annotations: list[tuple[Any, str, str, Any, bool]]
    """Id, image id, category id, box and crowd flag."""


def find(layout: Layout) -> Dataset | None:
    files = [file for folder in layout.folders for file in _candidates(layout, folder)]
    files = [file for file in files if not file.name.startswith(_OTHER_TASKS)] or files
    documents = list(filter(None, map(_load, files)))
    if not documents:
        return None
    # A file for the whole set beside those for its splits would put val images into train.
    named = [each for each in documents if layout.split_in(each.file.with_suffix(""))]
    spare = [each.file for each in documents if named and all(each is not n for n in named)]
    problems = [Problem(file, None, "names no split, as the others do; left out") for file in spare]
    documents = named or documents
    names = dict.fromkeys(name for each in documents for name in each.categories.values())
    labels = {name: number for number, name in enumerate(names)}
    index = ImageIndex(layout)

    def read(builder: SplitBuilder, document: _Document) -> None:
        split = layout.split_of(document.file.with_suffix(""))
        pictures: dict[str, Picture | None] = {}
        for id, name, size in document.images:
            builder.at(document.file, f"image {id}")
            matches = index.matches(name, document.file, split)
            if picture := add_match(builder, name, matches, size):
                builder.image_ids[matches[0]] = id
            pictures[id] = picture
        _add_annotations(builder, document, pictures, labels)

    groups = layout.by_split(documents, lambda document: document.file.with_suffix(""))
    readers = readers_for(groups, read)
    dataset = Dataset(layout.root, "coco", names, readers, documents[0].terms, problems)
    dataset.category_ids = {id: name for each in documents for id, name in each.categories.items()}
    return dataset


def _candidates(layout: Layout, folder: Path) -> list[Path]:
    files = layout.files_in(folder, [".json"])
    # A folder with a JSON file for every image is some other format, and slow to look through.
    return [file for file in islice(files, 200) if _TOP_KEY.search(opening(file))]


def _load(file: Path) -> _Document | None:
    content = read_json(file)
    if not isinstance(content, dict) or not content.keys() >= {"images", "annotations"}:
        return None
    try:
        images = [
            (_id(each["id"]), str(each["file_name"]), stated_size(*map(each.get, _SIDES)))
            for each in content["images"]
        ]
        annotations = [
            (
                each.get("id", position),
                _id(each.get("image_id")),
                _id(each.get("category_id")),
                each.get("bbox"),
                each.get("iscrowd") in (1, "1"),
            )
            for position, each in enumerate(content["annotations"])
        ]
        categories = _categories(content["categories"], {each[2] for each in annotations})
    except KeyError as error:
        raise SkyspeckError(f"{file}: is not a whole COCO file; {error} is missing") from error
    except (TypeError, AttributeError) as error:
        raise SkyspeckError(
            f"{file}: its images and annotations must be lists of objects"
        ) from error
    if len({id for id, _, _ in images}) < len(images):
        raise SkyspeckError(f"{file}: two images share an id, so their boxes cannot be told apart")
    info = content.get("info")
    terms = str(info.get("terms", "")) if isinstance(info, dict) else ""
    return _Document(file, terms, categories, images, annotations)


def _id(value: object) -> str:
    """Tools write one id as 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _categories(listed: list[dict[str, Any]], used: set[str]) -> dict[str, str]:
    """Names in the order of their ids, less the unused heading that Roboflow puts first."""
    parents = {each.get("supercategory") for each in listed}
    names = {
        _id(each["id"]): class_name(str(each["name"] if each["name"] is not None else ""))
        or _id(each["id"])
        for each in listed
        if _id(each["id"]) in used
        or not (each.get("supercategory") == "none" and each["name"] in parents)
    }
    return dict(sorted(names.items(), key=lambda item: (len(item[0]), item[0])))


def _add_annotations(
    builder: SplitBuilder,
    document: _Document,
    pictures: dict[str, Picture | None],
    labels: dict[str, int],
) -> None:
    crowds: dict[str, set[tuple[float, ...]]] = defaultdict(set)
    for id, image, category, bbox, is_crowd in document.annotations:
        builder.at(document.file, f"annotation {id}")
        try:
            if image not in pictures:
                raise ValueError(f"{NO_IMAGE}: no image has the id {image}")
            if category not in document.categories:
                raise ValueError(f"no category has the id {category}")
            box = numbers(bbox, 4)
        except ValueError as error:
            builder.report(f"{error}; skipped")
            continue
        picture = pictures[image]
        if picture and not is_crowd:
            builder.add_xywh(picture, labels[document.categories[category]], box)
        elif picture and tuple(box) not in crowds[image]:  # A region may be given for each class.
            crowds[image].add(tuple(box))
            builder.add_xywh(picture, IGNORED, box)
