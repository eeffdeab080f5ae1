"""One or two detectors scored on a split, with all that the command prints and the page shows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from skyspeck.core.arrays import Floats, Ints
from skyspeck.core.sample import Sample
from skyspeck.evaluate.bootstrap import Interval, clip_numbers, intervals, resampled
from skyspeck.evaluate.mistakes import Mistakes
from skyspeck.evaluate.scores import Point, Scores


@dataclass
class Entry:
    """A model, or a set of results."""

    name: str
    origin: str
    """How the model was run, or the format that the results were in."""
    scores: Scores
    clips: Ints = field(repr=False)
    own_threshold: float | None = None
    """The confidence that the model detects with by default."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def draws(self) -> Floats:
        return resampled(self.scores, self.clips)

    @property
    def values(self) -> list[float]:
        return [self.scores.ap, self.scores.ap50, self.scores.ap75]

    @property
    def intervals(self) -> dict[str, Interval]:
        """For AP, AP50 and AP75."""
        # An image drawn twice steepens the steps of a curve, which lifts every resampled AP.
        lift = np.median(self.draws, axis=1) - self.values
        return intervals(self.values, np.clip(self.draws - lift[:, None], 0, 100))

    @property
    def at_own_threshold(self) -> Point | None:
        return None if self.own_threshold is None else self.scores.at(self.own_threshold)

    @cached_property
    def mistakes(self) -> Mistakes:
        return Mistakes(self.scores, self.clips)

    def to_json(self) -> dict[str, Any]:
        own = self.at_own_threshold
        return {
            "name": self.name,
            "origin": self.origin,
            **self.scores.to_json(),
            "intervals": {name: [each.low, each.high] for name, each in self.intervals.items()},
            "at_own_threshold": own and own.to_json(),
            "confusion": self.mistakes.confusion().tolist(),
            "notes": self.notes,
        }


@dataclass
class Evaluation:
    data: Path
    split: str
    samples: Sequence[Sample] = field(repr=False)
    errors: list[str]
    """For each image that could not be read and was left out, its name and the cause."""
    entries: list[Entry] = field(default_factory=list)
    """What was scored, then what it was compared against."""
    report: Path | None = None

    @cached_property
    def clips(self) -> Ints:
        return clip_numbers(self.samples)

    @property
    def scores(self) -> Scores:
        return self.entries[0].scores

    @property
    def difference(self) -> dict[str, Interval] | None:
        """The first entry less the second, on the same draws of the data."""
        if len(self.entries) < 2:
            return None
        first, second = self.entries
        gains = [ours - theirs for ours, theirs in zip(first.values, second.values, strict=True)]
        return intervals(gains, first.draws - second.draws)

    def to_json(self) -> dict[str, Any]:
        document = {"data": str(self.data), "split": self.split, **self.entries[0].to_json()}
        if difference := self.difference:
            document["against"] = self.entries[1].to_json()
            document["difference"] = {name: asdict(each) for name, each in difference.items()}
        return {**document, "errors": self.errors}
