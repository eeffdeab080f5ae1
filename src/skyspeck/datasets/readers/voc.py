"""Pascal VOC: an XML file for each image. DUT Anti-UAV's detection set is in this form."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.builder import IGNORED, NO_LABELS, Picture, Problem, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.layout import SPLITS, Layout, child, stem_key
from skyspeck.datasets.lookup import ImageIndex, add_match
from skyspeck.datasets.text import class_name, numbers, opening, read_lines, read_xml, stated_size

DUT_TERMS = "DUT Anti-UAV, by Zhao et al. (T-ITS 2022). No data licence is stated."
_ROOT = re.compile(r"<annotation[\s>]")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


@dataclass(frozen=True, slots=True)
class Annotation:
    file: Path
    image: str
    size: tuple[int, int] | None
    database: str
    objects: list[tuple[int, list[str]]]
    """For each, its line and its fields: name, difficult flag and corners."""


def find(layout: Layout) -> Dataset | None:
    folders = [
        folder
        for folder in layout.folders
        if any(map(_ROOT.search, map(opening, islice(layout.files_in(folder, [".xml"]), 20))))
    ]
    if not folders:
        return None
    index = ImageIndex(layout)
    problems: list[Problem] = []
    groups: dict[str, list[tuple[Annotation, list[Path]]]] = {}
    for folder in folders:
        split, lists = layout.split_of(folder), _split_lists(folder)
        for annotation, images in _paired(layout, index, folder, problems):
            chosen = lists.get(stem_key(annotation.file.name)) if lists else split
            if chosen:
                groups.setdefault(chosen, []).append((annotation, images))
            else:
                problems.append(Problem(annotation.file, None, "is in no split's list; left out"))
    annotations = [annotation for group in groups.values() for annotation, _ in group]
    if not annotations and problems:
        raise SkyspeckError(str(problems[0]))
    names = sorted({fields[0] for each in annotations for _, fields in each.objects} - {""})
    labels = {name: number for number, name in enumerate(names)}

    def read(builder: SplitBuilder, pair: tuple[Annotation, list[Path]]) -> None:
        annotation, images = pair
        builder.at(annotation.file)
        if picture := add_match(builder, annotation.image, images, annotation.size):
            add_objects(builder, picture, annotation, labels.__getitem__)

    is_dut = any(each.database.startswith("DUT Anti-UAV") for each in annotations)
    format, terms = ("dut-anti-uav", DUT_TERMS) if is_dut else ("voc", "")
    return Dataset(layout.root, format, names, readers_for(groups, read), terms, problems)


def read_annotation(file: Path) -> Annotation:
    root = read_xml(file)
    if root.tag != "annotation":
        raise SkyspeckError(f"{file}: is not a Pascal VOC file")
    objects = []
    for each in root.findall("object"):
        box = each.find("bndbox")
        fields = [class_name(_text(each, "name")), _text(each, "difficult")]
        objects.append((each.line, fields + [_text(box, corner) for corner in _CORNERS]))
    size = root.find("size")
    stated = stated_size(_text(size, "width"), _text(size, "height"))
    database = _text(root.find("source"), "database")
    return Annotation(file, _text(root, "filename") or file.stem, stated, database, objects)


def add_objects(
    builder: SplitBuilder, picture: Picture, annotation: Annotation, label_of: Callable[[str], int]
) -> None:
    def take(fields: list[str]) -> None:
        name, difficult, *corners = fields
        if not name:
            raise ValueError("the object has no name")
        box = numbers([corner.replace(",", ".") for corner in corners])
        if difficult == "1":
            builder.notes["objects marked difficult, taken as ignored regions"] += 1
        builder.add_box(picture, IGNORED if difficult == "1" else label_of(name), *box)

    builder.take_rows(annotation.file, annotation.objects, take)


def _text(parent: Any, tag: str) -> str:
    return "" if parent is None else parent.findtext(tag, "").strip()


def _paired(
    layout: Layout, index: ImageIndex, folder: Path, problems: list[Problem]
) -> list[tuple[Annotation, list[Path]]]:
    """Each annotation with the images that fit it. A file's stem outranks the name inside it."""
    beside: dict[str, list[Path]] = {}
    for image in index.beside(folder):
        beside.setdefault(stem_key(image.name), []).append(image)
    files = [file for file in layout.files_in(folder, [".xml"]) if ".aux." not in file.name]
    taken = {stem_key(file.name) for file in files}
    pairs = []
    for file in files:
        try:
            annotation = read_annotation(file)
        except SkyspeckError as error:
            problems.append(Problem.from_error(file, error))
            continue
        if not beside:
            images = index.matches(file.name, file, layout.split_of(folder))
        elif not (images := beside.get(stem_key(file.name), [])):
            named = stem_key(annotation.image.replace("\\", "/").rpartition("/")[2])
            images = [] if named in taken else beside.get(named, [])
            taken.add(named)
        pairs.append((annotation, [i for i in images if i.name == annotation.image] or images))
    spare = (image for stem, images in beside.items() if stem not in taken for image in images)
    problems.extend(Problem(image, None, NO_LABELS) for image in spare)
    return pairs


def _split_lists(folder: Path) -> dict[str, str]:
    """Each stem's split, from `ImageSets/Main`. A stem in two lists stays out of training."""
    sets = child(folder.parent, "imagesets")
    if sets is None:
        return {}
    main = child(sets, "main") or sets
    lists = [("trainval", "train"), *zip(SPLITS, SPLITS, strict=True)]
    return {
        stem_key(f"{line}.xml"): split
        for name, split in lists
        if (file := child(main, f"{name}.txt"))
        for line in read_lines(file)
    }
