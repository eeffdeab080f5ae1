"""Writes any data set that skyspeck reads as a YOLO or COCO folder, images included."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder
from skyspeck.core.progress import log, tracked
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.datasets import Dataset, Problem, open_dataset
from skyspeck.datasets.layout import stem_key
from skyspeck.datasets.statistics import Counts
from skyspeck.datasets.writers import WRITERS, Splits
from skyspeck.media.images import read_header, write_image
from skyspeck.media.samples import read_sample

_ENTRIES = ("images", "labels", "annotations", "data.yaml")
_MARKER = ".skyspeck-convert"
"""Only a folder with this file has its entries replaced."""


@dataclass(frozen=True)
class Converted:
    folder: Path
    splits: dict[str, Counts]
    problems: list[Problem]


def convert_dataset(
    data: str | Path | Dataset,
    out: str | Path | None = None,
    *,
    format: str = "yolo",
    make_val: bool = False,
    overwrite: bool = False,
) -> Converted:
    """With `make_val`, a set that has no val split gets the one that training would make."""
    write_labels = WRITERS.get(format.lower())
    if write_labels is None:
        raise SkyspeckError(f"--format {format}: choose from {', '.join(WRITERS)}")
    dataset = data if isinstance(data, Dataset) else open_dataset(data)
    usable = [name for name in dataset.splits if dataset.read(name).samples] or dataset.splits
    splits = {name: dataset.split(name) for name in usable}
    for name in (name for name in dataset.splits if name not in usable):
        log.warning("warning: %s: its %s split has no usable images", dataset.path, name)
    if make_val:
        train, val = dataset.train_val()
        splits = {"train": train, "val": val} | {k: v for k, v in splits.items() if k == "test"}
    folder = _destination(dataset, splits, out, overwrite)
    failures: dict[Path, Problem] = {}
    # Built aside and then moved in, so that a failure leaves an earlier conversion whole.
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as temporary:
        scratch = Path(temporary)
        for name, samples in splits.items():
            splits[name] = _place_images(samples, scratch / "images" / name, failures)
        if not any(splits.values()):
            raise SkyspeckError(f"nothing was converted; {next(iter(failures.values()))}")
        write_labels(scratch, splits, dataset.names, dataset.terms)
        for entry in _ENTRIES:
            if (folder / entry).exists():
                (folder / entry).rename(scratch / f"old-{entry}")
            if (scratch / entry).exists():
                (scratch / entry).rename(folder / entry)
        (folder / _MARKER).touch()
    for failure in failures.values():
        log.error("error: %s", failure)
    counts = {name: Counts.of(samples, dataset.names) for name, samples in splits.items()}
    return Converted(folder, counts, [*dataset.problems, *failures.values()])


def _destination(dataset: Dataset, splits: Splits, out: str | Path | None, overwrite: bool) -> Path:
    sources = {sample.path.parent for samples in splits.values() for sample in samples}
    if out is None and dataset.path.is_dir() and Path.cwd().is_relative_to(dataset.path.resolve()):
        raise SkyspeckError(f"{dataset.path}: runs/ would lie inside the data set; give --out")
    folder = output_folder(out, "convert", overwrite)
    taken = [folder / entry for entry in _ENTRIES if (folder / entry).exists()]
    if taken and not (folder / _MARKER).exists():
        raise SkyspeckError(f"{taken[0]}: is not from an earlier conversion; choose another --out")
    if any(
        source.resolve().is_relative_to(entry.resolve()) for entry in taken for source in sources
    ):
        raise SkyspeckError(f"{folder}: holds the images being converted; choose another --out")
    return folder


def _place_images(
    samples: Sequence[Sample], folder: Path, failures: dict[Path, Problem]
) -> list[Sample]:
    """Copy each image, and return the samples at their new paths."""

    def place(job: tuple[Sample, str]) -> Sample | None:
        sample, stem = job
        suffix = sample.path.suffix.lower()
        try:
            # Other tools disagree about EXIF rotation, so a rotated image is written upright.
            as_it_is = sample.frame is None and read_header(sample.path).orientation == 1
            pixels = None if as_it_is else read_sample(sample)
        except SkyspeckError as error:
            failures.setdefault(sample.path, Problem.from_error(sample.path, error))
            return None
        target = folder / (stem + (suffix if sample.frame is None else ".jpg"))
        if pixels is None:
            shutil.copyfile(sample.path, target)
        else:
            write_image(target, pixels, quality=95)
        return replace(sample, path=target, frame=None)

    folder.mkdir(parents=True)
    placed = threaded_map(place, zip(samples, _unique_stems(samples), strict=True))
    return list(filter(None, tracked(placed, f"Writing {folder.name}", len(samples))))


def _unique_stems(samples: Sequence[Sample]) -> list[str]:
    """Own names if they are distinct. If not, each starts with its folder's number and name."""
    stems = [
        stem_key(sample.path.name) + ("" if sample.frame is None else f"_{sample.frame:06d}")
        for sample in samples
    ]
    if len(set(map(str.casefold, stems))) == len(stems):
        return stems
    folders: dict[Path, int] = {}
    used: set[str] = set()
    for index, sample in enumerate(samples):
        parent = sample.path.parent
        stem = f"{folders.setdefault(parent, len(folders) + 1)}_{parent.name}_{stems[index]}"
        stems[index] = f"{index}-{stem}" if stem.casefold() in used else stem
        used.add(stem.casefold())
    return stems
