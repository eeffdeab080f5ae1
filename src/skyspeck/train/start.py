"""Works out what a run is to train: afresh, or from where an earlier start left off."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from skyspeck.core.bundled import WEIGHTS, model_file
from skyspeck.core.card import ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.datasets import Dataset
from skyspeck.distill.distiller import Teacher
from skyspeck.distill.methods import DEFAULT_METHOD
from skyspeck.feed.cache import disk_room_gb
from skyspeck.feed.stream import memory_room_gb
from skyspeck.models import processes
from skyspeck.models.archs import graph_for, usual_spelling
from skyspeck.models.network import Network
from skyspeck.models.transfer import transfer
from skyspeck.models.weights import load_weights
from skyspeck.train.anchors import with_anchors
from skyspeck.train.folder import Run
from skyspeck.train.recipe import Recipe, choose_recipe, stated
from skyspeck.train.sizing import choose_batch, choose_side, choose_view
from skyspeck.train.state import Position, Room, RunState, load_state

DEFAULT_ARCH = "yolov10n-wrs"
LEAST_LOADED_PERCENT = 25
"""Related families share about half of their weights, and others only a few first layers."""


@dataclass
class Start:
    state: RunState
    card: ModelCard
    network: Network
    teacher: Teacher | None
    stored: dict[str, Tensor] | None = None
    """The learner's state, when resuming."""


def fresh_start(
    dataset: Dataset,
    samples: Sequence[Sample],
    arch: str | None,
    recipe: Recipe,
    init: str | Path | None,
    teacher: Path | None,
    device: torch.device,
    keep_view: bool = False,
) -> Start:
    if recipe.distill and not teacher:
        raise SkyspeckError("distilling needs a teacher: give --teacher WEIGHTS")
    source = load_weights(model_file(init, WEIGHTS)) if init else None
    if source and usual_spelling(arch or source[1].arch) == source[1].arch:
        arch, graph = source[1].arch, source[1].graph
    else:
        arch = usual_spelling(arch or DEFAULT_ARCH)
        graph = dict(graph_for(arch))

    kept = source[1] if source and keep_view else None
    view = choose_view(recipe, samples, kept.view if kept else None)
    mentor = Teacher.open(teacher) if teacher else None
    cards = source[1] if source else None, mentor.card if mentor else None
    graph = with_anchors(graph, samples, view, *cards)
    torch.manual_seed(recipe.seed)
    network = Network(graph, len(dataset.names))
    strides = network.strides + (mentor.card.strides if mentor else ())
    side = choose_side(recipe, samples, view, max(strides))
    network.set_window(side)
    recipe = recipe.but(
        batch=recipe.batch or choose_batch(recipe, side, device) * processes.count(),
        distill=recipe.distill or (DEFAULT_METHOD if teacher else None),
    )
    training: dict[str, Any] = {
        "data": dataset.path.resolve().name,
        "images": len(samples),
        "recipe": recipe.model_dump(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "skyspeck": version("skyspeck"),
    }
    card = ModelCard(
        arch=arch,
        graph=graph,
        classes=dataset.names,
        strides=network.strides,
        window=side,
        view=view,
        runners_up=True,
        terms=dataset.terms,
        training=training,
    )
    if kept:
        card = card.but(head=kept.head, nms_iou=kept.nms_iou, runners_up=kept.runners_up)
    if source:
        loaded = transfer(*source, network, dataset.names)
        log.info(f"Loaded {loaded.summary} from {init}")
        if loaded.percent < LEAST_LOADED_PERCENT:
            log.warning(
                f"warning: {init} is a {source[1].arch}, which fills only {loaded.percent}% of a "
                f"{arch}, so the run starts almost from scratch. To fine-tune it, leave out --arch"
            )
        card = card.derived_from("init", source[1])
    state = RunState(recipe=recipe, teacher=teacher, position=Position(), room=_room(recipe))
    return Start(state, card, network, mentor)


def _room(recipe: Recipe) -> Room:
    """The least that any process has."""
    disk, memory = processes.largest(-disk_room_gb(recipe.cache_gb), -memory_room_gb())
    return Room(cache_gb=-disk, memory_gb=-memory if math.isfinite(memory) else None)


def resumed_start(
    run: Run,
    dataset: Dataset,
    samples: Sequence[Sample],
    arch: str | None,
    asked: Recipe | None,
    init: str | Path | None,
    teacher: Path | None,
    given: dict[str, Any],
) -> Start:
    """Of the `asked` recipe and `given` settings, only the length may differ from the run's."""
    state, card, stored = load_state(run)
    recipe = choose_recipe(state.recipe, **given)
    compared = {
        "classes": (card.classes, dataset.names),
        "number of images": (card.training["images"], len(samples)),
        "arch": (card.arch, usual_spelling(arch or card.arch)),
        "use of a teacher": (bool(state.teacher), bool(teacher or state.teacher)),
        "use of --init": ("init" in card.training, bool(init) or "init" in card.training),
        **{name: pair for name, pair in stated(asked or recipe, recipe) if name not in given},
        **{
            name: (getattr(state.recipe, name), getattr(recipe, name))
            for name in given.keys() - {"epochs", "minutes"}
        },
    }
    for what, (before, now) in compared.items():
        if before != now:
            raise SkyspeckError(
                f"{run.folder}: cannot resume with {what} {now}; the run had {before}"
            )
    position = state.position
    if recipe != state.recipe:
        if bool(recipe.epochs) != bool(state.recipe.epochs):
            raise SkyspeckError(f"{run.folder}: a run cannot change between epochs and minutes")
        stretch = _length(recipe) / _length(state.recipe)
        if position.progress >= stretch:
            raise SkyspeckError(f"{run.folder}: the run is already longer than that")
        position.progress /= stretch
        card = card.but(training=card.training | {"recipe": recipe.model_dump()})
    state = state.model_copy(update={"recipe": recipe, "teacher": teacher or state.teacher})
    network = Network(card.graph, len(card.classes), card.window)
    mentor = Teacher.open(state.teacher) if state.teacher else None
    return Start(state, card, network, mentor, stored)


def _length(recipe: Recipe) -> float:
    return recipe.epochs or recipe.minutes or 0
