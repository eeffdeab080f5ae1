"""Tells of a run as it goes: in `log.jsonl`, and as a progress bar or plain lines on stderr."""

import json
from pathlib import Path
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from skyspeck.core.progress import log
from skyspeck.train.state import Position

LOG_SECONDS = 5
PLAIN_LINE_SECONDS = 30


class Journal:
    """With no `path`, it is silent."""

    def __init__(
        self, path: Path | None, batch: int, steps_per_epoch: int, start: Position
    ) -> None:
        self._path, self._batch, self._steps_per_epoch = path, batch, steps_per_epoch
        self._sums: dict[str, float] = {}
        self._steps, self._lr = 0, 0.0
        self._losses: dict[str, float] = {}
        self.readings: dict[str, float] = {}
        """Figures of the latest step that are no losses."""
        self._written, self._said = -float(LOG_SECONDS), start.seconds
        self._first_step, self._first_seconds = start.step, start.seconds
        console = Console(stderr=True)
        self._bar = Progress(
            BarColumn(20),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            disable=not (path and console.is_terminal),
            refresh_per_second=2,
            speed_estimate_period=120,
        )
        self._task = self._bar.add_task("", total=1)
        if path:
            _forget_after(path, start.step)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def record(self, at: Position, losses: dict[str, float], lr: float) -> None:
        self._sums = {name: self._sums.get(name, 0) + loss for name, loss in losses.items()}
        self._steps, self._lr = self._steps + 1, lr
        self._bar.update(self._task, completed=at.progress)
        self.write_if_due(at)

    def write_if_due(self, at: Position) -> None:
        if at.seconds - self._written >= LOG_SECONDS:
            self.write(at)

    def write(self, at: Position, **extra: Any) -> None:
        """A line with the mean losses since the last one."""
        if not self._path:
            return
        if self._steps:
            self._losses = {
                name: round(total / self._steps, 5) for name, total in self._sums.items()
            }
        self._sums, self._steps, self._written = {}, 0, at.seconds
        epoch = at.step / self._steps_per_epoch
        line = {
            "step": at.step,
            "epoch": round(epoch, 3),
            "images": at.step * self._batch,
            "seconds": round(at.seconds, 2),
            "losses": self._losses,
            "lr": self._lr,
        }
        if self.readings:
            line["readings"] = {name: round(v, 5) for name, v in self.readings.items()}
        with self._path.open("a") as file:
            file.write(json.dumps(line | extra) + "\n")

        rate = (
            (at.step - self._first_step) * self._batch / max(at.seconds - self._first_seconds, 1e-9)
        )
        status = f"epoch {epoch:.1f}  loss {sum(self._losses.values()):.2f}  {rate:.0f} images/s"
        self._bar.update(self._task, description=status)
        if self._bar.disable and at.seconds - self._said >= PLAIN_LINE_SECONDS:
            self._said = at.seconds
            log.info(f"{at.progress:4.0%}  {status}")


def _forget_after(path: Path, step: int) -> None:
    """Cut off what a killed run logged after its last checkpoint, since those steps run again."""
    with path.open("ab+") as file:
        file.seek(0)
        kept = (line for line in file if line.endswith(b"\n") and json.loads(line)["step"] <= step)
        file.truncate(sum(map(len, kept)))
