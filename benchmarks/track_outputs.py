"""What the outputs of `skyspeck track` cost in time, and its memory over a long run."""

import argparse
import json
import re
import tempfile
from pathlib import Path

import numpy as np
from measure import SKYSPECK, measure, print_header, print_row

from skyspeck import Detector, ModelCard, track_video
from skyspeck.core.card import View
from skyspeck.media.video import VideoWriter

SIDE, STRIDE, RATE = 64, 8, 10
FRAMES_A_TRACK = 50


def speed(video: Path, options: list[str], scratch: Path) -> None:
    command = (*SKYSPECK, "track", video, *options, "--out", scratch, "--overwrite", "--json")
    measure(*command, "--duration", 2)  # Fills the cache of compiled models.
    print_header("Outputs", "Frames a second, from start to exit", "Memory")
    for outputs in ((), ("--no-pictures",)):
        run = measure(*command, *outputs)
        rate = json.loads(run.output)["frames"] / run.seconds
        print_row(" ".join(outputs) or "default", f"{rate:.1f}", f"{run.peak_mb:.0f} MB")


class BrightCells:
    """Stands in for a network: each bright cell of the grid holds an object."""

    view = View(size=SIDE, min_scale=1, max_scale=1)
    card = ModelCard(arch="cells", graph={}, classes=("spot",), strides=(STRIDE,), view=view)

    def __call__(self, pixels: np.ndarray, many: bool) -> tuple[np.ndarray, np.ndarray]:
        middles = pixels[:, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE, 0]
        logits = np.where(middles > 200, 3.0, -20.0).reshape(len(pixels), -1, 1)
        return logits, np.ones((*logits.shape[:2], 4))


def memory(frames: int, scratch: Path) -> None:
    """Only Linux reports the memory that this prints."""
    with VideoWriter(scratch / "long.mp4", growing=True) as video:
        for index in range(frames):
            pixels, step = np.zeros((SIDE, SIDE, 3), np.uint8), index % FRAMES_A_TRACK
            if step < 20:
                left = STRIDE * (1 + step // 4)
                pixels[24:32, left : left + STRIDE] = 255
            video.write(pixels, index / RATE)
    marks = [frames * percent // 100 for percent in (1, 10, 25, 50, 75, 99)]

    def resident(field: str) -> str:
        kilobytes = re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
        return f"{int(kilobytes[1]) / 1e3:.1f} MB"

    def sample(event: dict) -> None:
        if marks and event["frame"] >= marks[0]:
            print_row(f"{marks.pop(0):,}", resident("VmRSS"))

    print_header("Frames", "Resident")
    detector, options = Detector(BrightCells()), {"lines": ["32,0,32,64"], "on_event": sample}
    run = track_video(scratch / "long.mp4", detector, scratch / "out", **options)
    print(f"{run.summary}; peak {resident('VmHWM')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("speed", epilog="Other options go to track.").add_argument("video", type=Path)
    jobs.add_parser("memory").add_argument("--frames", type=int, default=100_000)
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.job == "speed":
            speed(args.video, options, Path(scratch))
        else:
            memory(args.frames, Path(scratch))


if __name__ == "__main__":
    main()
