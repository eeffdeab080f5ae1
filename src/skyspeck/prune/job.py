"""Pruning from end to end: cut, recover through the ordinary trainer, and measure each step."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from skyspeck.core.bundled import WEIGHTS, model_file
from skyspeck.core.card import ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import replacing
from skyspeck.core.progress import log, tracked
from skyspeck.core.sample import Sample, spread
from skyspeck.datasets import open_dataset
from skyspeck.distill.methods import DEFAULT_METHOD, term_weights
from skyspeck.export.measure import Comparison, Measured, measure, to_score
from skyspeck.export.onnx import write_onnx
from skyspeck.feed.batches import Feed
from skyspeck.jobs.folder import REPORT
from skyspeck.models.batch import Batch
from skyspeck.models.devices import choose_device, keep_freed_memory, on_device
from skyspeck.models.network import Network
from skyspeck.models.weights import load_weights, save_weights
from skyspeck.prune.budget import Budget
from skyspeck.prune.cut import cut
from skyspeck.train.folder import Run, check_new_folder, new_run
from skyspeck.train.job import train_model
from skyspeck.train.recipe import Recipe, choose_recipe
from skyspeck.train.sizing import choose_side
from skyspeck.train.validation import with_scores

PRUNED, FIGURES = "pruned.safetensors", "pruning.json"
DEFAULT_EPOCHS = 10
RECOVERY_LR_SHARE = 0.25
"""Of the default rate. The cut model starts close to the original, and a full rate undoes that."""
EVIDENCE_IMAGES, EVIDENCE_BATCHES, EVIDENCE_BATCH_PIXELS = 256, 24, 16 * 128**2


@dataclass(frozen=True)
class Pruning:
    run: Run
    """`run.best` and `run.onnx` are the result."""
    steps: Comparison
    """`original`, `pruned` and, if it was trained, `recovered`."""


def prune_model(
    weights: str | Path,
    data: str | Path,
    out: str | Path | None = None,
    *,
    flops: float,
    epochs: int | None = None,
    minutes: float | None = None,
    recipe: str | Path | Recipe | None = None,
    batch: int | None = None,
    distill: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Pruning:
    """Keep the share `flops` of a model's arithmetic, then distil from the whole model.

    The length and the settings after it are the recovery's, as in `train_model`. With `epochs=0`
    there is no recovery.
    """
    if not 0 < flops < 1:
        raise SkyspeckError(f"flops {flops:g}: give the share to keep, above 0 and below 1")
    source, target = model_file(weights, WEIGHTS).resolve(), choose_device(device)
    network, card = load_weights(source)
    budget = Budget(network, network.wiring())
    budget.step_for(flops)
    recovers = epochs != 0 or minutes is not None
    given = {"batch": batch, "distill": distill, "seed": seed}
    length = {"epochs": epochs, "minutes": minutes} if recovers else {}
    chosen = choose_recipe(recipe or _recovery_recipe(card), **length, **given)
    term_weights(chosen.distill or DEFAULT_METHOD)

    dataset = open_dataset(data)
    if dataset.names != card.classes:
        raise SkyspeckError(
            f"{data}: its classes are not those of {weights}, in that order; "
            "fine-tune with `train --init` first, and prune the result"
        )
    train, val = dataset.train_val()
    val, labelled = to_score(val, card, data), [sample for sample in train if len(sample.boxes)]
    if not labelled:
        raise SkyspeckError(f"{data}: its train split has no labelled objects")
    if out and source == Path(out, PRUNED).resolve():
        raise SkyspeckError(f"{out}: the run would replace its own starting weights; change --out")

    keep_freed_memory()
    origin = {"flops": flops, "from": card.arch, "gflops": round(budget.gflops[card.head], 3)}
    if out and resume and Path(out, PRUNED).exists():
        run = Run(Path(out))
        narrow, narrow_card = load_weights(run.folder / PRUNED)
        if narrow_card.training.get("pruned") != origin:
            raise SkyspeckError(f"{out}: cannot resume with another model or another --flops")
    else:
        overwrite = check_new_folder(out, [source], resume and not out, overwrite)
        log.info(f"Pruning {card.arch} to {100 * flops:g}% of its {origin['gflops']:.2f} GFLOPs")
        batches = _evidence(labelled, card, chosen, target)
        narrow = cut(on_device(network, target), flops, batches)
        narrow_card = card.but(
            arch=f"{card.arch.removesuffix('-pruned')}-pruned",
            graph=dict(narrow.graph),
            training=card.training | {"pruned": origin},
        )
        run = new_run(out, overwrite)
        for stale in (run.folder / FIGURES, run.folder / REPORT, run.log, run.recipe):
            stale.unlink(missing_ok=True)

    steps = Comparison(original=_measure(network.cpu(), card, val))
    steps["pruned"] = _measure(narrow, narrow_card, val)
    narrow_card = with_scores(narrow_card, steps["pruned"].scores)
    save_weights(run.folder / PRUNED, narrow, narrow_card)
    before, after = (step.scores.ap for step in steps.values())
    log.info(f"Pruning took AP from {before:.2f} to {after:.2f}")
    if recovers:
        # A run that has begun has its recipe, and only what is given again is compared with it.
        begun = resume and run.state.exists()
        train_model(
            data,
            out=run.folder,
            recipe=recipe if begun else chosen,
            init=run.folder / PRUNED,
            teacher=source,
            device=device,
            resume=begun,
            overwrite=True,
            keep_view=True,
            **length,  # type: ignore[arg-type]
            **given,  # type: ignore[arg-type]
        )
        recovered = measure(run.onnx, val, card.classes)
        steps["recovered"] = _with_costs(recovered, narrow, narrow_card)
    if not recovers or steps["recovered"].scores.ap < steps["pruned"].scores.ap:
        if recovers:
            log.warning(f"warning: recovery lowered AP, so {run.best} is the model before it")
        save_weights(run.best, narrow, narrow_card)
        write_onnx(run.onnx, narrow, narrow_card)
    with replacing(run.folder / FIGURES) as scratch:
        scratch.write_text(json.dumps(steps.to_json(), indent=2) + "\n")
    return Pruning(run, steps)


def _recovery_recipe(card: ModelCard) -> Recipe:
    """The default recipe, on the crops that the teacher knows."""
    default = Recipe()
    return default.but(epochs=DEFAULT_EPOCHS, lr=default.lr * RECOVERY_LR_SHARE, crop=card.window)


def _evidence(
    samples: Sequence[Sample], card: ModelCard, recipe: Recipe, device: torch.device
) -> Iterator[Batch]:
    side = choose_side(recipe, samples, card.view, max(card.strides))
    feed = Feed(
        spread(samples, EVIDENCE_IMAGES),
        card.view,
        recipe.augmentation,
        side=side,
        batch=max(min(EVIDENCE_BATCH_PIXELS // side**2, len(samples)), 1),
        seed=recipe.seed,
        cache_gb=recipe.cache_gb,
        device=device,
    )
    steps = tracked(range(EVIDENCE_BATCHES), "Weighing channels", EVIDENCE_BATCHES)
    return (feed.prepare(step)() for step in steps)


def _measure(network: Network, card: ModelCard, val: Sequence[Sample]) -> Measured:
    with tempfile.TemporaryDirectory() as scratch:
        write_onnx(path := Path(scratch, "model.onnx"), network, card)
        return _with_costs(measure(path, val, card.classes), network, card)


def _with_costs(measured: Measured, network: Network, card: ModelCard) -> Measured:
    gflops = Budget(network, network.wiring()).gflops[card.head]
    parameters = sum(weight.numel() for weight in network.fused([card.head]).parameters())
    return replace(measured, parameters=parameters, gflops=gflops)
