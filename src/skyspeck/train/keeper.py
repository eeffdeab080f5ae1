"""Validates a run, and keeps its checkpoints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from skyspeck.core.card import ModelCard
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.models.weights import save_weights
from skyspeck.train.folder import Run
from skyspeck.train.state import RunState, save_state
from skyspeck.train.step import Learner
from skyspeck.train.validation import validate, with_scores


@dataclass
class Keeper:
    run: Run
    state: RunState
    card: ModelCard
    learner: Learner
    val: Sequence[Sample]
    device: torch.device

    def check(self, seconds: float, between_images: Callable[[], None]) -> dict[str, float]:
        """Validate the averaged weights, and return their scores."""
        at = self.state.position
        limits = at.checked_images, seconds, between_images
        scores = validate(self.learner.average, self.card, self.val, self.device, *limits)
        at.checked_images = at.checked_images or scores.best.images
        self.card = with_scores(self.card, scores)
        figures = {name: self.card.scores[name] for name in ("AP", "AP50", "P", "R")}
        summary = "  ".join(f"{name} {value:.1f}" for name, value in figures.items())
        log.info(f"{at.progress:4.0%}  {summary}  on {at.checked_images} of {len(self.val)} images")
        if scores.ap >= at.best_ap:
            at.best_ap, at.best_step = scores.ap, at.step
        return figures

    def save(self) -> None:
        """The resume state goes first, since `write_weights` can be done again from it."""
        save_state(self.run, self.state, self.card, self.learner.state())
        self.write_weights()

    def write_weights(self) -> None:
        at = self.state.position
        done = {"steps": at.step, "seconds": round(at.seconds)}
        card = self.card.but(training=self.card.training | done)
        save_weights(self.run.last, self.learner.average, card)
        if at.best_step == at.step:
            self.run.onnx.unlink(missing_ok=True)
            save_weights(self.run.best, self.learner.average, card)
