"""Times detection from file to boxes on the CPU, beside Ultralytics' fastest route: OpenVINO.

Both sides run the same trained Ultralytics checkpoint, on the same 16:9 photos, at confidence 0.25.
"""

import argparse
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

from measure import PEER_SCRIPT, SKYSPECK, Measured, measure, print_header, print_row

from skyspeck import Detector

PASSES = 3


def fastest(*command: object) -> Measured:
    return min((measure(*command) for _ in range(PASSES)), key=lambda run: run.seconds)


def time_peer(python: str, checkpoint: Path, photos: list[Path], size: int, batch: int) -> None:
    shape = (-(-size * 9 // 16 // 32) * 32, size)
    home = checkpoint.parent / f"batch{batch}-{size}"
    home.mkdir()
    own = shutil.copy(checkpoint, home)
    model = measure(python, PEER_SCRIPT, "export", own, *shape, batch).output.splitlines()[-1]
    detect = (python, PEER_SCRIPT, "detect", model)
    warm = json.loads(measure(*detect, photos[0].parent, *shape, batch, PASSES).output)
    folder = measure(*detect, photos[0].parent, *shape, batch, 1)
    cold = fastest(*detect, photos[0], *shape, batch, 1)
    report(
        f"Ultralytics, batch {batch}",
        size,
        warm["seconds"] / len(photos),
        warm["boxes"],
        folder,
        cold,
    )


def time_ours(name: str, model: str, photos: list[Path], size: int, out: Path) -> None:
    detector, seconds = Detector(model, size=size, conf=0.25), []
    for _ in range(PASSES):
        began = time.perf_counter()
        boxes = sum(map(len, detector.stream(photos)))
        seconds.append(time.perf_counter() - began)
    options = ("--model", model, "--size", size, "--conf", 0.25, "--no-pictures")
    detect = (*SKYSPECK, "detect", *options, "--out", out, "--overwrite")
    folder, cold = measure(*detect, photos[0].parent), fastest(*detect, photos[0])
    report(name, size, min(seconds) / len(photos), boxes, folder, cold)


def report(name: str, size: int, each: float, boxes: int, folder: Measured, cold: Measured) -> None:
    start = f"{cold.seconds:.2f} s, {cold.peak_mb:.0f} MB"
    print_row(name, size, f"{1000 * each:.1f}", boxes, f"{folder.seconds:.1f} s", start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--peer-python", type=os.path.abspath, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[640, 1280])
    parser.add_argument("--models", nargs="*", default=[], help="more ONNX or bundled models")
    args = parser.parse_args()
    photos = sorted(args.photos.resolve().glob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        checkpoint = Path(shutil.copyfile(args.checkpoint, folder / "peer.pt"))
        weights, same = folder / "same.safetensors", folder / "same.onnx"
        measure(*SKYSPECK, "import", checkpoint, "--out", weights)
        measure(*SKYSPECK, "export", weights, "--out", same)
        print_header("Route", "Size", "ms a photo", "Boxes", "Whole command", "One photo, cold")
        for size in args.sizes:
            for batch in (1, 4):
                time_peer(args.peer_python, checkpoint, photos, size, batch)
            time_ours("skyspeck, the same weights", str(same), photos, size, folder / "out")
            for model in args.models:
                name = f"skyspeck, `{Detector(model).card.arch}`"
                time_ours(name, model, photos, size, folder / "out")


if __name__ == "__main__":
    main()
