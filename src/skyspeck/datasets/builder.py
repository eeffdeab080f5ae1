"""Gathers what a reader finds into samples. Every format's boxes pass the same checks here."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np

from skyspeck.core.arrays import Boxes, Floats, Mask
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample
from skyspeck.datasets.layout import by_stem, stem_key
from skyspeck.datasets.text import Rows, read_rows
from skyspeck.media.images import Header, read_header

Content = TypeVar("Content")

IGNORED = -1
"""In place of a class: the box is a region whose objects are unlabelled."""
NO_IMAGE = "has no image"
NO_LABELS = "has no labels; left out"
_ROUNDING = 0.51
"""Pixels by which rounded coordinates may pass the edge without remark."""


@dataclass(frozen=True, slots=True)
class Problem:
    file: Path
    line: int | None
    cause: str
    unreadable: bool = False
    """The whole file is broken."""

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.cause}"

    @classmethod
    def from_error(cls, file: Path, error: SkyspeckError) -> Self:
        """Take a "file: cause" or "file:line: cause" message apart."""
        if not str(error).startswith(f"{file}:"):
            return cls(file, None, str(error), True)
        line, _, cause = str(error).removeprefix(str(file)).partition(": ")
        return cls(file, int(line[1:]) if line[1:].isdecimal() else None, cause, True)


@dataclass
class Split:
    samples: list[Sample]
    problems: list[Problem] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    """Counts of what the format allows but a user may not expect."""
    image_ids: dict[Path, str] = field(default_factory=dict)
    """What a COCO file calls each image, and so what other tools' results call it."""


class Picture(NamedTuple):
    """An image or frame that takes boxes. Its size is the one that its labels are drawn on."""

    number: int
    width: int
    height: int


class SplitBuilder:
    """Rows go into one flat table, so that the checks run once for a whole split."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.notes: Counter[str] = Counter()
        self.image_ids: dict[Path, str] = {}
        self.clips_boxes = True
        self._images: list[tuple[Path, Header, int | None]] = []
        self._drawn_at: dict[int, tuple[int, int]] = {}
        self._table = array("d")
        self._files: list[Path] = []
        self._line = 0
        self._items: dict[int, str] = {}

    def at(self, file: Path, line: int | str = 0) -> None:
        """Say where the next boxes come from: a line, or a named item in a file without lines."""
        if not self._files or self._files[-1] is not file:
            self._files.append(file)
        if isinstance(line, str):
            self._line = -1 - len(self._items)
            self._items[self._line] = line
        else:
            self._line = line

    def report(self, cause: str) -> None:
        """Note a problem at the current place."""
        self.problems.append(self._problem(len(self._files) - 1, self._line, cause))

    def add_image(self, path: Path, stated: tuple[int, int] | None = None) -> Picture | None:
        """None if the image is unusable. `stated` is its size according to its labels."""
        header = self.attempt(read_header, path)
        if header is None:
            return None
        size = header[:2]
        if stated and min(stated) > 0 and stated != size:
            sizes = "{} is {}x{}, not {}x{} as stated".format(path.name, *size, *stated)
            if stated != size[::-1]:
                self.report(f"{sizes}; its boxes were scaled to fit")
            elif header.orientation < 5:
                self.report(f"{sizes}; it was left out, since the way to turn it is unknown")
                return None
            self._drawn_at[len(self._images)] = stated
        return self.add_frame(path, header)

    def add_frame(self, path: Path, header: Header, frame: int | None = None) -> Picture:
        """Add a picture whose size is already known."""
        self._images.append((path, header, frame))
        return Picture(len(self._images) - 1, header.width, header.height)

    def add_box(
        self, picture: Picture, label: int, x1: float, y1: float, x2: float, y2: float
    ) -> None:
        place = len(self._files) - 1
        self._table.fromlist([picture.number, label, x1, y1, x2, y2, place, self._line])

    def add_xywh(self, picture: Picture, label: int, box: Sequence[float]) -> None:
        left, top, width, height = box
        self.add_box(picture, label, left, top, left + width, top + height)

    def attempt(self, read: Callable[[Path], Content], file: Path) -> Content | None:
        """What `read` makes of a file, or None once the reason is reported."""
        try:
            return read(file)
        except SkyspeckError as error:
            self.problems.append(Problem.from_error(file, error))
            return None

    def take_rows(self, file: Path, rows: Rows, take: Callable[[list[str]], None]) -> None:
        """Give each row's fields to `take`, which refuses a row by raising ValueError."""
        self.at(file)
        for self._line, fields in rows:
            try:
                take(fields)
            except ValueError as error:
                self.report(f"{error}; skipped")

    def add_labelled(
        self, image: Path, labels: Path, take: Callable[[Picture, list[str]], None]
    ) -> Picture | None:
        """Add an image with its own text file. If that is unreadable, the image is left out."""
        rows = self.attempt(read_rows, labels)
        if rows is None or not (picture := self.add_image(image)):
            return None
        self.take_rows(labels, rows, partial(take, picture))
        return picture

    def paired(self, images: Iterable[Path], labels: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
        """Pair files by stem, and report those of either kind that stay single."""
        waiting, used = by_stem(labels), set()
        for image in images:
            if (key := stem_key(image.name)) in waiting:
                used.add(key)
                yield image, waiting[key]
            else:
                self.problems.append(Problem(image, None, NO_LABELS))
        self.lack_images(file for key, file in waiting.items() if key not in used)

    def lack_images(self, labels: Iterable[Path]) -> None:
        self.problems.extend(Problem(file, None, NO_IMAGE) for file in labels)

    def finish(self) -> Split:
        table: Floats = np.frombuffer(self._table).reshape(-1, 8)
        table = table[np.argsort(table[:, 0], kind="stable")]
        for number, stated in self._drawn_at.items():
            start, stop = np.searchsorted(table[:, 0], [number, number + 1])
            _reframe(table[start:stop, 2:6], stated, self._images[number][1])
        table = self._checked(table)
        objects, regions = table[table[:, 1] != IGNORED], table[table[:, 1] == IGNORED]
        boxes, classes = objects[:, 2:6].astype(np.float32), objects[:, 1].astype(np.int64)
        ignored = regions[:, 2:6].astype(np.float32)
        samples = [
            Sample(path, header.width, header.height, boxes[own], classes[own], ignored[its], frame)
            for (path, header, frame), own, its in zip(
                self._images, self._slices(objects), self._slices(regions), strict=True
            )
        ]
        problems = sorted(self.problems, key=lambda problem: (str(problem.file), problem.line or 0))
        return Split(samples, problems, self.notes, self.image_ids)

    def _slices(self, table: Floats) -> Iterator[slice]:
        ends = np.searchsorted(table[:, 0], np.arange(len(self._images) + 1)).tolist()
        return map(slice, ends, ends[1:])

    def _checked(self, table: Floats) -> Floats:
        sizes = np.array([header[:2] for _, header, _ in self._images], float).reshape(-1, 2)
        boxes, is_object = table[:, 2:6], table[:, 1] != IGNORED
        inside = boxes.clip(0, np.tile(sizes, 2)[table[:, 0].astype(int)])
        kept = np.ones(len(table), bool)
        for faulty, cause in (
            (~(np.abs(boxes) < 1e9).all(1), "the box's numbers are not finite"),
            (~_has_area(boxes), "the box has no width or no height"),
            (~_has_area(inside) & self.clips_boxes, "the box lies outside the image"),
        ):
            self._report_rows(table[faulty & kept], f"{cause}; skipped")
            kept &= ~faulty
        if self.clips_boxes:
            # Ignored regions stay as drawn, which is how the benchmarks' protocols read them.
            own = kept & is_object
            over = (np.abs(inside[own] - boxes[own]) > _ROUNDING).any(1)
            self._report_rows(table[own][over], "the box crosses the image's edge; clipped")
            np.copyto(boxes, inside, where=own[:, None])
        table = table[kept]
        self._report_rows(_repeats(table[table[:, 1] != IGNORED]), "repeats an earlier box; kept")
        return table

    def _report_rows(self, rows: Floats, cause: str) -> None:
        for file, line in rows[:, 6:].astype(int).tolist():
            self.problems.append(self._problem(file, line, cause))

    def _problem(self, file: int, line: int, cause: str) -> Problem:
        if line < 0:
            return Problem(self._files[file], None, f"{self._items[line]}: {cause}")
        return Problem(self._files[file], line or None, cause)


def _has_area(boxes: Boxes) -> Mask:
    return (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])


def _repeats(table: Floats) -> Floats:
    """The rows with the image, class and box of an earlier row."""
    keys = np.ascontiguousarray(table[:, :6]).view("V48").ravel()
    return np.delete(table, np.unique(keys, return_index=True)[1], axis=0)


def _reframe(boxes: Boxes, stated: tuple[int, int], header: Header) -> None:
    """Move boxes, in place, from a picture of the stated size onto the upright one."""
    width, height, orientation = header
    if stated != (height, width):
        boxes *= np.tile([width / stated[0], height / stated[1]], 2)
        return
    boxes[:] = boxes[:, [1, 0, 3, 2]]
    if orientation in (6, 7):
        boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
    if orientation in (7, 8):
        boxes[:, [1, 3]] = height - boxes[:, [3, 1]]
