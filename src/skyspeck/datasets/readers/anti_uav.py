"""Tracking sets, with at most one drone in a frame: Anti-UAV, and DUT Anti-UAV's sequences."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.builder import Picture, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.footage import Footage, footage_by_name
from skyspeck.datasets.layout import Layout, child
from skyspeck.datasets.readers.voc import DUT_TERMS
from skyspeck.datasets.text import first_rows, numbers, pixel_numbers, read_json, read_rows
from skyspeck.media.video import VIDEO_SUFFIXES

TERMS = "Anti-UAV, by the Anti-UAV team. The project is under MIT; no data terms are stated."
_NUMBER = re.compile(r"\s*(-?[\d.]+|nan)\s*", re.IGNORECASE)
_LABEL_FILES = ("ir_label.json", "rgb_label.json", "infrared.json", "visible.json")


def find(layout: Layout) -> Dataset | None:
    files = [file for file in layout.files(".json") if file.name.lower() in _LABEL_FILES]
    if not files:
        return None
    groups = layout.by_split(files, lambda file: file.parent)
    readers = readers_for(groups, partial(_read_json, layout))
    return Dataset(layout.root, "anti-uav", ["drone"], readers, TERMS)


def find_text_tracks(layout: Layout) -> Dataset | None:
    """A text file for each sequence, with one `x y w h` row for each frame."""
    sources = footage_by_name(layout)
    tracks: dict[str, Path] = {}
    for file in layout.files(".txt"):
        sequence = file.stem.removesuffix("_gt")
        is_named_so = sequence in sources or sequence != file.stem or "annos" in str(file.parent)
        if is_named_so and any(len(row) == 4 for row in first_rows([file])):
            tracks.setdefault(sequence, file)
    if not tracks:
        return None

    def read(builder: SplitBuilder, sequence: str) -> None:
        with Footage(builder, layout, tracks[sequence], sources.get(sequence)) as footage:
            _read_text(builder, tracks[sequence], footage)

    readers = readers_for(layout.by_split(tracks, lambda name: tracks[name].parent), read)
    if all(file.stem.endswith("_gt") for file in tracks.values()):
        return Dataset(layout.root, "dut-anti-uav", ["UAV"], readers, DUT_TERMS)
    return Dataset(layout.root, "anti-uav", ["drone"], readers, TERMS)


def _read_json(layout: Layout, builder: SplitBuilder, file: Path) -> None:
    frames = builder.attempt(_frames_in, file)
    if frames is None:
        return
    camera = file.stem.lower().removesuffix("_label")
    source = child(file.parent, *(camera + suffix for suffix in sorted(VIDEO_SUFFIXES)), camera)
    if source is None and camera == "ir":  # The thermal-only releases keep loose frames.
        source = file.parent
    with Footage(builder, layout, file, source) as footage:
        for index, (exists, box) in enumerate(frames):
            if picture := footage.frame(index):
                builder.at(file, f"frame {index}")
                try:
                    _add_target(builder, picture, exists, box)
                except ValueError as error:
                    builder.report(f"{error}; skipped")


def _add_target(builder: SplitBuilder, picture: Picture, exists: Any, box: Any) -> None:
    if exists in (1, "1"):
        builder.add_xywh(picture, 0, numbers(box, 4))
    elif exists not in (0, "0"):
        raise ValueError(f"`exist` is {exists!r}, and not 0 or 1")
    elif isinstance(box, list) and any(box):
        builder.notes["boxes in frames whose target is marked as absent"] += 1


def _frames_in(file: Path) -> list[tuple[Any, Any]]:
    content = read_json(file)
    try:
        return list(zip(content["exist"], content["gt_rect"], strict=True))
    except (KeyError, TypeError, ValueError) as error:
        raise SkyspeckError(f"{file}: needs `exist` and `gt_rect`, lists of one length") from error


def _read_text(builder: SplitBuilder, file: Path, footage: Footage) -> None:
    index = -1

    def take(fields: list[str]) -> None:
        nonlocal index
        # A heading is not a frame, but a damaged row is one.
        index += index >= 0 or sum(bool(_NUMBER.fullmatch(field)) for field in fields) >= 2
        box = pixel_numbers(fields, 4)
        if (picture := footage.frame(index)) and box[2] > 0 and box[3] > 0:
            builder.add_xywh(picture, 0, box)

    builder.take_rows(file, builder.attempt(read_rows, file) or (), take)
