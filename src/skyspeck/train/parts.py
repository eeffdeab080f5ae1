"""Builds the feed and the learner that a start calls for."""

from collections.abc import Sequence
from functools import partial

import torch

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample
from skyspeck.distill.distiller import Distiller
from skyspeck.feed.batches import Feed
from skyspeck.models.devices import on_device
from skyspeck.train.start import Start
from skyspeck.train.step import Learner
from skyspeck.train.unlabelled import aim_crops, unlabelled_inputs


def feed_for(
    start: Start, samples: Sequence[Sample], footage: Sequence[Sample], device: torch.device
) -> Feed:
    recipe, card = start.state.recipe, start.card
    assert card.window and recipe.batch
    build = partial(
        Feed,
        view=card.view,
        settings=recipe.augmentation,
        side=card.window,
        cache_gb=start.state.cache_gb,
        memory_gb=start.state.memory_gb,
        device=device,
    )
    spare = unlabelled_inputs(recipe) if footage else 0
    feed = build(samples, batch=recipe.batch - spare, seed=recipe.seed)
    if footage and start.teacher:
        feed.unlabelled = build(footage, batch=spare, seed=recipe.seed + 2**32)
        if recipe.augmentation.crops:
            aim_crops(feed.unlabelled, card.view, start.teacher, recipe.minutes)
    return feed


def learner_for(start: Start, device: torch.device) -> Learner:
    recipe, network, distiller = start.state.recipe, on_device(start.network, device), None
    if start.teacher and recipe.distill:
        pair = start.teacher, network, start.card.classes
        distiller = Distiller(*pair, recipe.distill, device, recipe.distill_one_to_one)
        card = start.card.derived_from("teacher", start.teacher.card)
        if start.stored and card.training["teacher"] != start.card.training["teacher"]:
            raise SkyspeckError(f"{start.teacher.file}: is not the teacher that the run began with")
        start.card = card.but(training=card.training | {"distilled": distiller.objective.weights})
    learner = Learner(network, distiller, recipe)
    if start.stored:
        learner.restore(start.stored)
    return learner
