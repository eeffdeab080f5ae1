"""Which files a detection run reads, and what their results are called."""

import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TypeAlias

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.jobs.folder import SUBFOLDERS, holds_results
from skyspeck.media.address import looks_like_address
from skyspeck.media.images import IMAGE_SUFFIXES, find_files
from skyspeck.media.video import VIDEO_SUFFIXES

Sources: TypeAlias = str | Path | Iterable[str | Path]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_sources(sources: Sources, out: str | Path | None = None) -> list[Path]:
    """The files among `sources`, and the images and videos in its folders, each once, in order.

    In a folder, the results of earlier runs and the output folder `out` are passed over.
    """
    resolved = cache(Path.resolve)
    results = None if out is None else Path(out).resolve()
    files: dict[Path, Path] = {}
    empty: list[str] = []
    for source in map(Path, [sources] if isinstance(sources, str | Path) else sources):
        if looks_like_address(str(source)) and not os.path.exists(source):  # noqa: PTH110
            raise SkyspeckError("a source is no file; for a stream's address, use `skyspeck track`")
        if not source.exists():
            raise SkyspeckError(f"{source}: no such file or folder")
        found = _files_in(source, results) if source.is_dir() else [source]
        if not found:
            empty.append(f"{source}: holds no images or videos")
        for path in found:
            files.setdefault(resolved(path.parent) / path.name, path)
    if not files:
        raise SkyspeckError(empty[0] if empty else "no image, video or folder was given")
    for notice in empty:
        log.warning(notice)
    if results is not None:
        replaced = {results / name for name in SUBFOLDERS if holds_results(results / name)}
        for place, path in files.items() if replaced else ():
            if not replaced.isdisjoint(place.parents):
                raise SkyspeckError(f"{path}: is among the results in {out}; choose another --out")
    return list(files.values())


def _files_in(top: Path, results: Path | None) -> list[Path]:
    @cache
    def passed_over(folder: Path) -> bool:
        if folder == top:
            return False
        return holds_results(folder) or folder.resolve() == results or passed_over(folder.parent)

    every = find_files(top, frozenset({*IMAGE_SUFFIXES, *VIDEO_SUFFIXES}))
    return [path for path in every if not passed_over(path.parent)]


def result_names(files: Sequence[Path]) -> dict[str, str]:
    """For each file's path, a relative name that no other has, even where case is ignored.

    It is the stem, as benchmarks expect. Files that share a stem keep as much of their folders,
    and then of their suffixes, as tells them apart.
    """
    by_stem: defaultdict[str, list[Path]] = defaultdict(list)
    for path in files:
        by_stem[_folded(path.stem)].append(path)
    names: dict[str, str] = {}
    taken = set(by_stem)
    for namesakes in by_stem.values():
        if len(namesakes) == 1:
            names[str(namesakes[0])] = namesakes[0].stem
            continue
        for path, longer in zip(namesakes, _longer_names(namesakes), strict=True):
            numbered = (f"{longer}-{number}" for number in itertools.count(2))
            offers = itertools.chain([longer], numbered)
            names[str(path)] = next(name for name in offers if _folded(name) not in taken)
            taken.add(_folded(names[str(path)]))
    return names


def _longer_names(namesakes: list[Path]) -> Iterator[str]:
    folders = [path.parent.resolve().parts[1:] for path in namesakes]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071 (these are parts, not letters)
    apart = len(set(folders)) == len(folders)
    for path, folder in zip(namesakes, folders, strict=True):
        yield "/".join([*folder[shared:], path.stem if apart else path.name])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
