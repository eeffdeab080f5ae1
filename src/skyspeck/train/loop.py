"""The training loop: step, log, validate, save."""

import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.stopping import stop_on_signals
from skyspeck.feed.batches import Prepared
from skyspeck.models import processes
from skyspeck.train.journal import Journal
from skyspeck.train.keeper import Keeper
from skyspeck.train.replay import Figures, Stepper
from skyspeck.train.schedule import Schedule
from skyspeck.train.step import pace

SAVE_SECONDS = 30
"""The least time between saves at the ends of epochs."""
LONGEST_UNSAVED_SECONDS = 120
MOST_BAD_STEPS = 10


class _Abandoned(Exception):
    """A validation was cut short by a request to stop."""


@dataclass
class Loop:
    """Every process takes the same decisions, and the first one alone validates and writes."""

    stepper: Stepper
    keeper: Keeper
    schedule: Schedule
    _unread: deque[tuple[Figures, float]] = field(default_factory=deque)
    """Steps that were started, with their rates."""
    _bad_steps: int = 0
    _saved: float = 0

    def __post_init__(self) -> None:
        self._at, self._feed, run = self.keeper.state.position, self.stepper.feed, self.keeper.run
        path = run.log if processes.leads() else None
        self._journal = Journal(path, self._feed.inputs, self._feed.steps_per_epoch, self._at)

    def go(self) -> None:
        """Train to the schedule's end. Ctrl-C and SIGTERM save, then raise KeyboardInterrupt."""
        at, epoch = self._at, self._feed.steps_per_epoch
        self._saved = self.schedule.seconds
        steps = self._feed.steps(at.step, self.schedule.mosaic)
        with self._journal, stop_on_signals() as stop:
            while at.progress < 1 or at.check_due:
                if at.progress < 1 and (self._bad_steps or not at.check_due):
                    stopping = self._step(next(steps), stop)
                else:
                    stopping = self._tick(stop)
                unsaved = at.seconds - self._saved
                wanted = unsaved >= SAVE_SECONDS and (at.step % epoch == 0 or at.check_due)
                wanted |= unsaved >= LONGEST_UNSAVED_SECONDS or at.step == epoch
                if not (wanted or stopping or at.check_due):
                    # A GPU is given its next step before it has ended this one.
                    self._read(leave=int(self._feed.device.type == "cuda"))
                    continue
                self._read(leave=0)
                if self._bad_steps and at.progress < 1:
                    # Weights that give no finite loss must not replace ones that did.
                    if stopping:
                        log.info("Stopped without saving, since the loss is not finite.")
                        raise KeyboardInterrupt
                    continue
                if at.check_due and not stopping:
                    if unsaved >= SAVE_SECONDS:
                        self._save()
                    self._check(stop)
                    stopping = self._tick(stop)
                self._save()
                if stopping:
                    folder = self.keeper.run.folder
                    log.info(f"Stopped, and saved in {folder}. --resume goes on from here.")
                    raise KeyboardInterrupt

    def _step(self, prepared: Prepared, stop: threading.Event) -> bool:
        at, schedule = self._at, self.schedule
        lr, seed = schedule.lr(at.step), self._feed.seed * 2**31 + at.step
        figures = self.stepper(prepared, pace(lr, at.step, schedule.warmed(at.step)), seed)
        self._unread.append((figures, lr))
        stopping, checks_done = self._tick(stop), schedule.checks_by(at.progress)
        at.step += 1
        at.progress = schedule.progress(at.step)
        at.check_due |= schedule.checks_by(at.progress) > checks_done
        return stopping

    def _tick(self, stop: threading.Event) -> bool:
        """Agree on the time with the other processes, and on whether any was told to stop."""
        seconds, stopping = processes.largest(self.schedule.clock(), stop.is_set())
        self._at.seconds = self.schedule.seconds = seconds
        return bool(stopping)

    def _read(self, leave: int) -> None:
        while len(self._unread) > leave:
            figures, lr = self._unread.popleft()
            losses, readings = self.stepper.learner.explain(figures())
            self._bad_steps = 0 if losses else self._bad_steps + 1
            if losses:
                self._journal.readings = readings
                self._journal.record(self._at, losses, lr)
            elif self._bad_steps >= MOST_BAD_STEPS:
                raise SkyspeckError(
                    f"{self.keeper.run.folder}: the loss was not finite for {self._bad_steps} "
                    "steps in a row; start again with a lower lr in the recipe. "
                    "Any checkpoint there is still sound"
                )
            elif processes.leads():
                step = self._at.step - len(self._unread)
                log.warning(f"warning: step {step} had a non-finite loss and was skipped")

    def _check(self, stop: threading.Event) -> None:
        at = self._at

        def between_images() -> None:
            if stop.is_set():
                raise _Abandoned
            at.seconds = self.schedule.clock()
            self._journal.write_if_due(at)

        self.stepper.release()
        with suppress(_Abandoned):
            if processes.leads():
                scores = self.keeper.check(self.schedule.check_seconds, between_images)
                at.seconds = self.schedule.clock()
                self._journal.write(at, scores=scores)
            at.check_due = False

    def _save(self) -> None:
        if processes.leads():
            self.keeper.save()
        self._saved = self.schedule.seconds
