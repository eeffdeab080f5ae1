"""Times `skyspeck train --recipe paper` beside Ultralytics, on the same JPEG files at 640 px."""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import yaml
from measure import PEER_SCRIPT, SKYSPECK, Measured, measure, print_header, print_row

from skyspeck import open_dataset
from skyspeck.core.sample import Sample
from skyspeck.datasets.writers import yolo_text
from skyspeck.media.images import write_image
from skyspeck.media.samples import read_sample
from skyspeck.models.weights import save_weights
from skyspeck.train.recipe import PAPER
from skyspeck.train.start import fresh_start


class Timed(NamedTuple):
    rate: float
    start_up: float
    run: Measured


def write_subset(data: Path, images: int, folder: Path) -> Path:
    dataset = open_dataset(data)
    samples = dataset.split("train")
    chosen = samples[:: max(len(samples) // images, 1)][:images]

    def as_jpeg(sample: Sample, stem: Path) -> None:
        write_image(stem.with_suffix(".jpg"), read_sample(sample))

    return write_set(chosen, dataset.names, folder, as_jpeg)


def write_set(
    samples: Sequence[Sample],
    names: Sequence[str],
    folder: Path,
    place: Callable[[Sample, Path], None],
) -> Path:
    """A YOLO set that validates on two of its images. `place` makes an image's file."""
    for split, members in (("train", samples), ("val", samples[:2])):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number, sample in enumerate(members):
            place(sample, folder / "images" / split / str(number))
            rows = yolo_text(sample.boxes, sample.classes, sample.width, sample.height)
            (folder / "labels" / split / f"{number}.txt").write_text(rows)
    description = {"train": "images/train", "val": "images/val", "names": list(names)}
    (folder / "data.yaml").write_text(yaml.safe_dump(description))
    return folder / "data.yaml"


def time_peer(python: str, data: Path, *settings: object) -> Timed:
    run = measure(python, PEER_SCRIPT, "train", data, *settings, cwd=data.parent)
    return Timed(**json.loads(run.output.splitlines()[-1]), run=run)


def time_skyspeck(data: Path, out: Path, *options: object) -> Timed:
    run = measure(*SKYSPECK, "train", data, "--recipe", "paper", "--out", out, *options)
    lines = map(json.loads, (out / "log.jsonl").read_text().splitlines())
    # The first line follows the first step, which warms up. One with scores follows validation.
    first, *_, last = (line for line in lines if "scores" not in line)
    rate = (last["images"] - first["images"]) / (last["seconds"] - first["seconds"])
    return Timed(rate, first["seconds"], run)


def untrained(arch: str, data: Path) -> Path:
    """A teacher. Its weights change no time."""
    dataset = open_dataset(data)
    samples, cpu = dataset.split("train"), torch.device("cpu")
    start = fresh_start(dataset, samples, arch, PAPER, None, None, cpu)
    save_weights(file := data.with_name("teacher.safetensors"), start.network, start.card)
    return file


def report(name: str, timed: Timed, peer: Timed) -> None:
    figures = f"{timed.rate:.1f}", f"{timed.rate / peer.rate:.2f}x", f"{timed.start_up:.0f} s"
    print_row(name, *figures, f"{timed.run.private_mb / 1e3:.1f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", type=os.path.abspath, required=True)
    parser.add_argument("--images", type=int, default=400)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--archs", nargs="+", default=["yolov10n", "yolov10n-wrs"])
    parser.add_argument("--teacher", help="an architecture that both sides distil from")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["SKYSPECK_CACHE"] = str(folder / "cache")
        data = write_subset(args.data, args.images, folder / "data")
        theirs = ("teacher", args.teacher) if args.teacher else ()
        ours = ("--teacher", untrained(args.teacher, data)) if args.teacher else ()
        source = f" from `{args.teacher}`" if args.teacher else ""
        print_header(
            "Trainer", "Images a second", "Ratio", "Start-up", "Memory, without mapped files"
        )
        settings = ("yolov10n", args.images // args.batch, args.batch, "cpu", *theirs)
        peer = time_peer(args.peer_python, data, *settings)
        report(f"Ultralytics, `yolov10n`{source}", peer, peer)
        for arch in args.archs:
            options = ("--arch", arch, "--epochs", 1, "--batch", args.batch, "--device", "cpu")
            timed = time_skyspeck(data, folder / arch, *options, *ours)
            report(f"skyspeck, `{arch}`{source}", timed, peer)


if __name__ == "__main__":
    main()
