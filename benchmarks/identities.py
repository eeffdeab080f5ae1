"""Scores the tracker beside Ultralytics' stock ByteTrack, on the same detections.

UAVDT's detections are its true boxes with noise, misses and false finds added.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from measure import PEER_SCRIPT, measure, print_header, print_row

from skyspeck import Detections
from skyspeck.core.boxes import clip, from_xywh, sides
from skyspeck.evaluate.tracks import TrackedBoxes, score_tracks
from skyspeck.video import Tracker
from skyspeck.video.following import HINDSIGHT

PEER_TRACKING = PEER_SCRIPT.with_name("peer_tracking.py")
PEER_THRESHOLD = 0.25
SIZE, RATE = (1024, 540), 30
GROUPS = {"M0101, M0207": ("M0101", "M0207"), "M0208, M0403": ("M0208", "M0403")}
STEPS = (1, 5, 15)

Video = tuple[list[TrackedBoxes], list[Detections]]


def spoilt_uavdt(file: Path, seed: int = 0) -> Video:
    """Edges shake by 6% of the side. An object is missed in 10% of frames, and in spells of half a
    second that take another 5%. Each frame has two false finds.
    """
    rng, rows = np.random.default_rng(seed), np.loadtxt(file, delimiter=",")
    ids = rows[:, 1].astype(int)
    clarity, hidden = rng.uniform(0.3, 0.85, ids.max() + 1), np.zeros(ids.max() + 1, bool)
    truth, found = [], []
    for frame in range(int(rows[:, 0].max())):
        here = rows[:, 0] == frame + 1
        boxes, tracks = from_xywh(rows[here, 2:6]), ids[here]
        truth.append(TrackedBoxes(boxes, tracks))
        hidden ^= rng.random(len(hidden)) < np.where(hidden, 1 / 15, 1 / 285)
        seen = ~hidden[tracks] & (rng.random(len(tracks)) > 0.1)
        boxes = boxes[seen] + rng.normal(0, 0.06, (seen.sum(), 4)) * np.tile(sides(boxes[seen]), 2)
        scores = np.clip(rng.normal(clarity[tracks[seen]], 0.12), 0.11, 0.99)
        false = from_xywh(np.hstack([rng.random((2, 2)) * SIZE, rng.choice(rows[:, 4:6], 2)]))
        boxes, scores = clip(np.vstack([boxes, false]), *SIZE), [*scores, *rng.uniform(0.1, 0.5, 2)]
        arrays = (boxes, np.array(scores), np.zeros(len(boxes), int))
        found.append(Detections(*arrays, ("vehicle",), *SIZE, None, frame, frame / RATE))
    return truth, found


def ours(found: list[Detections], threshold: float, hindsight: int) -> list[TrackedBoxes]:
    tracker = Tracker(threshold, hindsight)
    steps = [tracker.update(frame) for frame in found]
    return [TrackedBoxes(step.found.boxes, step.found.tracks) for step in steps]


def bytetrack(python: str, videos: list[list[Detections]]) -> list[list[TrackedBoxes]]:
    rows = [[np.c_[f.boxes, f.scores, f.classes].tolist() for f in video] for video in videos]
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "in.json"), Path(scratch, "out.json")
        source.write_text(json.dumps(rows))
        measure(python, PEER_TRACKING, "bytetrack", source, out)
        results = json.loads(out.read_text())
    tables = [[np.reshape(frame, (-1, 5)) for frame in video] for video in results]
    return [[TrackedBoxes(t[:, :4], t[:, 4].astype(int)) for t in video] for video in tables]


def compare(groups: dict[str, list[Video]], threshold: float, python: str) -> None:
    """Print a row for each group and step. Both trackers get the scores that ByteTrack uses."""
    cases = {
        (name, step): [
            (truth[::step], [f[f.scores > 0.1] for f in found[::step]]) for truth, found in videos
        ]
        for name, videos in groups.items()
        for step in STEPS
    }
    theirs = iter(bytetrack(python, [found for case in cases.values() for _, found in case]))
    print_header("HOTA / IDF1", "Frames kept", "ByteTrack", "skyspeck, live", "skyspeck, file")
    for (name, step), case in cases.items():
        runs = [[(truth, next(theirs)) for truth, _ in case]]
        runs += [
            [(t, ours(found, threshold, wait)) for t, found in case] for wait in (0, HINDSIGHT)
        ]
        cells = (f"{scores.hota:.1f} / {scores.idf1:.1f}" for scores in map(score_tracks, runs))
        print_row(name, "all" if step == 1 else f"1 in {step}", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="UAVDT's GT folder")
    parser.add_argument("--peer-python", type=os.path.abspath, required=True)
    args = parser.parse_args()
    groups = {
        name: [spoilt_uavdt(args.labels / f"{sequence}_gt_whole.txt") for sequence in sequences]
        for name, sequences in GROUPS.items()
    }
    compare(groups, PEER_THRESHOLD, args.peer_python)


if __name__ == "__main__":
    main()
