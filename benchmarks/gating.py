"""Times tracking at 1080p, with and without the motion gate, beside Ultralytics' `track`.

The video is a composite: six real 640x512 clips side by side, above a strip of their ground.
"""

import argparse
import itertools
import os
import shutil
import time
from pathlib import Path

import numpy as np
from identities import PEER_TRACKING
from measure import PEER_SCRIPT, measure, print_header, print_row
from watching import covers, read_truth

from skyspeck import Detector
from skyspeck.media.video import VideoWriter, read_frames
from skyspeck.video import follow

CLIPS = ("DRONE_103", "BIRD_028", "DRONE_113", "AIRPLANE_019", "DRONE_106", "DRONE_114")
CORNERS = [(x, y) for y in (0, 512) for x in (0, 640, 1280)]
FRAMES, HEIGHT, WIDTH = 300, 1080, 1920
PEER_SHAPE = (1088, WIDTH)


def composite(clips: list[Path], out: Path) -> None:
    with VideoWriter(out) as writer:
        for frames in itertools.islice(zip(*map(read_frames, clips), strict=False), FRAMES):
            upper, lower = (np.hstack([f.pixels for f in row]) for row in (frames[:3], frames[3:]))
            writer.write(np.vstack([upper, lower, lower[::-1]])[:HEIGHT], frames[0].time)


def time_ours(name: str, model: str, video: Path, truth: list[np.ndarray], gate: bool) -> None:
    detector, runs = Detector(model), []
    for _ in follow(detector, itertools.islice(read_frames(video), 30), gate=gate):
        pass  # Compiles the network.
    for _ in range(2 if gate else 1):
        began = time.perf_counter()
        found = [step.found for step in follow(detector, read_frames(video), gate=gate)]
        runs.append(len(found) / (time.perf_counter() - began))
    hits = np.concatenate([covers(*pair).any(1) for pair in zip(truth, found, strict=True)])
    route = "gated" if gate else "everywhere"
    print_row(f"skyspeck, {name}, {route}", f"{np.mean(runs):.1f}", f"{hits.mean():.1%}")


def time_peer(python: str, checkpoint: Path, video: Path, batch: int) -> None:
    home = video.parent / f"peer-batch{batch}"
    if not home.exists():
        home.mkdir()
        measure(python, PEER_SCRIPT, "export", shutil.copy(checkpoint, home), *PEER_SHAPE, batch)
    model = next(home.glob("*_openvino_model"))
    rate = measure(python, PEER_TRACKING, "track", model, video, *PEER_SHAPE, batch).output
    print_row(f"Ultralytics, batch {batch}", f"{float(rate.splitlines()[-1]):.1f}", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder of labelled sky clips")
    parser.add_argument("scratch", type=Path, help="keeps the composite and the peer's exports")
    parser.add_argument("--models", nargs="*", default=["sky"])
    parser.add_argument("--checkpoint", type=Path, help="the peer's model")
    parser.add_argument("--peer-python", type=os.path.abspath)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 4])
    args = parser.parse_args()
    clips = [args.clips / f"V_{name}.mp4" for name in CLIPS]
    video = args.scratch.resolve() / "composite-1080p.mp4"
    if not video.exists():
        video.parent.mkdir(parents=True, exist_ok=True)
        composite(clips, video)
    truth = [
        np.vstack([true.boxes + corner * 2 for true, corner in zip(frame, CORNERS, strict=True)])
        for frame in zip(*(read_truth(clip)[1][:FRAMES] for clip in clips), strict=True)
    ]
    print_header("Route", "Frames a second", "Recall")
    for model, gate in itertools.product(args.models, (True, False)):
        time_ours(f"`{Detector(model).card.arch}`", model, video, truth, gate)
    for batch in args.batches if args.peer_python else ():
        time_peer(args.peer_python, args.checkpoint, video, batch)


if __name__ == "__main__":
    main()
