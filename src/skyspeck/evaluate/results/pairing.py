"""Which sample each saved result belongs to."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import Path

import numpy as np

from skyspeck.core.arrays import Floats
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample


@dataclass(frozen=True, slots=True)
class Picture:
    """The saved detections of one image or frame."""

    name: str
    """A path or its end, with any suffix or none."""
    rows: Floats
    """(n, 6) x1, y1, x2, y2, score and class."""
    frame: int | None = None
    size: tuple[int, int] | None = None


@dataclass(frozen=True)
class Saved:
    format: str
    names: Sequence[str]
    pictures: Sequence[Picture]
    relative: bool = False
    """Coordinates are shares of the image's sides."""
    ranked: bool = False
    """The order of the rows is part of the result."""
    whole_names: bool = False
    """Every folder in a picture's name must be in its sample's path."""


@dataclass(frozen=True)
class Results:
    format: str
    found: list[Detections]
    """Parallel to the samples."""
    notes: list[str]


def first_faulty(rows: Floats) -> tuple[int, str] | None:
    """The first of (n, 6) rows that is no detection, and why."""
    faults = {
        "a number is not finite, or is far too large": ~np.all(np.abs(rows) < 1e9, axis=1),
        "the box has a negative width or height": np.any(rows[:, 2:4] < rows[:, :2], axis=1),
    }
    return next(((int(bad.argmax()), cause) for cause, bad in faults.items() if bad.any()), None)


def _backwards(name: str) -> tuple[str, ...]:
    """A path's parts from its end, however its system spells separators and accents."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return tuple(part for part in reversed(parts) if part not in ("", "."))


def _spellings(name: str) -> Iterable[str]:
    return dict.fromkeys([name, name.rpartition(".")[0] or name])


class _Index:
    """Results come from other machines and folders, so only the ends of paths can agree."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.folders: list[tuple[str, ...]] = []
        self._named: dict[tuple[str, int | None], list[int]] = defaultdict(list)
        self._within = cache(self._within_folders)
        folder_of = cache(lambda folder: _backwards(str(folder.absolute())))
        for index, sample in enumerate(samples):
            self.folders.append(folder_of(sample.path.parent))
            for name in _spellings(unicodedata.normalize("NFC", sample.path.name)):
                self._named[name, sample.frame].append(index)

    def matches(self, parts: tuple[str, ...], frame: int | None) -> list[int]:
        """The samples of that name which share the most folders with it."""
        keys = [(name, frame) for part in parts[:1] for name in _spellings(part)]
        key = next((key for key in keys if key in self._named), None)
        found = self._named[key] if key else []
        for depth in range(1, len(parts)):
            if len(found) < 2 or not (fewer := self._within(key, parts[1:depth]).get(parts[depth])):
                break
            found = fewer
        return found

    def _within_folders(
        self, key: tuple[str, int | None], folders: tuple[str, ...]
    ) -> dict[str, list[int]]:
        """The namesakes in these folders, by the next folder up."""
        depth, groups = len(folders), defaultdict(list)
        for index in self._within(key, folders[:-1])[folders[-1]] if folders else self._named[key]:
            groups["".join(self.folders[index][depth : depth + 1])].append(index)
        return groups


def _owners(path: Path, saved: Saved, samples: Sequence[Sample]) -> dict[int, Picture]:
    index = _Index(samples)
    claims = []
    deepest: dict[tuple[str, ...], int] = defaultdict(int)
    for picture in saved.pictures:
        parts = _backwards(picture.name)
        if found := index.matches(parts, picture.frame):
            folder = index.folders[found[0]]
            depth = sum(takewhile(bool, map(eq, parts[1:], folder)))
            claims.append((picture, found, depth, depth == len(parts) - 1))
            if len(found) == 1:
                deepest[folder] = max(deepest[folder], depth)
    owners: dict[int, Picture] = {}
    for picture, found, depth, whole in claims:
        # Beside results for val/2.jpg, those for train/1.jpg are not val/1.jpg's.
        closer = (deepest[index.folders[each]] > depth for each in found)
        if not whole and (saved.whole_names or any(closer)):
            continue
        first = samples[found[0]].path
        if len(found) > 1:
            second = samples[found[1]].path
            raise SkyspeckError(f"{path}: {picture.name} could be for {first} or {second}")
        if (earlier := owners.setdefault(found[0], picture)) is not picture:
            both = f"{earlier.name} and {picture.name}"
            raise SkyspeckError(f"{path}: has two results for {first}: {both}")
    return owners


def pair_up(path: Path, saved: Saved, samples: Sequence[Sample]) -> Results:
    owners = _owners(path, saved, samples)
    if saved.pictures and not owners:
        raise SkyspeckError(
            f"{path}: none of its images, such as {saved.pictures[0].name}, is in the split,"
            f" which has {samples[0].path.name} for one; check the data set and --split"
        )
    nothing, names, found = Picture("", np.zeros((0, 6))), tuple(saved.names), []
    for index, sample in enumerate(samples):
        picture, size = owners.get(index, nothing), (sample.width, sample.height)
        if picture.size not in (None, size):
            sizes = "{}x{}, and the image is {}x{}".format(*picture.size or (), *size)
            raise SkyspeckError(f"{path}: the result for {picture.name} was made at {sizes}")
        rows = picture.rows
        rows = rows if saved.ranked else rows[np.argsort(-rows[:, 4], kind="stable")]
        boxes = rows[:, :4] * (size * 2) if saved.relative else rows[:, :4]
        columns = boxes, rows[:, 4], rows[:, 5].astype(int)
        found.append(Detections(*columns, names, *size, str(sample.path), sample.frame))

    notes = []
    if lacking := len(samples) - len(owners):
        example = next(sample for index, sample in enumerate(samples) if index not in owners)
        notes.append(
            f"no results for {lacking:,} of {len(samples):,} images, such as"
            f" {example.path.name}; they count as nothing found"
        )
    if spare := len(saved.pictures) - len(owners):
        notes.append(f"the results for {spare:,} images outside the split are not scored")
    return Results(saved.format, found, notes)
