"""Times `skyspeck train --recipe paper` beside Ultralytics, on the same JPEG files at 640 px."""

import argparse
import json
import os
import tempfile
from pathlib import Path

import yaml
from measure import PEER_SCRIPT, SKYSPECK, Measured, measure, print_header, print_row

from skyspeck import open_dataset
from skyspeck.datasets.writers import yolo_text
from skyspeck.media.images import write_image
from skyspeck.media.samples import read_sample


def write_subset(data: Path, images: int, folder: Path) -> Path:
    dataset = open_dataset(data)
    samples = dataset.split("train")
    chosen = samples[:: max(len(samples) // images, 1)][:images]
    for split, members in (("train", chosen), ("val", chosen[:2])):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number, sample in enumerate(members):
            write_image(folder / "images" / split / f"{number}.jpg", read_sample(sample))
            rows = yolo_text(sample.boxes, sample.classes, sample.width, sample.height)
            (folder / "labels" / split / f"{number}.txt").write_text(rows)
    description = {"train": "images/train", "val": "images/val", "names": list(dataset.names)}
    (folder / "data.yaml").write_text(yaml.safe_dump(description))
    return folder / "data.yaml"


def report(name: str, run: Measured, rate: float, start_up: float, peer_rate: float) -> None:
    ratio = f"{rate / peer_rate:.2f}x"
    print_row(name, f"{rate:.1f}", ratio, f"{start_up:.0f} s", f"{run.private_mb / 1e3:.1f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", type=os.path.abspath, required=True)
    parser.add_argument("--images", type=int, default=400)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--archs", nargs="+", default=["yolov10n", "yolov10n-wrs"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["SKYSPECK_CACHE"] = str(folder / "cache")
        data = write_subset(args.data, args.images, folder / "data")
        print_header(
            "Trainer", "Images a second", "Ratio", "Start-up", "Memory, without mapped files"
        )
        settings = (data, "yolov10n", args.images, args.batch, args.device)
        run = measure(args.peer_python, PEER_SCRIPT, "train", *settings, cwd=folder)
        peer = json.loads(run.output.splitlines()[-1])
        report("Ultralytics, `yolov10n`", run, peer["rate"], peer["start_up"], peer["rate"])
        for arch in args.archs:
            options = ("--recipe", "paper", "--epochs", 1, "--batch", args.batch)
            out = ("--device", args.device, "--out", folder / arch)
            run = measure(*SKYSPECK, "train", data, "--arch", arch, *options, *out)
            lines = list(map(json.loads, (folder / arch / "log.jsonl").read_text().splitlines()))
            # The first interval warms up, and the last line follows validation.
            warm, last = lines[1], [line for line in lines if "scores" not in line][-1]
            rate = (last["images"] - warm["images"]) / (last["seconds"] - warm["seconds"])
            report(f"skyspeck, `{arch}`", run, rate, lines[0]["seconds"], peer["rate"])


if __name__ == "__main__":
    main()
