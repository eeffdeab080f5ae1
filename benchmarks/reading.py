"""How the time and memory to read a data set grow with its number of label files.

    python benchmarks/reading.py [--files 10000 100000] [--formats yolo visdrone voc coco]

Each data set is generated in a temporary folder and read in a fresh process, from a warm file
cache. The time covers recognising the folder, every image header and every label.
"""

import argparse
import io
import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from skyspeck import open_dataset

WIDTH, HEIGHT = 640, 512
BOXES = 10
LINKS_PER_FILE = 1000


def yolo_labels(boxes: list[list[int]]) -> str:
    return "".join(
        f"0 {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f} {w / WIDTH:.6f} {h / HEIGHT:.6f}\n"
        for x, y, w, h in boxes
    )


def visdrone_labels(boxes: list[list[int]]) -> str:
    return "".join(f"{x},{y},{w},{h},1,4,0,0\n" for x, y, w, h in boxes)


def voc_labels(boxes: list[list[int]]) -> str:
    objects = "".join(
        f"<object><name>car</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
        for x, y, w, h in boxes
    )
    return f"<annotation>\n{objects}</annotation>\n"


LABEL_FILES = {
    "yolo": ("labels", ".txt", yolo_labels),
    "visdrone": ("annotations", ".txt", visdrone_labels),
    "voc": ("annotations", ".xml", voc_labels),
}


def generate(folder: Path, format: str, files: int) -> None:
    jpeg = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT)).save(jpeg, "JPEG")
    images = [folder / "images" / f"{number:07d}.jpg" for number in range(files)]
    images[0].parent.mkdir()
    for number, image in enumerate(images):
        if number % LINKS_PER_FILE:
            os.link(images[number - 1], image)
        else:
            image.write_bytes(jpeg.getvalue())
    boxes = np.random.default_rng(0).integers(4, [600, 470, 40, 40], (files, BOXES, 4)).tolist()
    if format == "coco":
        content = {
            "categories": [{"id": 1, "name": "car"}],
            "images": [{"id": id, "file_name": image.name} for id, image in enumerate(images)],
            "annotations": [
                {"image_id": id, "category_id": 1, "bbox": box}
                for id, own in enumerate(boxes)
                for box in own
            ],
        }
        (folder / "instances.json").write_text(json.dumps(content))
        return
    name, suffix, labels = LABEL_FILES[format]
    (folder / name).mkdir()
    for image, own in zip(images, boxes, strict=True):
        (folder / name / (image.stem + suffix)).write_text(labels(own))
    if format == "yolo":
        (folder / "data.yaml").write_text("train: images\nnames: [car]\n")


def read(folder: Path) -> tuple[int, float, float]:
    """Boxes read, seconds, and the process's peak memory in MB."""
    start = time.perf_counter()
    samples = open_dataset(folder).split("train")
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return sum(len(sample.boxes) for sample in samples), seconds, megabytes


def in_fresh_process(work, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def main() -> None:
    formats = [*LABEL_FILES, "coco"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--formats", nargs="+", choices=formats, default=formats)
    options = parser.parse_args()
    print("| Format | Images | Boxes | Seconds | Microseconds an image | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for format in options.formats:
        for files in options.files:
            with tempfile.TemporaryDirectory() as folder:
                # A child starts from its parent's peak memory, so the parent stays small.
                in_fresh_process(generate, Path(folder), format, files)
                boxes, seconds, megabytes = in_fresh_process(read, Path(folder))
            assert boxes == files * BOXES
            cost = f"{seconds:.2f} | {1e6 * seconds / files:.0f} | {megabytes:.0f}"
            print(f"| {format} | {files:,} | {boxes:,} | {cost} |", flush=True)


if __name__ == "__main__":
    main()
