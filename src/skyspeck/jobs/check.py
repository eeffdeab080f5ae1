"""Reads a whole data set, and says what it holds and what is wrong with it."""

import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder
from skyspeck.core.progress import tracked
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.datasets import Dataset, Problem, open_dataset
from skyspeck.datasets.builder import NO_IMAGE
from skyspeck.datasets.duplicates import SIDE, Thumbnails, near_duplicates, thumbnail
from skyspeck.datasets.statistics import Counts, ObjectSizes
from skyspeck.media.samples import read_sample
from skyspeck.report.contact_sheet import write_contact_sheet

SHEET = "contact-sheet.jpg"
PROBLEMS = "problems.txt"


class Duplicate(NamedTuple):
    split: str
    sample: Sample
    other_split: str
    other: Sample

    def __str__(self) -> str:
        first, second = _name(self.sample), _name(self.other)
        return f"{first} ({self.split}) looks like {second} ({self.other_split})"

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"split": split, "file": str(sample.path), "frame": sample.frame}
            for split, sample in (self[:2], self[2:])
        ]


@dataclass(frozen=True)
class Findings:
    dataset: Dataset
    splits: dict[str, Counts]
    sizes: ObjectSizes
    problems: list[Problem]
    notes: Counter[str]
    duplicates: list[Duplicate] | None
    """None when no picture was decoded."""
    folder: Path | None
    """Where the contact sheet and the list of problems are."""
    contact_sheet: Path | None

    def to_json(self) -> dict[str, Any]:
        orphans = (problem for problem in self.problems if NO_IMAGE in problem.cause)
        pairs = self.duplicates
        return {
            "path": str(self.dataset.path),
            "format": self.dataset.format,
            "terms": self.dataset.terms,
            "classes": list(self.dataset.names),
            "splits": {name: asdict(counts) for name, counts in self.splits.items()},
            "sizes": self.sizes.to_json() if len(self.sizes) else None,
            "problems": [{**asdict(each), "file": str(each.file)} for each in self.problems],
            "labels_without_images": list(dict.fromkeys(str(each.file) for each in orphans)),
            "notes": dict(self.notes),
            "near_duplicates": None if pairs is None else [pair.to_json() for pair in pairs],
            "contact_sheet": self.contact_sheet and str(self.contact_sheet),
        }


def check_dataset(
    data: str | Path | Dataset,
    out: str | Path | None = None,
    *,
    pictures: bool = True,
    overwrite: bool = False,
) -> Findings:
    """Without `pictures`, only labels and image headers are read, and nothing is written."""
    dataset = data if isinstance(data, Dataset) else open_dataset(data)
    folder = _results_folder(dataset, out, overwrite) if pictures else None
    splits: dict[str, list[Sample]] = {}
    faults: list[Problem] = []
    notes: Counter[str] = Counter()
    for name in dataset.splits:
        try:
            split = dataset.read(name)
        except SkyspeckError as error:
            faults.append(Problem.from_error(dataset.path, error))
        else:
            splits[name] = split.samples
            notes += split.notes
    counts = {name: Counts.of(samples, dataset.names) for name, samples in splits.items()}
    sizes = ObjectSizes([sample for samples in splits.values() for sample in samples])
    problems = [*faults, *dataset.problems]
    if folder is None:
        return Findings(dataset, counts, sizes, problems, notes, None, None, None)

    thumbnails: dict[str, Thumbnails] = {}
    for name, samples in splits.items():
        splits[name], thumbnails[name] = _decode(name, samples, problems)
    duplicates = [
        Duplicate(later, splits[later][index], earlier, splits[earlier][match])
        for earlier, later in combinations(splits, 2)
        for index, match in enumerate(near_duplicates(thumbnails[later], thumbnails[earlier]))
        if match >= 0
    ]
    lines = "".join(f"{line}\n" for line in (*problems, *duplicates))
    (folder / PROBLEMS).write_text(lines, encoding="utf-8", errors="backslashreplace")
    if not any(splits.values()):
        return Findings(dataset, counts, sizes, problems, notes, None, folder, None)
    pairs = [(pair.sample, pair.other) for pair in duplicates]
    sheet = write_contact_sheet(folder / SHEET, splits, dataset.names, pairs)
    return Findings(dataset, counts, sizes, problems, notes, duplicates, folder, sheet)


def _name(sample: Sample) -> str:
    return str(sample.path) if sample.frame is None else f"{sample.path} frame {sample.frame}"


def _results_folder(dataset: Dataset, out: str | Path | None, overwrite: bool) -> Path:
    home = dataset.path if dataset.path.is_dir() else dataset.path.parent
    if out is None and dataset.format != "mix" and Path.cwd().is_relative_to(home.resolve()):
        return Path(tempfile.mkdtemp(prefix="skyspeck-check-"))  # runs/ would be among the data.
    return output_folder(out, "check", overwrite)


def _decode(
    split: str, samples: list[Sample], problems: list[Problem]
) -> tuple[list[Sample], Thumbnails]:
    """The samples that decode, and their thumbnails. The others are added to `problems`."""

    def shrink(sample: Sample) -> Thumbnails | Problem | None:
        if not sample.path.exists():  # Its reader has said so.
            return None
        try:
            return thumbnail(read_sample(sample, 2 * SIDE / min(sample.width, sample.height)))
        except SkyspeckError as error:
            return Problem.from_error(sample.path, error)

    good: list[Sample] = []
    broken: dict[Path, Problem] = {}
    thumbnails = np.empty((len(samples), SIDE, SIDE), np.uint8)
    results = tracked(threaded_map(shrink, samples), f"Decoding {split}", len(samples))
    for sample, result in zip(samples, results, strict=True):
        if isinstance(result, Problem):
            broken.setdefault(sample.path, result)
        elif result is not None:
            thumbnails[len(good)] = result
            good.append(sample)
    problems += broken.values()
    return good, thumbnails[: len(good)]
