from pathlib import Path

import numpy as np
import pytest

from skyspeck.core.detections import Detections
from skyspeck.core.sample import Sample


class Scenes:
    """Builds samples and detections, by hand or at random."""

    names = ("car", "person", "bus")

    def sample(self, boxes, classes=None, ignored=(), path="a.jpg", frame=None):
        boxes, ignored = (np.array(rows, np.float32).reshape(-1, 4) for rows in (boxes, ignored))
        classes = np.zeros(len(boxes), int) if classes is None else np.array(classes, int)
        return Sample(Path(path), 400, 300, boxes, classes, ignored, frame)

    def found(self, boxes, scores=None, classes=None, names=names):
        boxes = np.array(boxes, float).reshape(-1, 4)
        scores = np.linspace(0.9, 0.5, len(boxes)) if scores is None else np.array(scores, float)
        classes = np.zeros(len(boxes), int) if classes is None else np.array(classes, int)
        return Detections(boxes, scores, classes, tuple(names), 400, 300)

    def random(self, seed, images=8, objects=25, guesses=70):
        """Crowded and in whole pixels, with few distinct scores, so that ties are common."""
        rng = np.random.default_rng(seed)

        def boxes(count, sizes):
            corner = rng.integers(0, 60, (count, 2)) * rng.choice([1, 5], (count, 1))
            extent = rng.choice(sizes, (count, 1)) + rng.integers(0, 2, (count, 2))
            return np.hstack([corner, corner + extent])

        samples, found = [], []
        for image in range(images):
            truth = boxes(rng.integers(objects + 1), [4, 7, 15, 20, 31, 40, 95, 110])
            classes = rng.integers(0, 2, len(truth))
            regions = boxes(rng.integers(3), [30, 60])
            samples.append(self.sample(truth, classes, regions, f"{image}.jpg"))
            copied = rng.integers(0, len(truth), guesses) if len(truth) else np.zeros(0, int)
            near = truth[copied] + rng.integers(-1, 2, (len(copied), 4))
            near += np.tile(
                rng.integers(-1, 2, (len(copied), 2)) * (near[:, 2:] - near[:, :2]) // 5, 2
            )
            every = np.vstack([near, boxes(rng.integers(20), [5, 20, 50])])
            labels = rng.integers(0, 3, len(every))
            labels[: len(copied) // 2] = classes[copied[: len(copied) // 2]]
            found.append(self.found(every, rng.integers(1, 40, len(every)) / 40, labels))
        return samples, found


@pytest.fixture(scope="session")
def scenes():
    return Scenes()
