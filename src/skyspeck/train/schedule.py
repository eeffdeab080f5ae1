"""How far a run has come, by steps or by the clock, and what follows from that."""

import math
import time

from skyspeck.models import processes
from skyspeck.train.recipe import Recipe

MOST_CHECKS = 10
MINUTES_PER_CHECK = 4
CHECK_SHARE = 0.02
"""One validation of a timed run takes about this share of its budget."""
EXPORT_SECONDS, EXPORT_SECONDS_A_TENSOR = 1.5, 0.005
"""A timed run leaves this for its export, which takes longer the more layers there are."""
LEAST_TRAINING_SHARE = 0.5
"""A timed run trains for this share of its budget even if starting up took the rest."""
LONG_RUN = 3
"""Mosaics end early only in a run this many times longer than the part without them."""


class Schedule:
    """`began` is the `time.monotonic` at which the run would have begun, had it never stopped.

    `checks` is the most validations that a run of epochs can afford, and `tensors` counts the
    network's.
    """

    def __init__(
        self,
        recipe: Recipe,
        steps_per_epoch: int,
        began: float,
        progress: float,
        checks: int = 1,
        tensors: int = 0,
    ) -> None:
        self.recipe, self.steps_per_epoch, self.began = recipe, steps_per_epoch, began
        (self.seconds,) = processes.largest(self.clock())
        """The time that every process goes by. The loop moves it on."""
        self.check_seconds = math.inf
        self._checks = min(recipe.epochs or 1, checks, MOST_CHECKS)
        if recipe.minutes:
            budget = 60 * recipe.minutes
            self._checks = min(math.ceil(recipe.minutes / MINUTES_PER_CHECK), MOST_CHECKS)
            self.check_seconds = CHECK_SHARE * budget
            self._from, self._from_progress = self.seconds, progress
            export = EXPORT_SECONDS + EXPORT_SECONDS_A_TENSOR * tensors
            left = budget - self.check_seconds - export - self._from
            self._span = max(left, LEAST_TRAINING_SHARE * budget * (1 - progress), 1e-9)

    def clock(self) -> float:
        return time.monotonic() - self.began

    def progress(self, step: int) -> float:
        """From 0 to 1."""
        if self.recipe.epochs:
            return min(step / (self.recipe.epochs * self.steps_per_epoch), 1)
        used = (self.seconds - self._from) / self._span
        return 1 if used >= 1 else self._from_progress + (1 - self._from_progress) * used

    def checks_by(self, progress: float) -> int:
        """How many validations are due. They are evenly spaced, and the last is at the end."""
        return int(progress * self._checks + 1e-9)

    def warmed(self, step: int) -> float:
        """From 0 to 1 during the warm-up."""
        warm_up = self.recipe.warm_up
        return min(self.progress(step + 1) / warm_up, 1) if warm_up else 1

    def lr(self, step: int) -> float:
        """A linear rise, a hold, then a linear fall."""
        recipe, progress = self.recipe, self.progress(step + 1)
        fall = max(progress - recipe.hold, 0) / (1 - recipe.hold or 1)
        return recipe.lr * self.warmed(step) * (1 - fall * (1 - recipe.final_lr))

    def mosaic(self, step: int) -> bool:
        plain_steps = self.recipe.last_epochs_without_mosaic * self.steps_per_epoch
        total = round(step / max(self.progress(step), 1e-9))
        return total < LONG_RUN * plain_steps or step < total - plain_steps or not plain_steps
