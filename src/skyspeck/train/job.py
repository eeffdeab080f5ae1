"""Training from end to end: from a data set's folder to weights, an export and a report."""

import time
from pathlib import Path

import numpy as np
import torch

from skyspeck.core.arrays import Boxes, Ints, Pixels
from skyspeck.core.bundled import WEIGHTS, model_file
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder
from skyspeck.core.progress import log
from skyspeck.datasets import open_dataset
from skyspeck.distill.distiller import Distiller
from skyspeck.export.onnx import write_onnx
from skyspeck.feed.batches import Feed
from skyspeck.models.devices import choose_device, keep_freed_memory, on_device
from skyspeck.models.weights import load_weights
from skyspeck.report.training import write_training_page
from skyspeck.train.loop import Loop
from skyspeck.train.recipe import Recipe, choose_recipe
from skyspeck.train.schedule import Schedule
from skyspeck.train.start import Start, fresh_start, resumed_start
from skyspeck.train.state import Run
from skyspeck.train.step import Learner

EXAMPLES = 12


def train_model(
    data: str | Path,
    arch: str | None = None,
    out: str | Path | None = None,
    *,
    recipe: str | Path | Recipe = "default",
    epochs: int | None = None,
    minutes: float | None = None,
    size: int | None = None,
    crop: int | None = None,
    batch: int | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    teacher: str | Path | None = None,
    distill: str | None = None,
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
    chosen, target = choose_recipe(recipe, **settings), choose_device(device)
    teacher_file = model_file(teacher, WEIGHTS).resolve() if teacher else None
    dataset = open_dataset(data)
    samples, val = dataset.train_val()
    for split, members in (("train", samples), ("val", val)):
        if not any(len(sample.boxes) for sample in members):
            raise SkyspeckError(f"{data}: its {split} split has no labelled objects")
    if resume and out is None:
        raise SkyspeckError("resuming needs the run's folder: give --out")
    if resume and out and Run(Path(out)).state.exists():
        start = resumed_start(Run(Path(out)), dataset, samples, arch, teacher_file, settings)
    else:
        start = fresh_start(dataset, samples, arch, chosen, init, teacher_file, target)

    keep_freed_memory()
    learner = _learner(start, target)
    state, card, recipe = start.state, start.card, start.state.recipe
    assert card.window and recipe.batch
    run = Run(Path(out)) if out and start.stored else _new_run(out, resume, overwrite)
    run.recipe.write_text(recipe.model_dump_json(indent=2))
    log.info(
        f"Training {card.arch} on {len(samples)} images, in batches of {recipe.batch} "
        f"{'crops' if recipe.augmentation.crops else 'inputs'} of {card.window} px, on {target}"
    )
    feed = Feed(
        samples,
        card.view,
        recipe.augmentation,
        side=card.window,
        batch=recipe.batch,
        seed=recipe.seed,
        cache_gb=recipe.cache_gb,
        device=target,
    )
    at = state.position
    schedule = Schedule(recipe, feed.steps_per_epoch, began - at.seconds, at.progress)
    Loop(run, state, card, learner, feed, schedule, val).go()

    network, card = load_weights(run.best)
    write_training_page(run.folder, card, _examples(feed))
    write_onnx(run.onnx, network, card)
    return run


def _new_run(out: str | Path | None, resume: bool, overwrite: bool) -> Run:
    """Resuming restarts a run that was killed before its first checkpoint."""
    stillborn = resume and out is not None and not any(Path(out).glob("best.*"))
    run = Run(output_folder(out, "train", overwrite or stillborn))
    # Weights of the earlier run must not pass for this one's, should this one stop early.
    for file in (run.state, run.best, run.last, run.onnx):
        file.unlink(missing_ok=True)
    return run


def _learner(start: Start, device: torch.device) -> Learner:
    recipe, network, distiller = start.state.recipe, on_device(start.network, device), None
    if start.state.teacher and recipe.distill:
        pair = start.state.teacher, network, start.card.classes
        distiller = Distiller(*pair, recipe.distill, device, recipe.distill_one_to_one)
        card = start.card.derived_from("teacher", distiller.teacher_card)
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
