"""Works out what a run is to train: afresh, or from where an earlier start left off."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from skyspeck.core.bundled import WEIGHTS, model_file
from skyspeck.core.card import ModelCard, Settings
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
from skyspeck.train.recipe import NAMED, Recipe, choose_recipe
from skyspeck.train.sizing import choose_batch, choose_side, choose_view
from skyspeck.train.state import Position, Room, RunState, load_state

DEFAULT_ARCH = "yolov10n-wrs"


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
) -> Start:
    if recipe.distill and not teacher:
        raise SkyspeckError("distilling needs a teacher: give --teacher WEIGHTS")
    source = load_weights(model_file(init, WEIGHTS)) if init else None
    if source and usual_spelling(arch or source[1].arch) == source[1].arch:
        arch, graph = source[1].arch, source[1].graph
    else:
        arch = usual_spelling(arch or DEFAULT_ARCH)
        graph = dict(graph_for(arch))

    view = choose_view(recipe, samples)
    mentor = Teacher.open(teacher) if teacher else None
    cards = source[1] if source else None, mentor.card if mentor else None
    graph = with_anchors(graph, samples, view, *cards)
    torch.manual_seed(recipe.seed)
    network = Network(graph, len(dataset.names))
    side = choose_side(recipe, samples, view, max(network.strides))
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
    if source:
        log.info(f"Loaded {transfer(*source, network, dataset.names)} from {init}")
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
        **{name: pair for name, pair in _stated(asked, recipe) if name not in given},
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


def _stated(
    asked: Settings | None, stored: Settings, default: Settings = NAMED["default"]
) -> Iterator[tuple[str, tuple[object, object]]]:
    """The stored and the asked value of each setting that is not left at its default.

    Defaults can change between versions, and a run keeps those that it began with.
    """
    for name, now in asked or ():
        before, usual = getattr(stored, name), getattr(default, name)
        if isinstance(now, Settings):
            yield from _stated(now, before, usual)
        elif now != usual:
            yield name, (before, now)


def _length(recipe: Recipe) -> float:
    return recipe.epochs or recipe.minutes or 0
