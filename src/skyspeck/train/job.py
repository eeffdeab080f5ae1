"""Training from end to end: from a data set's folder to weights, an export and a report."""

import errno
import gc
import re
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from skyspeck.core.arrays import Boxes, Ints, Pixels
from skyspeck.core.bundled import WEIGHTS, model_file
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import replacing
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.datasets import open_dataset
from skyspeck.export.onnx import write_onnx
from skyspeck.feed.batches import Feed
from skyspeck.feed.cache import thinned
from skyspeck.models import processes
from skyspeck.models.devices import choose_device, keep_freed_memory
from skyspeck.models.weights import load_weights
from skyspeck.report.training import write_training_page
from skyspeck.train.compiling import compile_networks, repays
from skyspeck.train.folder import Run, check_new_folder, new_run, reopened_run
from skyspeck.train.keeper import Keeper
from skyspeck.train.loop import Loop
from skyspeck.train.parts import feed_for, learner_for
from skyspeck.train.recipe import Recipe, choose_recipe
from skyspeck.train.replay import stepper_for
from skyspeck.train.schedule import Schedule
from skyspeck.train.start import Start, fresh_start, resumed_start
from skyspeck.train.unlabelled import footage_of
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
    keep_view: bool = False,
) -> Run:
    """Train a detector, or distil one from `teacher`. `docs/training.md` describes the settings.

    `minutes` count from `began`, a `time.monotonic` that defaults to now. With `keep_view`, the
    model sizes pictures and picks boxes as `init` does, unless the recipe gives a size.
    """
    began = began or time.monotonic()
    given = {"epochs": epochs, "minutes": minutes, "size": size, "crop": crop, "batch": batch}
    settings = {**given, "seed": seed, "distill": distill}
    chosen = choose_recipe(recipe or "default", **settings)
    teacher_file = model_file(teacher, WEIGHTS).resolve() if teacher else None
    with processes.joined(choose_device(device)) as target:
        dataset = open_dataset(data)
        samples, val = dataset.train_val()
        for split, members in (("train", samples), ("val", val)):
            if not any(len(sample.boxes) for sample in members):
                raise SkyspeckError(f"{data}: its {split} split has no labelled objects")

        def afresh(recipe: Recipe) -> Start:
            parents = init, teacher_file
            return fresh_start(dataset, samples, arch, recipe, *parents, target, keep_view)

        if _has_checkpoint(out, resume) and out:
            asked = chosen if recipe else None
            start = resumed_start(
                Run(Path(out)), dataset, samples, arch, asked, init, teacher_file, settings
            )
            open_run = partial(reopened_run, out)
        else:
            parents = [teacher_file, model_file(init, WEIGHTS).resolve() if init else None]
            if processes.leads():
                overwrite = check_new_folder(out, parents, resume, overwrite)
            start, open_run = afresh(chosen), partial(new_run, out, overwrite)
        folder = cache(open_run if processes.leads() else partial(Run, Path(out or "")))

        while True:
            try:
                return _train(start, samples, val, unlabelled, target, began, folder)
            except RuntimeError as error:
                smaller = _smaller_batch(error, start, bool(chosen.batch), target)
            gc.collect()
            start = afresh(chosen.but(batch=smaller))


def _has_checkpoint(out: str | Path | None, resume: bool) -> bool:
    if processes.count() > 1 and out is None:
        raise SkyspeckError("a run of several processes needs --out")
    found = bool(out and resume and Run(Path(out)).state.exists())
    if all(processes.largest(found, not found)):
        raise SkyspeckError(f"{out}: not every machine has the run; use a folder that they share")
    return found


def _smaller_batch(error: RuntimeError, start: Start, given: bool, device: torch.device) -> int:
    """Half the batch, if memory ran out in the first step and the user chose no batch."""
    if not re.search("out of memory|ALLOC_FAILED|can't allocate memory", str(error)):
        raise error
    half, begun = (start.state.recipe.batch or 0) // 2, start.state.position.step > 0
    if given or begun or half < 2 or processes.count() > 1:
        advice = f"--batch {half}, or " if half else ""
        raise SkyspeckError(
            f"{device} ran out of memory; start again with {advice}a smaller --crop or --size"
            + (". If another program took the memory, --resume goes on" if begun else "")
        ) from error
    log.warning(f"warning: {device} ran out of memory, so the batch is halved to {half}")
    return half


def _train(
    start: Start,
    samples: Sequence[Sample],
    val: Sequence[Sample],
    unlabelled: str | Path | Sequence[str | Path],
    device: torch.device,
    began: float,
    open_run: Callable[[], Run],
) -> Run:
    footage = footage_of(start, unlabelled, val)
    keep_freed_memory()
    learner = learner_for(start, device)
    state, card, recipe, at = start.state, start.card, start.state.recipe, start.state.position
    log.info(
        f"Training {card.arch} on {len(samples)} images, in batches of {recipe.batch} "
        f"{'crops' if recipe.augmentation.crops else 'inputs'} of {card.window} px, on {device}"
        + (f", in {processes.count()} processes" if processes.count() > 1 else "")
        if at.progress < 1 or at.check_due
        else "The run has already ended. --resume with a longer length extends it"
    )
    feed = feed_for(start, thinned(samples, card.view, state.cache_gb), footage, device)
    pixels = (recipe.epochs or 0) * feed.steps_per_epoch * feed.inputs * feed.planner.side**2
    if at.progress < 1 and repays(recipe, pixels, device):
        compile_networks(learner, feed.prepare(at.step)())
    stepper = stepper_for(learner, feed)
    # Only now, with all that can refuse the run behind it, does anything in its folder change.
    run = open_run()
    keeper = Keeper(run, state, card, learner, val, device)
    costs = affordable_checks(pixels, val, card.view), len(learner.network.state_dict())
    schedule = Schedule(recipe, feed.steps_per_epoch, began - at.seconds, at.progress, *costs)
    try:
        if processes.leads():
            with replacing(run.recipe) as scratch:
                scratch.write_text(recipe.model_dump_json(indent=2))
            if start.stored:
                keeper.write_weights()
        Loop(stepper, keeper, schedule).go()
        if processes.leads():
            network, card = load_weights(run.best)
            write_training_page(run.folder, card, _examples(feed))
            write_onnx(run.onnx, network, card)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise SkyspeckError(
            f"{run.folder}: the disk is full. Its checkpoint is sound: make room, and --resume"
        ) from error
    finally:
        stepper.release()
    return run


def _examples(feed: Feed) -> list[tuple[Pixels, Boxes, Ints]]:
    batch = feed.prepare(0)()
    examples = []
    for index, image in enumerate(batch.images[:EXAMPLES]):
        own = batch.real & (batch.owners == index)
        pixels = np.ascontiguousarray((image.permute(1, 2, 0) * 255).byte().cpu().numpy())
        examples.append((pixels, batch.boxes[own].cpu().numpy(), batch.classes[own].cpu().numpy()))
    return examples
