"""The training loop: step, log, validate, save."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from skyspeck.core.card import ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.feed.batches import Feed
from skyspeck.models.weights import save_weights
from skyspeck.train.folder import Run
from skyspeck.train.journal import Journal
from skyspeck.train.schedule import Schedule
from skyspeck.train.state import RunState, save_state
from skyspeck.train.step import Learner
from skyspeck.train.validation import validate, with_scores

SAVE_SECONDS = 30
"""The least time between saves at the ends of epochs."""
LONGEST_UNSAVED_SECONDS = 120
MOST_BAD_STEPS = 10


@dataclass
class Loop:
    run: Run
    state: RunState
    card: ModelCard
    learner: Learner
    feed: Feed
    schedule: Schedule
    val: Sequence[Sample]

    def go(self) -> None:
        """Train to the schedule's end. Ctrl-C and SIGTERM save, then raise KeyboardInterrupt."""
        at, feed, schedule = self.state.position, self.feed, self.schedule
        saved = at.seconds = schedule.seconds
        batches, bad_steps = feed.batches(at.step, schedule.mosaic), 0
        with (
            Journal(self.run.log, feed.inputs, feed.steps_per_epoch, at) as journal,
            _held_signals() as stop,
        ):
            while at.progress < 1:
                torch.manual_seed(feed.seed * 2**31 + at.step)
                lr, checks_done = schedule.lr(at.step), schedule.checks_by(at.progress)
                losses = self.learner.step(next(batches), lr, at.step, schedule.warmed(at.step))
                at.step += 1
                at.seconds, at.progress = schedule.seconds, schedule.progress(at.step)
                bad_steps = 0 if losses else bad_steps + 1
                if losses:
                    if self.learner.distiller:
                        journal.readings = self.learner.distiller.objective.readings
                    journal.record(at, losses, lr)
                else:
                    self._tell_of_bad_step(bad_steps)

                if check := schedule.checks_by(at.progress) > checks_done:
                    self._check(journal)
                unsaved = at.seconds - saved
                epoch_over = at.step % feed.steps_per_epoch == 0
                due = epoch_over and (unsaved >= SAVE_SECONDS or at.step == feed.steps_per_epoch)
                if check or due or unsaved >= LONGEST_UNSAVED_SECONDS or stop.is_set():
                    save_weights(self.run.last, self.learner.average, self._stamped())
                    save_state(self.run, self.state, self.card, self.learner.state())
                    saved = at.seconds
                if stop.is_set():
                    log.warning(
                        f"Stopped, and saved in {self.run.folder}. --resume goes on from here."
                    )
                    raise KeyboardInterrupt

    def _tell_of_bad_step(self, in_a_row: int) -> None:
        if in_a_row >= MOST_BAD_STEPS:
            raise SkyspeckError(
                f"{self.run.folder}: the loss was not finite for {in_a_row} steps in a row; "
                "start again with a lower lr in the recipe. Any checkpoint there is still sound"
            )
        log.warning(
            f"warning: step {self.state.position.step} had a non-finite loss and was skipped"
        )

    def _check(self, journal: Journal) -> None:
        at, average = self.state.position, self.learner.average

        def keep_logging() -> None:
            at.seconds = self.schedule.seconds
            journal.write_if_due(at)

        limits = at.checked_images, self.schedule.check_seconds
        scores = validate(average, self.card, self.val, self.feed.device, *limits, keep_logging)
        at.checked_images = at.checked_images or scores.best.images
        at.seconds = self.schedule.seconds
        self.card = with_scores(self.card, scores)
        figures = {name: self.card.scores[name] for name in ("AP", "AP50", "P", "R")}
        journal.write(at, scores=figures)
        summary = "  ".join(f"{name} {value:.1f}" for name, value in figures.items())
        log.info(f"{at.progress:4.0%}  {summary}  on {at.checked_images} of {len(self.val)} images")
        if scores.ap >= at.best_ap:
            at.best_ap = scores.ap
            self.run.onnx.unlink(missing_ok=True)
            save_weights(self.run.best, average, self._stamped())

    def _stamped(self) -> ModelCard:
        at = self.state.position
        done = {"steps": at.step, "seconds": round(at.seconds)}
        return self.card.but(training=self.card.training | done)


@contextmanager
def _held_signals() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C or SIGTERM into an event, so that a step is never cut in half."""
    stop = threading.Event()

    def hold(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    handlers = {number: signal.signal(number, hold) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
