"""The size, latency and accuracy of exported models, side by side."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skyspeck.core.card import ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log, tracked
from skyspeck.core.sample import Sample, spread
from skyspeck.evaluate import EVAL_CONF, Scores, detection_cap, score
from skyspeck.infer.detector import Detector
from skyspeck.media.samples import read_sample
from skyspeck.report.evaluation_tables import aligned

TIMED_IMAGES = 20
MOST_SCORED_PIXELS = 6 * 10**8
"""About the whole validation split of VisDrone, as a network sees it."""


@dataclass(frozen=True)
class Measured:
    """One ONNX file, on this machine's CPU."""

    megabytes: float
    ms: float
    """From a decoded picture to its boxes, one picture at a time."""
    scores: Scores
    parameters: int | None = None
    gflops: float | None = None

    def figures(self) -> dict[str, float | None]:
        by_size = {f"AP {part.name}": part.ap for part in self.scores.sizes if part.objects}
        costs = {"parameters": self.parameters, "GFLOPs": self.gflops} if self.gflops else {}
        whole = {"MB": self.megabytes, "ms": self.ms, "AP": self.scores.ap}
        return costs | whole | {"AP50": self.scores.ap50} | by_size


class Comparison(dict[str, Measured]):
    """A model after each step of shrinking it, by the step's name, from the original on."""

    def to_json(self) -> dict[str, Any]:
        steps = {name: step.figures() for name, step in self.items()}
        scores = next(iter(self.values())).scores
        return {**steps, "images": scores.tables.images, "protocol": str(scores.protocol)}

    def __str__(self) -> str:
        columns = [step.figures() for step in self.values()]
        table = [["", *self, "change"]]
        for name in columns[0]:
            values = [column.get(name) or 0 for column in columns]
            cells = [f"{value:,.{0 if name == 'parameters' else 2}f}" for value in values]
            first, last = values[0], values[-1]
            change = f"{last - first:+.2f}" if name.startswith("AP") else f"x{last / first:.2f}"
            table.append([name, *cells, change])
        scores = next(iter(self.values())).scores
        counts = f"{scores.tables.images:,} validation images, {scores.best.objects:,} objects"
        return "\n".join([f"{counts}; {scores.protocol}", *aligned(table)])


def measure(path: Path, samples: Sequence[Sample], names: Sequence[str]) -> Measured:
    """Scores as `skyspeck eval` does. `names` are the data's classes."""
    detector = Detector(path, conf=EVAL_CONF, max_detections=detection_cap(samples))
    scored: list[Sample] = []
    waiting = iter(samples)

    def leave_out(error: SkyspeckError) -> None:
        log.warning(f"warning: {error}; it is not scored")
        next(waiting)

    found = []
    for seen in tracked(detector.stream(samples, leave_out), "Scoring", len(samples)):
        found.append(seen)
        scored.append(next(waiting))
    if not scored:
        raise SkyspeckError("none of the validation images could be read")
    detector.conf, detector.max_detections = detector.card.threshold, None
    megabytes = path.stat().st_size / 1e6
    return Measured(megabytes, latency(detector, scored), score(scored, found, names))


def latency(detector: Detector, samples: Sequence[Sample]) -> float:
    """Median milliseconds from a decoded picture to its boxes, one picture at a time."""
    seconds = []
    for sample in spread(samples, TIMED_IMAGES):
        pixels = read_sample(sample)
        detector(pixels)  # The first picture of each shape pays for compiling.
        began = time.perf_counter()
        detector(pixels)
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)


def to_score(samples: Sequence[Sample], card: ModelCard, data: str | Path) -> list[Sample]:
    """The validation split, or an even share of a large one."""
    scale = card.view.scale_for
    pixels = sum(s.width * s.height * scale(s.width, s.height) ** 2 for s in samples)
    chosen = spread(samples, int(len(samples) * MOST_SCORED_PIXELS / max(pixels, 1)) + 1)
    if not any(len(sample.boxes) for sample in chosen):
        raise SkyspeckError(f"{data}: its val split has no labelled objects")
    return chosen
