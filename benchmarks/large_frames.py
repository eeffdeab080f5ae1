"""Times and scores 4K frames, beside SAHI over Ultralytics' OpenVINO export of the same weights.

Each frame is a mosaic of nine validation photos at 1280x720, the scale that the weights know.
Times are from file to boxes at confidence 0.25. `--score` runs at 0.01, and gives AP instead.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from exports import Models
from measure import PEER_SCRIPT, measure, print_header, print_row

from skyspeck import Detections, Detector, open_dataset
from skyspeck.core.sample import Sample
from skyspeck.evaluate import score
from skyspeck.media.images import read_image, resize, write_image

WIDTH, HEIGHT, ACROSS = 1280, 720, 3
PASSES = 2
SAHI_SETTINGS = {
    "SAHI, 1280x736 slices, its default overlap and whole-frame pass": ((736, 1280), 0.2, 1),
    "SAHI, given skyspeck's four tiles and no whole-frame pass": ((1152, 1984), 0.1, 0),
}
"""The shape of a slice, its overlap, and whether the whole frame is run too."""


def mosaic(parts: list[Sample], path: Path) -> Sample:
    if not path.exists():
        cells = [resize(read_image(part.path), WIDTH, HEIGHT) for part in parts]
        rows = [np.hstack(cells[start : start + ACROSS]) for start in range(0, len(cells), ACROSS)]
        write_image(path, np.vstack(rows), quality=90)

    def placed(field: str) -> np.ndarray:
        moved = [
            getattr(part, field) * np.tile([WIDTH / part.width, HEIGHT / part.height], 2)
            + np.tile([index % ACROSS * WIDTH, index // ACROSS * HEIGHT], 2)
            for index, part in enumerate(parts)
        ]
        return np.concatenate(moved).astype(np.float32)

    classes = np.concatenate([part.classes for part in parts])
    size = ACROSS * WIDTH, ACROSS * HEIGHT
    return Sample(path, *size, placed("boxes"), classes, placed("ignored"))


def run_sahi(models: Models, settings: tuple, frames: list[Sample], names, conf, passes):
    shape, overlap, whole = settings
    options = (*shape, overlap, whole, conf, passes, *(frame.path for frame in frames))
    run = measure(models.python, PEER_SCRIPT, "sliced", models.theirs(shape, 1), *options)
    result = json.loads(run.output.splitlines()[-1])
    tables = [np.reshape(rows, (-1, 6)) for rows in result["found"]]
    tables = [rows[np.argsort(-rows[:, 4])] for rows in tables]
    size = frames[0].width, frames[0].height
    found = [Detections(t[:, :4], t[:, 4], t[:, 5].astype(int), names, *size) for t in tables]
    return min(result["seconds"]), found


def run_ours(model: Path, frames: list[Sample], conf: float, passes: int):
    detector, seconds = Detector(model, size=frames[0].width, conf=conf), []
    for _ in range(passes):
        began = time.perf_counter()
        found = list(detector.stream(frame.path for frame in frames))
        seconds.append(time.perf_counter() - began)
    return min(seconds), found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Models.add_arguments(parser)
    parser.add_argument("--frames", type=int, default=8)
    parser.add_argument("--score", action="store_true")
    args = parser.parse_args()
    models, dataset = Models.of(args), open_dataset(args.data)
    photos, names = dataset.split("val"), tuple(dataset.names)
    step = len(photos) // ACROSS**2
    frames = [
        mosaic(photos[first::step][: ACROSS**2], models.folder / f"frame-{first}.jpg")
        for first in range(min(args.frames, step))
    ]
    conf, passes = (0.01, 1) if args.score else (0.25, PASSES)

    def report(name: str, seconds: float, found: list[Detections]) -> None:
        if args.score:
            scores = score(frames, found, names)
            print_row(name, f"{scores.ap:.2f}", f"{scores.ap50:.2f}")
        else:
            print_row(name, f"{1000 * seconds / len(frames):.0f}", f"{sum(map(len, found)):,}")

    print_header("Route", *(("AP", "AP50") if args.score else ("ms a frame", "Boxes")))
    for name, settings in SAHI_SETTINGS.items():
        report(name, *run_sahi(models, settings, frames, names, conf, passes))
    report("skyspeck", *run_ours(models.ours(), frames, conf, passes))
    report("skyspeck, int8", *run_ours(models.ours(int8=True), frames, conf, passes))


if __name__ == "__main__":
    main()
