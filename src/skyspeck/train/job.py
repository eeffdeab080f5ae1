"""Training from end to end: from a data set's folder to weights, an export and a report."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from skyspeck.core.arrays import Boxes, Ints, Pixels
from skyspeck.core.bundled import WEIGHTS, model_file
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.datasets import open_dataset
from skyspeck.distill.distiller import Distiller
from skyspeck.export.onnx import write_onnx
from skyspeck.feed.batches import Feed
from skyspeck.feed.cache import thinned
from skyspeck.models.devices import choose_device, keep_freed_memory, on_device
from skyspeck.models.weights import load_weights
from skyspeck.report.training import write_training_page
from skyspeck.train.folder import Run, check_new_folder, new_run
from skyspeck.train.loop import Loop
from skyspeck.train.recipe import Recipe, choose_recipe
from skyspeck.train.schedule import Schedule
from skyspeck.train.start import Start, fresh_start, resumed_start
from skyspeck.train.step import Learner
from skyspeck.train.unlabelled import aim_crops, unlabelled_inputs, unlabelled_samples
from skyspeck.train.validation import affordable_checks

EXAMPLES = 12


def train_model(
    data: str | Path,
    arch: str | None = None,
    out: str | Path | None = None,
    *,
    recipe: str | Path | Recipe | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    size: int | None = None,
    crop: int | None = None,
    batch: int | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    teacher: str | Path | None = None,
    distill: str | None = None,
    unlabelled: str | Path | Sequence[str | Path] = (),
    device: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    began: float | None = None,
) -> Run:
    """Train a detector, or distil one from `teacher`. `docs/training.md` describes the settings.

    `minutes` count from `began`, a `time.monotonic` that defaults to now.
    """
    began = began or time.monotonic()
    given = {"epochs": epochs, "minutes": minutes, "size": size, "crop": crop, "batch": batch}
    settings = {**given, "seed": seed, "distill": distill}
    chosen, target = choose_recipe(recipe or "default", **settings), choose_device(device)
    teacher_file = model_file(teacher, WEIGHTS).resolve() if teacher else None
    dataset = open_dataset(data)
    samples, val = dataset.train_val()
    for split, members in (("train", samples), ("val", val)):
        if not any(len(sample.boxes) for sample in members):
            raise SkyspeckError(f"{data}: its {split} split has no labelled objects")
    if out and resume and Run(Path(out)).state.exists():
        asked = chosen if recipe else None
        start = resumed_start(
            Run(Path(out)), dataset, samples, arch, asked, init, teacher_file, settings
        )
    else:
        start = fresh_start(dataset, samples, arch, chosen, init, teacher_file, target)
        parents = [teacher_file, model_file(init, WEIGHTS).resolve() if init else None]
        overwrite = check_new_folder(out, parents, resume, overwrite)

    footage = _footage(start, unlabelled, val)
    keep_freed_memory()
    learner = _learner(start, target)
    state, card, recipe = start.state, start.card, start.state.recipe
    log.info(
        f"Training {card.arch} on {len(samples)} images, in batches of {recipe.batch} "
        f"{'crops' if recipe.augmentation.crops else 'inputs'} of {card.window} px, on {target}"
        if state.position.progress < 1
        else f"{out}: the run has already ended. --resume with a longer length extends it"
    )
    feed = _feed(start, thinned(samples, card.view, recipe.cache_gb), footage, target)
    # Only now, with all that can refuse the run behind it, does anything in `out` change.
    run = Run(Path(out)) if out and start.stored else new_run(out, overwrite)
    run.recipe.write_text(recipe.model_dump_json(indent=2))
    at = state.position
    inputs = (recipe.epochs or 0) * feed.steps_per_epoch * feed.inputs
    checks = affordable_checks(inputs * feed.planner.side**2, val, card.view)
    schedule = Schedule(recipe, feed.steps_per_epoch, began - at.seconds, at.progress, checks)
    try:
        Loop(run, state, card, learner, feed, schedule, val).go()
    except torch.OutOfMemoryError as error:
        raise SkyspeckError(
            f"{target} ran out of memory; try a --batch under {recipe.batch}"
        ) from error

    network, card = load_weights(run.best)
    write_training_page(run.folder, card, _examples(feed))
    write_onnx(run.onnx, network, card)
    return run


def _footage(
    start: Start, given: str | Path | Sequence[str | Path], val: Sequence[Sample]
) -> list[Sample]:
    """The run's unlabelled samples, if any. A resumed run finds its own again."""
    state = start.state
    paths = [given] if isinstance(given, str | Path) else given
    state.unlabelled = tuple(Path(path).absolute() for path in paths) or state.unlabelled
    if state.unlabelled and not state.teacher:
        raise SkyspeckError("unlabelled images need a teacher: give --teacher WEIGHTS")
    samples = []
    if state.unlabelled:
        unlabelled_inputs(state.recipe)
        samples = unlabelled_samples(state.unlabelled, val, start.card.view, state.recipe.cache_gb)
    before = start.card.training.get("unlabelled_images", 0)
    if start.stored and len(samples) != before:
        raise SkyspeckError(
            f"cannot resume with {len(samples)} unlabelled images; the run had {before}"
        )
    if samples:
        training = start.card.training | {"unlabelled_images": len(samples)}
        start.card = start.card.but(training=training)
    return samples


def _feed(
    start: Start, samples: Sequence[Sample], footage: Sequence[Sample], device: torch.device
) -> Feed:
    recipe, card = start.state.recipe, start.card
    assert card.window and recipe.batch
    build = partial(
        Feed,
        view=card.view,
        settings=recipe.augmentation,
        side=card.window,
        cache_gb=recipe.cache_gb,
        device=device,
    )
    spare = unlabelled_inputs(recipe) if footage else 0
    feed = build(samples, batch=recipe.batch - spare, seed=recipe.seed)
    if footage and start.state.teacher:
        feed.unlabelled = build(footage, batch=spare, seed=recipe.seed + 2**32)
        if recipe.augmentation.crops:
            aim_crops(feed.unlabelled, card.view, start.state.teacher, recipe.minutes)
    return feed


def _learner(start: Start, device: torch.device) -> Learner:
    recipe, network, distiller = start.state.recipe, on_device(start.network, device), None
    if start.state.teacher and recipe.distill:
        pair = start.state.teacher, network, start.card.classes
        distiller = Distiller(*pair, recipe.distill, device, recipe.distill_one_to_one)
        card = start.card.derived_from("teacher", distiller.teacher_card)
        if start.stored and card.training["teacher"] != start.card.training["teacher"]:
            raise SkyspeckError(
                f"{start.state.teacher}: is not the teacher that the run began with"
            )
        start.card = card.but(training=card.training | {"distilled": distiller.objective.weights})
    learner = Learner(network, distiller, recipe)
    if start.stored:
        learner.restore(start.stored)
    return learner


def _examples(feed: Feed) -> list[tuple[Pixels, Boxes, Ints]]:
    batch = feed.prepare(0)()
    examples = []
    for index, image in enumerate(batch.images[:EXAMPLES]):
        own = batch.real & (batch.owners == index)
        pixels = np.ascontiguousarray((image.permute(1, 2, 0) * 255).byte().cpu().numpy())
        examples.append((pixels, batch.boxes[own].cpu().numpy(), batch.classes[own].cpu().numpy()))
    return examples
