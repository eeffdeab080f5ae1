"""Scores a network during training, through the pipeline that `detect` and `eval` use."""

import math
import random
import time
from collections.abc import Callable, Sequence

import torch

from skyspeck.core.card import ModelCard, View
from skyspeck.core.detections import Detections
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.evaluate import EVAL_CONF, Scores, detection_cap, score
from skyspeck.infer.detector import Detector
from skyspeck.models.backend import TorchBackend
from skyspeck.models.network import Network

FEWEST_IMAGES = 8
PIXELS_PER_TRAINED_PIXEL = 0.1
"""A forward pass costs about a third of a step, so validating takes about 3% of a run."""
FREE_PIXELS = 2 * 10**7
LOWEST_THRESHOLD = 0.05
"""A barely trained model's best F1 can lie where every anchor passes."""


def affordable_checks(trained_pixels: int, samples: Sequence[Sample], view: View) -> int:
    """How often a run can score all of `samples`. No clock is read, so the run repeats exactly."""
    once = sum(s.width * s.height * view.scale_for(s.width, s.height) ** 2 for s in samples)
    return max(int(max(PIXELS_PER_TRAINED_PIXEL * trained_pixels, FREE_PIXELS) / once), 1)


def validate(
    network: Network,
    card: ModelCard,
    samples: Sequence[Sample],
    device: torch.device,
    count: int | None,
    seconds: float,
    between_images: Callable[[], None],
) -> Scores:
    """Score `count` samples, always the same ones. With no count, as many as `seconds` allow."""
    shuffled = random.Random(0).sample(list(samples), len(samples))
    # Scoring needs an object, so a sample that has one goes first.
    first = next((index for index, sample in enumerate(shuffled) if len(sample.boxes)), 0)
    shuffled.insert(0, shuffled.pop(first))
    backend = TorchBackend(network, card, device)
    detector = Detector(backend, conf=EVAL_CONF, max_detections=detection_cap(samples))
    scored: list[Sample] = []
    found: list[Detections] = []

    def detect(part: list[Sample]) -> None:
        # A video decodes only forwards.
        for sample in sorted(part, key=lambda sample: (sample.path, sample.frame or 0)):
            between_images()
            try:
                found.append(detector(sample))
                scored.append(sample)
            except SkyspeckError as error:
                log.warning(f"warning: {error}; validation goes on without it")

    done, began = 0, time.monotonic()
    if count is None and seconds < math.inf:
        detect(shuffled[: (done := FEWEST_IMAGES)])
        count = int(done * seconds / max(time.monotonic() - began, 1e-6))
    detect(shuffled[done:count])
    if not scored:
        raise SkyspeckError("none of the validation images could be read")
    return score(scored, found, card.classes)


def with_scores(card: ModelCard, scores: Scores) -> ModelCard:
    """The card with these scores, and their best-F1 threshold as its default."""
    figures = {"AP": scores.ap, "AP50": scores.ap50, "P": scores.precision, "R": scores.recall}
    rules = {"protocol": scores.protocol.name, "max_detections": scores.protocol.cap}
    rounded = {name: round(value, 2) for name, value in figures.items()}
    return card.but(
        threshold=round(max(scores.threshold, LOWEST_THRESHOLD), 3),
        scores=rounded | rules | {"images": scores.best.images},
    )
