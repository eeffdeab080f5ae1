"""Score a model or saved results on a data set, alone or against a second one."""

import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from skyspeck.core import bundled
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder, replacing
from skyspeck.core.progress import log, tracked
from skyspeck.core.sample import Sample
from skyspeck.datasets import Dataset, open_dataset
from skyspeck.datasets.text import read_text
from skyspeck.evaluate.evaluation import Entry, Evaluation
from skyspeck.evaluate.protocols import EVAL_CONF, Protocol, ProtocolName, protocol_for
from skyspeck.evaluate.results import read_results
from skyspeck.evaluate.scores import Scores, score
from skyspeck.evaluate.tables import class_map
from skyspeck.jobs.folder import REPORT
from skyspeck.media.images import IMAGE_SUFFIXES, read_header

if TYPE_CHECKING:
    from skyspeck.core.card import Head
    from skyspeck.infer.detector import Detector

Model: TypeAlias = "str | Path | Detector"

SCORES = "scores.json"


@dataclass
class _Found:
    """What one model or set of results has for each sample: None where the image is unreadable."""

    name: str
    origin: str
    found: Sequence[Detections | None]
    own_threshold: float | None = None
    notes: list[str] = field(default_factory=list)


def score_dataset(
    data: str | Path,
    model: "Model | None" = None,
    *,
    results: str | Path | None = None,
    against: "Model | None" = None,
    split: str | None = None,
    protocol: ProtocolName = "coco",
    size: int | None = None,
    tile: int | Literal["off"] | None = None,
    head: "Head | None" = None,
    device: str | None = None,
    first_category: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score `model` (by default `aerial`) or saved `results` on a split of `data`.

    `against` is a second model or set of results. `size`, `tile`, `head` and `device` apply to the
    models given by name or path; a `Detector` keeps its own. With `out`, the page and the scores
    are written there. An unreadable image is logged, listed in `errors` and left out.
    """
    if model is not None and results is not None:
        raise SkyspeckError("give --model or --results; to compare two, add --against")
    # Each has a name, and either a detector or saved results under that name.
    options = {"size": size, "tile": tile, "head": head, "device": device}
    wanted = [(model or "aerial", True) if results is None else (results, False)]
    wanted += [] if against is None else [(against, _is_model(against))]
    detectors = [_detector(each, options) if is_model else None for each, is_model in wanted]
    if not any(detectors) and (given := [name for name in options if options[name] is not None]):
        raise SkyspeckError(f"--{given[0]} is for running a model, and changes no saved results")
    if out is not None and Path(out).exists():
        output_folder(out, "eval", overwrite)

    dataset = open_dataset(data)
    may_know_data = any(is_model and not _is_bundled(each) for each, is_model in wanted)
    source, split, samples = _chosen_split(dataset, split, may_know_data)
    rules = protocol_for(protocol, samples)
    names = [_name(each) for each, _ in wanted]
    for name, detector in zip(names, detectors, strict=True):
        if detector:
            _check_classes(name, detector.card.classes, dataset, rules)
    errors: dict[str, None] = {}

    def skip(error: SkyspeckError) -> None:
        if str(error) not in errors:
            log.error("error: %s", error)
        errors[str(error)] = None

    _report_unreadable(dataset, source, skip)
    # Saved results come first, since their faults show at once and a model takes long.
    outputs = {}
    for index, name in enumerate(names):
        if not detectors[index]:
            saved = read_results(name, dataset, source, samples, first_category)
            _check_classes(name, saved.found[0].names, dataset, rules)
            outputs[index] = _Found(name, saved.format, saved.found, notes=saved.notes)
    for index, detector in enumerate(detectors):
        if detector:
            outputs[index] = _run(names[index], detector, samples, rules.cap, skip)

    evaluation = Evaluation(dataset.path, split, samples, list(errors))
    _score(evaluation, [outputs[index] for index in sorted(outputs)], dataset.names, protocol)
    if out is not None:
        _write(evaluation, output_folder(out, "eval", overwrite))
    return evaluation


def _is_bundled(model: "Model") -> bool:
    return isinstance(model, str) and model.lower() in bundled.NAMES


def _is_model(given: "Model") -> bool:
    if not isinstance(given, str | Path) or _is_bundled(given):
        return True
    return Path(given).suffix.lower() in (bundled.WEIGHTS, bundled.EXPORTED)


def _name(given: "Model") -> str:
    return str(given) if isinstance(given, str | Path) else given.card.arch


def _detector(model: "Model", options: dict[str, Any]) -> "Detector":
    from skyspeck.infer.detector import Detector

    return Detector(model, **options) if isinstance(model, str | Path) else copy.copy(model)


def _chosen_split(
    dataset: Dataset, split: str | None, may_know_data: bool
) -> tuple[str, str, list[Sample]]:
    """The split that is read, the name of what is scored, and its samples."""
    if split is None:
        split = next((name for name in ("val", "test") if name in dataset.splits), None)
    if split is None:
        # A model trained on this data must not be scored on what it has seen.
        split = "val" if may_know_data and len(dataset.split("train")) > 1 else "train"
    if split == "val" and "val" not in dataset.splits and "train" in dataset.splits:
        samples = dataset.train_val()[1]
        log.info("Scoring the images that training holds out. --split train scores them all.")
        return "train", "val (held out of train)", samples
    return split, split, dataset.split(split)


def _check_classes(name: str, classes: Sequence[str], dataset: Dataset, rules: Protocol) -> None:
    try:
        class_map(classes, dataset.names, rules)
    except SkyspeckError as error:
        raise SkyspeckError(f"{name}: {error}") from error


def _report_unreadable(dataset: Dataset, split: str, skip: Callable[[SkyspeckError], None]) -> None:
    """An image with a broken header or label file never became a sample, so it is not scored."""
    for file in dict.fromkeys(problem.file for problem in dataset.read(split).problems):
        try:
            if file.suffix.lower() in IMAGE_SUFFIXES:
                read_header(file)
            elif file.suffix.lower() == ".txt" and file.exists():
                read_text(file)
        except SkyspeckError as error:
            skip(error)


def _run(
    name: str,
    detector: "Detector",
    samples: Sequence[Sample],
    cap: int | None,
    skip: Callable[[SkyspeckError], None],
) -> _Found:
    if not (folder := samples[0].path.parent).exists():
        raise SkyspeckError(f"{folder}: no such folder, and a model needs the images")
    own_threshold = detector.conf
    detector.conf, detector.max_detections = EVAL_CONF, cap
    found: list[Detections | None] = []

    def leave_out(error: SkyspeckError) -> None:
        skip(error)
        found.append(None)

    for seen in tracked(detector.stream(samples, leave_out), f"Running {name}", len(samples)):
        found.append(seen)
    view, card = detector.view, detector.card
    origin = [card.arch, f"size {view.size}", f"tile {view.tile or 'off'}", f"{card.head} head"]
    origin.append(f"conf {EVAL_CONF}")
    if cap:
        full = sum(seen is not None and len(seen) >= cap for seen in found)
        origin.append(f"its best {cap} an image" + (f", reached in {full:,}" if full else ""))
    return _Found(name, ", ".join(origin), found, own_threshold)


def _score(
    evaluation: Evaluation, outputs: Sequence[_Found], names: Sequence[str], protocol: ProtocolName
) -> None:
    """Add the entries, on the images that all of them have."""
    rows = zip(evaluation.samples, *(output.found for output in outputs), strict=True)
    whole = [row for row in rows if all(each is not None for each in row)]
    if not whole:
        raise SkyspeckError(f"{evaluation.data}: none of its images could be read")
    evaluation.samples, *columns = zip(*whole, strict=True)
    for output, found in zip(outputs, columns, strict=True):
        scores = score(evaluation.samples, found, names, protocol)
        notes = [*output.notes, *_notes(scores, found[0].names, names)]
        for note in notes:
            log.warning("note: %s: %s", output.name, note)
        entry = Entry(
            output.name, output.origin, scores, evaluation.clips, output.own_threshold, notes
        )
        evaluation.entries.append(entry)


def _notes(scores: Scores, theirs: Sequence[str], names: Sequence[str]) -> list[str]:
    tables, notes = scores.tables, []
    known = set(class_map(theirs, names, scores.protocol).tolist())
    lacking = [
        part.name for at, part in enumerate(scores.classes) if part.objects and at not in known
    ]
    if lacking:
        notes.append(f"it has no {', '.join(lacking)}, which the data has; each scores 0")
    if tables.unscored:
        notes.append(f"the data has no class {', '.join(tables.unscored)}; those are not scored")
    if tables.capped:
        notes.append(f"{tables.capped:,} images have more detections than the cap lets count")
    if not scores.best.objects:
        notes.append("the split has no labelled objects, so only the false alarms mean anything")
    return notes


def _write(evaluation: Evaluation, folder: Path) -> None:
    from skyspeck.report.evaluation import write_evaluation_page

    with replacing(folder / SCORES) as scratch:
        scratch.write_text(json.dumps(evaluation.to_json(), indent=2) + "\n")
    evaluation.report = write_evaluation_page(folder / REPORT, evaluation)
    log.info("Wrote %s and %s", evaluation.report, folder / SCORES)
