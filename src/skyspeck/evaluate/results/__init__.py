"""Reads saved detections, ours or another tool's, and lines them up with a split's samples.

A fault stops the reading: a score of part of a file would be taken for the score of all of it.
"""

from collections.abc import Sequence
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample
from skyspeck.datasets import Dataset
from skyspeck.evaluate.results import documents, text
from skyspeck.evaluate.results.pairing import Results, pair_up
from skyspeck.media.images import find_files

__all__ = ["Results", "read_results"]

_USUAL_FILES = ("detections.jsonl", "results.json", "predictions.json")


def read_results(
    path: str | Path,
    dataset: Dataset,
    split: str,
    samples: Sequence[Sample] | None = None,
    first_category: int | None = None,
) -> Results:
    """The detections in a file or folder, for each of `samples`: by default, the whole split.

    `first_category` is the `category_id` of the data's first class, for COCO results that do not
    name their classes.
    """
    path = Path(path)
    files = _files(path)
    suffix = files[0].suffix.lower()
    if suffix == ".txt":
        saved = text.read(files, dataset.names)
    elif suffix in (".jsonl", ".ndjson"):
        saved = documents.read_lines(files[0])
    elif suffix == ".json":
        saved = documents.read_coco(files[0], dataset, split, first_category)
    else:
        raise SkyspeckError(f"{path}: results must be .json, .jsonl, or a folder of .txt files")
    return pair_up(path, saved, dataset.split(split) if samples is None else samples)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise SkyspeckError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    if usual := [path / name for name in _USUAL_FILES if (path / name).is_file()]:
        return usual[:1]
    if texts := [file for file in find_files(path, [".txt"]) if file.name != text.CLASSES]:
        return texts
    others = list(find_files(path, [".json", ".jsonl"]))
    if len(others) > 1:
        raise SkyspeckError(f"{path}: has {others[0].name} and {others[1].name}; name one of them")
    if not others:
        raise SkyspeckError(f"{path}: holds no results (.txt, .json or .jsonl)")
    return others
