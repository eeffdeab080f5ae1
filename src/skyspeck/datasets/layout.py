"""What a data set's folder holds, and what its names say about splits."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from skyspeck.media.images import IMAGE_SUFFIXES, walk

Item = TypeVar("Item")

SPLITS = ("train", "val", "test")
_SPLIT_WORD = (
    r"(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)"
    r"(?:[-_. ]?(?:dev|set|data|images|labels|annotations|coco|\d{4}))*"
)
_ENDS_IN_SPLIT = re.compile(rf"(?:^|[-_. ]){_SPLIT_WORD}$", re.IGNORECASE)
_IS_SPLIT = re.compile(rf"(?:visdrone.*-)?{_SPLIT_WORD}", re.IGNORECASE)


def split_named(*names: str) -> str | None:
    """The split in the last name that has one: `valid`, `instances_val2017`, `X-test-dev`."""
    for name in reversed(names):
        if match := _ENDS_IN_SPLIT.search(name):
            return "".join(match.groups("")).lower()
    return None


def stem_key(name: str) -> str:
    """What an image and its label file have in common, however each system spells accents."""
    return unicodedata.normalize("NFC", name.rpartition(".")[0] or name)


class Layout:
    """The files under a folder, listed once for all readers."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = dict(walk(root))
        own = root.resolve().name
        self._own_split = split_named(own) if _IS_SPLIT.fullmatch(own) else None

    def files(self, *suffixes: str) -> Iterator[Path]:
        for folder in self.folders:
            yield from self.files_in(folder, suffixes)

    def files_in(self, folder: Path | None, suffixes: Collection[str]) -> Iterator[Path]:
        endings = tuple(suffixes)
        if folder is not None:
            names = self.folders.get(folder, ())
            yield from (folder / name for name in names if name.lower().endswith(endings))

    def images_in(self, folder: Path | None) -> Iterator[Path]:
        return self.files_in(folder, IMAGE_SUFFIXES)

    def holds(self, folder: Path | None, suffixes: Collection[str]) -> bool:
        return any(self.files_in(folder, suffixes))

    def named(self, *names: str) -> list[Path]:
        """The folders with one of these lower-case names, in any letter case."""
        return [folder for folder in self.folders if folder.name.lower() in names]

    def split_in(self, place: Path) -> str | None:
        """The split that a path under the root names, if any."""
        return split_named(*place.parts[len(self.root.parts) :])

    def split_of(self, place: Path) -> str:
        """The same, but data that names no split is for training."""
        return self.split_in(place) or self._own_split or "train"

    def by_split(
        self, items: Iterable[Item], place: Callable[[Item], Path]
    ) -> dict[str, list[Item]]:
        groups: dict[str, list[Item]] = {}
        for item in items:
            groups.setdefault(self.split_of(place(item)), []).append(item)
        return groups


def child(folder: Path, *names: str) -> Path | None:
    """The entry of `folder` with the first of these lower-case names, in any letter case."""
    entries = {entry.name.lower(): entry for entry in folder.iterdir()} if folder.is_dir() else {}
    return next((entries[name] for name in names if name in entries), None)


def by_stem(files: Iterable[Path]) -> dict[str, Path]:
    return {stem_key(file.name): file for file in files}
