"""Which files a detection run reads, and what their results are called."""

import itertools
import os
import sqlite3
import unicodedata
import weakref
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.jobs.folder import SUBFOLDERS, holds_results
from skyspeck.media.address import looks_like_address
from skyspeck.media.images import IMAGE_SUFFIXES, walk
from skyspeck.media.video import VIDEO_SUFFIXES

Sources: TypeAlias = str | Path | Iterable[str | Path]

_ENDINGS = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES)
_TABLES = """
    CREATE TABLE files (path BLOB UNIQUE, place BLOB UNIQUE, stem BLOB, name BLOB);
    CREATE INDEX by_stem ON files (stem);
    CREATE TABLE taken (name BLOB PRIMARY KEY) WITHOUT ROWID;
"""


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


class SourceFiles:
    """Files in order, each once, with a name for each one's results.

    They are kept in a temporary database, so a million take no more memory than a thousand. Paths
    are stored as bytes, since a file's name need not be valid Unicode.
    """

    def __init__(self, paths: Iterable[Path], out: str | Path | None = None) -> None:
        self.out, self.has_video = out, False
        self._store = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._store.close)
        self._real = lru_cache(maxsize=4096)(os.path.realpath)
        try:
            self._store.executescript(_TABLES)
            self._count = self._store.executemany(
                "INSERT OR IGNORE INTO files VALUES (?, ?, ?, NULL)", map(self._row, paths)
            ).rowcount
            self._name_namesakes()
        except sqlite3.OperationalError as error:
            raise SkyspeckError(f"the list of sources does not fit in TMPDIR ({error})") from error

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Path]:
        for (path,) in self._store.execute("SELECT path FROM files ORDER BY rowid"):
            yield Path(os.fsdecode(path))

    def name_of(self, source: str) -> str:
        """A relative name that no other file has, even where case is ignored.

        It is the stem, as benchmarks expect. Files that share a stem keep as much of their folders,
        and then of their suffixes, as tells them apart.
        """
        rows = self._store.execute("SELECT name FROM files WHERE path = ?", [os.fsencode(source)])
        (name,) = rows.fetchone()
        return os.fsdecode(name) if name else Path(source).stem

    def first_within(self, folder: Path) -> Path | None:
        """A file that lies under the resolved path `folder`."""
        start = os.fsencode(f"{folder}{os.sep}")
        query = "SELECT path FROM files WHERE substr(place, 1, ?) = ?"
        row = self._store.execute(query, [len(start), start]).fetchone()
        return row and Path(os.fsdecode(row[0]))

    def _row(self, path: Path) -> tuple[bytes, bytes, bytes]:
        self.has_video |= is_video(path)
        folder, name = os.path.split(path)
        place = f"{self._real(folder).rstrip(os.sep)}{os.sep}{name}"
        return os.fsencode(path), os.fsencode(place), _folded(path.stem)

    def _name_namesakes(self) -> None:
        run = self._store.execute
        run("INSERT OR IGNORE INTO taken SELECT stem FROM files ORDER BY stem")
        for (stem,) in run("SELECT stem FROM files GROUP BY stem HAVING count(*) > 1"):
            query = "SELECT rowid, place FROM files WHERE stem = ? ORDER BY rowid"
            namesakes = {row: Path(os.fsdecode(place)) for row, place in run(query, [stem])}
            for row, longer in zip(namesakes, _longer_names(namesakes.values()), strict=True):
                numbered = (f"{longer}-{number}" for number in itertools.count(2))
                name = next(filter(self._claim, itertools.chain([longer], numbered)))
                run("UPDATE files SET name = ? WHERE rowid = ?", [os.fsencode(name), row])

    def _claim(self, name: str) -> bool:
        added = self._store.execute("INSERT OR IGNORE INTO taken VALUES (?)", [_folded(name)])
        return added.rowcount > 0


def find_sources(sources: Sources, out: str | Path | None = None) -> SourceFiles:
    """The files among `sources`, and the images and videos in its folders, each once, in order.

    In a folder, the results of earlier runs and the output folder `out` are passed over.
    """
    if isinstance(sources, SourceFiles) and sources.out == out:
        return sources
    results = None if out is None else Path(out).resolve()
    empty: list[str] = []

    def paths() -> Iterator[Path]:
        for source in map(Path, [sources] if isinstance(sources, str | Path) else sources):
            if looks_like_address(str(source)) and not os.path.exists(source):  # noqa: PTH110
                raise SkyspeckError("a source is no file; for a stream, use `skyspeck track`")
            if not source.exists():
                raise SkyspeckError(f"{source}: no such file or folder")
            found = _files_in(source, results) if source.is_dir() else iter([source])
            if (first := next(found, None)) is None:
                empty.append(f"{source}: holds no images or videos")
            else:
                yield from itertools.chain([first], found)

    if not (files := SourceFiles(paths(), out)):
        raise SkyspeckError(empty[0] if empty else "no image, video or folder was given")
    for notice in empty:
        log.warning(notice)
    for replaced in (results / name for name in SUBFOLDERS) if results else ():
        if holds_results(replaced) and (path := files.first_within(replaced)):
            raise SkyspeckError(f"{path}: is among the results in {out}; choose another --out")
    return files


def _files_in(top: Path, results: Path | None) -> Iterator[Path]:
    passed_over = None
    for folder, names in walk(top):
        if passed_over and folder.is_relative_to(passed_over):
            continue
        if folder != top and (holds_results(folder) or folder.resolve() == results):
            passed_over = folder
        else:
            yield from (folder / name for name in names if name.lower().endswith(_ENDINGS))


def _longer_names(namesakes: Iterable[Path]) -> Iterator[str]:
    places = [(place.parts[1:-1], place) for place in namesakes]
    folders = [folder for folder, _ in places]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071 (these are parts, not letters)
    apart = len(set(folders)) == len(folders)
    for folder, place in places:
        yield "/".join([*folder[shared:], place.stem if apart else place.name])


def _folded(name: str) -> bytes:
    return unicodedata.normalize("NFC", name).casefold().encode(errors="surrogatepass")
