"""VisioDECT: for each drone model and weather, a table of boxes, and copies in two other forms."""

from functools import partial
from pathlib import Path

from skyspeck.datasets.builder import NO_IMAGE, NO_LABELS, Picture, Problem, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.layout import Layout, by_stem, child, stem_key
from skyspeck.datasets.readers.voc import add_objects, read_annotation
from skyspeck.datasets.readers.yolo import label_files, parse_row
from skyspeck.datasets.text import pixel_numbers, read_sheet, stated_size

TERMS = "VisioDECT data set. Its makers' terms apply."
_TABLES = ("csv.csv", "csv.xlsx")


def find(layout: Layout) -> Dataset | None:
    folders = [
        folder
        for folder in layout.folders
        if folder.parent.name.lower() == "labels" and child(folder, *_TABLES, "txt", "voc")
    ]
    if not folders:
        return None
    readers = readers_for(layout.by_split(folders, Path), partial(_read, layout))
    return Dataset(layout.root, "visiodect", ["drone"], readers, TERMS)


def _read(layout: Layout, builder: SplitBuilder, labels: Path) -> None:
    """The table is the fullest. The copies serve only for images that it lacks."""
    scenes = child(labels.parent.parent, "images")
    images = by_stem(layout.images_in(scenes and child(scenes, labels.name.lower())))
    table = child(labels, *_TABLES)
    done = _read_table(builder, table, images) if table else set()
    texts = by_stem(label_files(child(labels, "txt") or labels))
    xml = by_stem(layout.files_in(child(labels, "voc"), [".xml"]))

    def take(picture: Picture, fields: list[str]) -> None:
        builder.add_box(picture, 0, *parse_row(fields, picture)[1])

    for stem, image in images.items():
        if stem in done:
            continue
        if stem in texts:
            builder.add_labelled(image, texts[stem], take)
        elif stem not in xml:
            builder.problems.append(Problem(image, None, NO_LABELS))
        elif annotation := builder.attempt(read_annotation, xml[stem]):
            builder.at(annotation.file)
            if picture := builder.add_image(image, annotation.size):
                add_objects(builder, picture, annotation, lambda name: 0)
    builder.lack_images(file for stem, file in (xml | texts).items() if stem not in images)


def _read_table(builder: SplitBuilder, table: Path, images: dict[str, Path]) -> set[str]:
    pictures: dict[str, Picture | None] = {}

    def take(cells: list[str]) -> None:
        if len(cells) < 8:
            raise ValueError(f"a row needs 8 fields, and this has {len(cells)}")
        values = [cell.replace(",", ".") for cell in (*cells[1:5], *cells[6:8])]
        *box, width, height = pixel_numbers(values)
        stem = stem_key(cells[5])
        if stem not in images:
            raise ValueError(f"{NO_IMAGE}: {cells[5]}")
        if stem not in pictures:
            pictures[stem] = builder.add_image(images[stem], stated_size(width, height))
        if picture := pictures[stem]:
            builder.add_xywh(picture, 0, box)

    builder.take_rows(table, builder.attempt(read_sheet, table) or (), take)
    return set(pictures)
