"""Runs a study: trains what is missing, scores it, and keeps the table up to date."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import torch

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.threads import usable_cores
from skyspeck.datasets import Dataset, open_dataset
from skyspeck.distill.methods import term_weights
from skyspeck.evaluate import ProtocolName
from skyspeck.evaluate.protocols import Protocol, protocol_for
from skyspeck.evaluate.tables import class_map
from skyspeck.models.archs import graph_for
from skyspeck.models.devices import choose_device
from skyspeck.studies.definition import Row, Study, load_study
from skyspeck.studies.measures import Examiner
from skyspeck.studies.table import Line, Table
from skyspeck.studies.trials import Trials
from skyspeck.train.recipe import Recipe, choose_recipe

NamedPaths: TypeAlias = Mapping[str, str | Path] | Iterable[tuple[str, str | Path]]

MOST_SEEDS = 100


def run_study(
    study: str | Path | Study,
    data: str | Path,
    out: str | Path | None = None,
    *,
    recipe: str | Path | Recipe = "paper",
    epochs: int | None = None,
    minutes: float | None = None,
    size: int | None = None,
    batch: int | None = None,
    seeds: int = 3,
    results: NamedPaths = (),
    tests: NamedPaths = (),
    split: str = "val",
    protocol: ProtocolName = "coco",
    device: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Table:
    """Train each row of `study` on `data` with seeds 0 to `seeds` - 1, and write its table.

    The budget, `epochs` or `minutes`, is that of each run. `results` are other detectors' result
    files by row label, and `tests` further data sets by name. A run that fails is listed in the
    table's `failures`, and the others go on.
    """
    study = study if isinstance(study, Study) else load_study(study)
    chosen = choose_recipe(recipe, epochs=epochs, minutes=minutes, size=size, batch=batch)
    if not 1 <= seeds <= MOST_SEEDS:
        raise SkyspeckError(f"seeds {seeds}: must be 1 to {MOST_SEEDS}")
    _check_rows(study)
    dataset = open_dataset(data)
    scored = dataset.train_val()[1] if split == "val" else dataset.split(split)
    test_sets = _test_sets(_pairs(tests), dataset, protocol_for(protocol, scored))
    if study.needs_tests and not test_sets:
        raise SkyspeckError(f"{study.name}: compares test sets; give each as --test NAME=DATA")
    examiner = Examiner(Path(data), split, protocol, test_sets, device)
    hardware = _hardware(device)
    lines = _lines(study, _pairs(results), examiner)
    trials = Trials.open(out, Path(data), chosen, device, resume, overwrite)
    conditions = _conditions(dataset, trials.recipe, seeds, examiner, hardware)
    table = Table(study, trials.folder, conditions, lines, dataset.names, list(test_sets))

    # Seed by seed, so that a study cut short has every row, if with fewer runs.
    work = [(line, seed) for seed in range(seeds) for line in lines if line.row.arch]
    # What is finished goes in first, so that the table never has less than it had.
    work.sort(key=lambda item: not trials.finished(item[0].row, item[1]))
    for number, (line, seed) in enumerate(work, 1):
        if not trials.finished(line.row, seed):
            table.write()
            log.info(f"Run {number} of {len(work)}: {line.row.label}, seed {seed}")
        try:
            line.runs.append(examiner.of_run(trials.train(line.row, seed)))
        except SkyspeckError as error:
            table.failures.append(f"{line.row.label}, seed {seed}: {error}")
            log.error(f"error: {table.failures[-1]}")
    table.write()
    return table


def _pairs(named: NamedPaths) -> list[tuple[str, Path]]:
    pairs = named.items() if isinstance(named, Mapping) else named
    return [(name.strip(), Path(path)) for name, path in pairs]


def _check_rows(study: Study) -> None:
    """A wrong name must not wait to show until hours of training have passed."""
    try:
        for row in study.rows:
            for arch in filter(None, (row.arch, row.teacher)):
                graph_for(arch)
            if row.distill:
                term_weights(row.distill)
    except SkyspeckError as error:
        raise SkyspeckError(f"{study.name}: {error}") from error


def _test_sets(
    given: Sequence[tuple[str, Path]], trained_on: Dataset, rules: Protocol
) -> dict[str, tuple[Path, str]]:
    """Each with the split to score: test, or else val, or else all that it has."""
    tests = {}
    for name, path in given:
        if name in tests:
            raise SkyspeckError(f"{path}: another test set is named {name!r} too")
        dataset = open_dataset(path)
        last = "val" if dataset.path.resolve() == trained_on.path.resolve() else "train"
        tests[name] = path, next((s for s in ("test", "val") if s in dataset.splits), last)
        try:
            class_map(trained_on.names, dataset.names, rules)
        except SkyspeckError as error:
            raise SkyspeckError(f"{path}: {error}") from error
    return tests


def _lines(study: Study, results: Sequence[tuple[str, Path]], examiner: Examiner) -> list[Line]:
    """The study's rows, with the result files scored. A new label adds a row."""
    lines = {row.label.casefold(): Line(row) for row in study.rows}
    for label, path in results:
        line = lines.setdefault(label.casefold(), Line(Row(label=label or path.stem)))
        if line.row.arch:
            raise SkyspeckError(f"{path}: the study trains {label} itself; choose another label")
        line.runs.append(examiner.of_results(path))
    return list(lines.values())


def _short(data: Path) -> str:
    """Most data sets call their file data.yaml, so its folder is named too."""
    return "/".join(data.resolve().parts[-2 if data.is_file() else -1 :])


def _hardware(name: str | None) -> str:
    if (device := choose_device(name)).type == "cuda":
        return f"PyTorch on {torch.cuda.get_device_name(device)}"
    return f"OpenVINO on {usable_cores()} {platform.machine()} CPU cores"


def _conditions(
    dataset: Dataset, recipe: Recipe, seeds: int, examiner: Examiner, hardware: str
) -> list[str]:
    length, unit = (recipe.epochs, "epoch") if recipe.epochs else (recipe.minutes, "minute")
    budget = f"{length:g} {unit}{'' if length == 1 else 's'}"
    inputs = "crops" if recipe.augmentation.crops else "whole images"
    settings = [f"size {recipe.size or 'from the data'}", f"batch {recipe.batch or 'automatic'}"]
    return [
        f"Data: {_short(dataset.path)}, {examiner.split} split, scored by the "
        f"{examiner.protocol} protocol, in percent. P and R are at the best F1.",
        f"Each run: {budget} from scratch with {recipe.optimiser} on {inputs}, "
        f"{', '.join(settings)}. Seeds: {', '.join(map(str, range(seeds)))}.",
        *(
            f"{name}: {_short(path)}, {split} split."
            for name, (path, split) in examiner.tests.items()
        ),
        "Parameters and GFLOPs (at 640x640) are of the training model, with every head.",
        f"Latency: from one decoded picture to its boxes, with {hardware}.",
    ]
