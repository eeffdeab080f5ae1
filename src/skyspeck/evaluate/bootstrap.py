"""How much a score would move on another draw of the same kind of data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skyspeck.core.arrays import Floats, Ints
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.datasets.clips import place_in_clip
from skyspeck.evaluate.scores import Scores

DRAWS = 256
MEASURES = ("AP", "AP50", "AP75")
_DRAWS_AT_ONCE = 16
_LARGEST_CLIP_SHARE = 1 / 5
_RUNS = 30


@dataclass(frozen=True)
class Interval:
    """A value in percent, and the range that holds 95% of its resampled values."""

    value: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def clip_numbers(samples: Sequence[Sample]) -> Ints:
    """The group that each image is drawn with. Frames of a clip are not independent evidence.

    A clip that makes up much of the data, or photos numbered as if they were one, would leave too
    few groups to draw from, and is cut into runs of neighbouring images.
    """
    clips: dict[tuple[object, str], list[tuple[int, int]]] = {}
    for index, sample in enumerate(samples):
        name, place = place_in_clip(sample)
        clips.setdefault((sample.path.parent, name), []).append((place, index))
    numbers, count = np.empty(len(samples), int), 0
    for clip in clips.values():
        too_large = len(clip) > _LARGEST_CLIP_SHARE * len(samples)
        run = math.ceil(len(samples) / _RUNS) if too_large else len(clip)
        numbers[[index for _, index in sorted(clip)]] = count + np.arange(len(clip)) // run
        count += math.ceil(len(clip) / run)
    return numbers


def resampled(scores: Scores, clips: Ints) -> Floats:
    """(MEASURES, DRAWS). Equal `clips` give equal draws, so two results can be subtracted."""
    count = int(clips.max()) + 1

    def some_draws(seed: int) -> Floats:
        picks = np.random.default_rng(seed).integers(count, size=(_DRAWS_AT_ONCE, count))
        times = np.stack([np.bincount(row, minlength=count) for row in picks], 1, dtype=np.int32)
        return scores.weighted(times[clips])

    return np.hstack(list(threaded_map(some_draws, range(DRAWS // _DRAWS_AT_ONCE))))


def intervals(values: Sequence[float], draws: Floats) -> dict[str, Interval]:
    lows, highs = np.percentile(draws, [2.5, 97.5], axis=1).tolist()
    return dict(zip(MEASURES, map(Interval, values, lows, highs), strict=True))
