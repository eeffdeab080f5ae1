"""Times detection from file to boxes on the CPU, beside Ultralytics' fastest route: OpenVINO.

Both sides run the same trained Ultralytics checkpoint, on the same 16:9 photos, at confidence 0.25.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from exports import Models
from measure import PEER_SCRIPT, SKYSPECK, Measured, measure, print_header, print_row

from skyspeck import Detector, open_dataset

PASSES = 2
CONF = 0.25
START_SIZE = 640


def peer_command(models: Models, size: int, batch: int, arch: str | None = None):
    """A function from a source and a number of passes to the command that detects in it."""
    shape = (-(-size * 9 // 16 // 32) * 32, size)
    start = (models.python, PEER_SCRIPT, "detect", models.theirs(shape, batch, arch))
    return lambda source, passes: (*start, source, *shape, batch, passes)


def our_command(models: Models, model: object, size: int, source: Path) -> tuple[object, ...]:
    options = ("--model", model, "--size", size, "--conf", CONF, "--no-pictures")
    return (*SKYSPECK, "detect", source, *options, "--out", models.folder / "out", "--overwrite")


def time_peer(name: str, command, photos: list[Path], size: int) -> None:
    """Its first pass, with the start-up before it, is what the whole command would take."""
    run = measure(*command(photos[0].parent, PASSES))
    seconds, boxes = (json.loads(run.output)[key] for key in ("seconds", "boxes"))
    report(name, size, min(seconds) / len(photos), boxes, run.seconds - sum(seconds[1:]))


def time_ours(name: str, models: Models, model: object, photos: list[Path], size: int) -> None:
    detector, seconds = Detector(model, size=size, conf=CONF), []
    for _ in range(PASSES):
        began = time.perf_counter()
        boxes = sum(map(len, detector.stream(photos)))
        seconds.append(time.perf_counter() - began)
    whole = measure(*our_command(models, model, size, photos[0].parent))
    report(name, size, min(seconds) / len(photos), boxes, whole.seconds)


def report(name: str, size: int, each: float, boxes: int, whole: float) -> None:
    print_row(name, size, f"{1000 * each:.1f}", f"{boxes:,}", f"{whole:.1f} s")


def time_folder(models: Models, photos: list[Path], size: int, args: argparse.Namespace) -> None:
    for batch in args.batches:
        time_peer(f"Ultralytics, batch {batch}", peer_command(models, size, batch), photos, size)
    time_ours("skyspeck, the same weights", models, models.ours(), photos, size)
    time_ours("skyspeck, the same in int8", models, models.ours(int8=True), photos, size)
    if args.wrs:
        # Untrained, it finds nothing, which spares it all work after the network.
        plain = peer_command(models, size, args.batches[-1], "yolov10n")
        time_peer(f"Ultralytics, `yolov10n`, batch {args.batches[-1]}", plain, photos, size)
        time_ours("skyspeck, `yolov10n-wrs`", models, args.wrs, photos, size)


def time_start(models: Models, photo: Path, size: int) -> None:
    def show(name: str, runs: list[Measured]) -> None:
        best = min(runs, key=lambda run: run.seconds)
        print_row(name, f"{best.seconds:.2f}", f"{best.peak_mb:.0f}")

    print_header("One photo, from start to exit", "Seconds", "MB")
    show("Ultralytics", [measure(*peer_command(models, size, 1)(photo, 1)) for _ in range(PASSES)])
    ours, first, later = our_command(models, models.ours(), size, photo), [], []
    for _ in range(PASSES):
        with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, SKYSPECK_CACHE=empty):
            first.append(measure(*ours))
            later.append(measure(*ours))
    show("skyspeck, with an empty cache", first)
    show("skyspeck, after that", later)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Models.add_arguments(parser)
    parser.add_argument("--sizes", type=int, nargs="+", default=[640, 1280])
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 4], help="the peer's")
    parser.add_argument("--wrs", type=Path, help="an export of a trained yolov10n-wrs")
    args = parser.parse_args()
    models = Models.of(args)
    photos = [sample.path.resolve() for sample in open_dataset(args.data).split("val")]
    # First, since a child's peak memory is never reported as less than its parent's.
    time_start(models, photos[0], START_SIZE)
    print()
    print_header("Route", "Long side", "ms a photo", "Boxes", "Whole command")
    for size in args.sizes:
        time_folder(models, photos, size, args)


if __name__ == "__main__":
    main()
