"""Times `skyspeck eval --results`, as a whole command: reading, scoring and the bootstrap.

python benchmarks/scoring.py                          # 100,000 and 1,000,000 made-up detections
python benchmarks/scoring.py --visdrone DATA RESULTS  # also the official protocol on real files
"""

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path

import numpy as np
from measure import SKYSPECK, measure
from PIL import Image

WIDTH, HEIGHT = 1360, 765


def timed_eval(data: Path, results: Path, protocol: str) -> tuple[float, float, dict]:
    """Seconds, peak megabytes, and the scores."""
    arguments = ["eval", data, "--results", results, "--protocol", protocol, "--json"]
    run = measure(*SKYSPECK, *arguments)
    return run.seconds, run.peak_mb, json.loads(run.output)


def make_set(folder: Path, images: int, per_image: int) -> tuple[Path, Path]:
    """VisDrone's layout. A quarter as many objects as detections, half of which lie near one."""
    data, results = folder / "VisDrone2019-DET-val", folder / "results"
    for each in (data / "images", data / "annotations", results):
        each.mkdir(parents=True)
    rng = np.random.default_rng(0)

    def boxes(count: int) -> np.ndarray:
        sides = rng.lognormal(3, 0.6, (count, 2)).clip(3, 300)
        corners = rng.random((count, 2)) * ((WIDTH - 1, HEIGHT - 1) - sides)
        return np.column_stack([corners, sides, np.ones(count), rng.integers(1, 11, count)])

    for number in range(images):
        name = f"{number // 10:07d}_{number % 10:05d}_d_0000001"
        if number % 10_000 == 0:  # file systems limit the links to one file
            Image.new("L", (WIDTH, HEIGHT)).save(blank := folder / f"{number}.jpg")
        os.link(blank, data / "images" / f"{name}.jpg")
        objects = boxes(max(per_image // 4, 1)).round()
        near = objects[rng.integers(len(objects), size=per_image // 2)]
        near[:, :4] += rng.normal(0, 0.08, (len(near), 4)) * np.tile(near[:, 2:4], 2)
        found = np.vstack([near, boxes(per_image - len(near))])
        found[:, 4] = np.sort(rng.random(per_image))[::-1]
        np.savetxt(data / "annotations" / f"{name}.txt", objects, "%d," * 6 + "0,0")
        np.savetxt(results / f"{name}.txt", found, "%.2f," * 4 + "%.5f,%d,-1,-1")
    return data, results


def report(label: str, data: Path, results: Path, protocol: str, runs: int) -> float:
    times, peaks, scores = zip(
        *(timed_eval(data, results, protocol) for _ in range(runs)), strict=True
    )
    seconds, first = statistics.median(times), scores[0]
    counts = f"{first['images']:,} | {first['detections']:,} | {first['AP']:.2f}"
    print(f"| {label} | {protocol} | {counts} | {seconds:.2f} | {max(peaks):.0f} |")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--visdrone", nargs=2, type=Path, metavar=("DATA", "RESULTS"))
    parser.add_argument("--detections", type=int, default=1_000_000, help="in the larger set")
    parser.add_argument("--per-image", type=int, default=200, help="10 gives 100,000 images")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    print("| Data | Protocol | Images | Detections | AP | Median seconds | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    if args.visdrone:
        report("VisDrone", *args.visdrone, "visdrone", args.runs)
    times = []
    for detections in (args.detections // 10, args.detections):
        with tempfile.TemporaryDirectory() as scratch:
            made = make_set(Path(scratch), detections // args.per_image, args.per_image)
            times.append(report("made up", *made, "coco", args.runs))
    print(f"\nTen times the data took {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
