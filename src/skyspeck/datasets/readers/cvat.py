"""CVAT's XML 1.1, for images and for video."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.builder import Picture, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.footage import Footage, frame_number
from skyspeck.datasets.layout import Layout, split_named
from skyspeck.datasets.lookup import ImageIndex, add_match
from skyspeck.datasets.text import numbers, opening, read_xml, stated_size
from skyspeck.media.images import IMAGE_SUFFIXES
from skyspeck.media.video import VIDEO_SUFFIXES

_ROOT = re.compile(r"<annotations[\s>]")


class _Export(NamedTuple):
    """One file's share of one split."""

    file: Path
    split: str
    root: Any
    elements: list[Any]


def find(layout: Layout) -> Dataset | None:
    # An export is one file, or one for each split: never a folder full of them.
    xml = (list(layout.files_in(folder, [".xml"]))[:200] for folder in layout.folders)
    roots = {file: read_xml(file) for files in xml for file in files if _ROOT.search(opening(file))}
    if not roots:
        return None
    names = dict.fromkeys(name for root in roots.values() for name in _class_names(root) if name)
    labels = {name: number for number, name in enumerate(names)}
    index = ImageIndex(layout)
    groups: dict[str, list[_Export]] = {}
    for file, root in roots.items():
        own = layout.split_of(file.with_suffix(""))
        by_split: dict[str, list[Any]] = {}
        for element in (*root.findall("image"), *root.findall("track")):
            by_split.setdefault(split_named(element.get("subset", "")) or own, []).append(element)
        for split, elements in (by_split or {own: []}).items():
            groups.setdefault(split, []).append(_Export(file, split, root, elements))

    def read(builder: SplitBuilder, export: _Export) -> None:
        source = _footage_source(layout, export)
        has_video = source is not None and source.is_file()
        if any(element.tag == "track" for element in export.elements) or (
            has_video and not any(index.matches(*_named(export, e)) for e in export.elements)
        ):
            _read_frames(builder, layout, export, source, labels)
            return
        for image in export.elements:
            builder.at(export.file, image.line)
            size = stated_size(image.get("width"), image.get("height"))
            matches = index.matches(*_named(export, image))
            if picture := add_match(builder, image.get("name", ""), matches, size):
                for shape in image:
                    builder.at(export.file, shape.line)
                    _add_shape(builder, picture, shape, labels.get(shape.get("label")))

    return Dataset(layout.root, "cvat", names, readers_for(groups, read))


def _named(export: _Export, image: Any) -> tuple[str, Path, str]:
    return image.get("name", ""), export.file, export.split


def _class_names(root: Any) -> list[str]:
    declared = [label.findtext("name") for label in root.iterfind("meta//labels/label")]
    return declared + [element.get("label") for element in root.iter()]


def _footage_source(layout: Layout, export: _Export) -> Path | None:
    """The video that the file names, or else the folder of frames exported with it."""
    here = export.file.parent
    named = (export.root.findtext("meta//source") or "").strip()
    videos = list(layout.files(*VIDEO_SUFFIXES))
    beside = [video for video in videos if video.parent == here]
    fitting = [video for video in beside + videos if video.name == named]
    if not fitting and len(beside) == 1:
        fitting = beside
    folders = (folder for folder in layout.folders if folder.is_relative_to(here))
    frames = (folder for folder in folders if layout.holds(folder, IMAGE_SUFFIXES))
    return next(iter(fitting), None) or next(frames, None)


def _read_frames(
    builder: SplitBuilder,
    layout: Layout,
    export: _Export,
    source: Path | None,
    labels: dict[str, int],
) -> None:
    if len(export.root.findall("meta/project/tasks/task")) > 1:
        raise SkyspeckError(f"{export.file}: joins several videos; export each task by itself")
    with Footage(builder, layout, export.file, source, first=0) as footage:
        for index in footage.images or _labelled_range(export.root):
            footage.frame(index)
        for element in export.elements:
            for shape in element:
                if shape.get("outside") == "1":  # Marks where a track ends.
                    continue
                builder.at(export.file, shape.line)
                number = frame_number(shape.get("frame") or element.get("name", ""))
                if number is None:
                    builder.report("the shape names no frame; skipped")
                elif picture := footage.frame(number):
                    label = labels.get(shape.get("label") or element.get("label"))
                    _add_shape(builder, picture, shape, label)


def _labelled_range(root: Any) -> range:
    """The frames that were shown for labelling. Those among them without a box are background."""
    start, stop, step = (
        frame_number(root.findtext(f"meta//{tag}") or "")
        for tag in ("start_frame", "stop_frame", "frame_filter")
    )
    return range(0) if stop is None else range(start or 0, min(stop, 10**7) + 1, step or 1)


def _add_shape(builder: SplitBuilder, picture: Picture, shape: Any, label: int | None) -> None:
    try:
        box = _outline(shape)
        if label is None:
            raise ValueError("the shape has no label")
        builder.add_box(picture, label, *box)
    except ValueError as error:
        builder.report(f"{error}; skipped")


def _outline(shape: Any) -> tuple[float, ...]:
    """The upright box around a shape."""

    def values(*keys: str) -> list[float]:
        return numbers([shape.get(key) for key in keys])

    if shape.tag == "polygon":
        points = numbers(re.split("[,;]", shape.get("points", "")))
        return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return left, top, left + width, top + height
    angle = math.radians(*numbers([shape.get("rotation", 0)]))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "box":
        x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
        x, y, a, b = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
        reach_x, reach_y = a * cos + b * sin, a * sin + b * cos
    elif shape.tag == "ellipse":
        x, y, a, b = values("cx", "cy", "rx", "ry")
        reach_x, reach_y = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    else:
        raise ValueError(f"<{shape.tag}> does not outline an object")
    return x - reach_x, y - reach_y, x + reach_x, y + reach_y
