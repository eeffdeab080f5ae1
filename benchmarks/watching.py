"""Scores `follow` on labelled sky clips: alarms, unbroken tracks and false drones.

Beside each MP4 lies a CSV of frame, class, x, y, w, h. An object counts as tracked in a frame when
the centre of a track's box lies in its true box.
"""

import argparse
import csv
import os
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from identities import compare
from measure import print_header, print_row

from skyspeck import Detections, Detector
from skyspeck.core.boxes import centres, from_xywh
from skyspeck.core.pairing import best_pairs, pairs_within
from skyspeck.evaluate.tracks import TrackedBoxes
from skyspeck.media.video import read_frames
from skyspeck.video import follow

RATE = 30
UNBROKEN_SHARE, LASTING_FRAMES = 0.7, 15
LONGEST_HOP = 40


def read_truth(clip: Path) -> tuple[str, list[TrackedBoxes]]:
    """The clip's class and boxes. The labels have no identities, so near boxes are linked."""
    with clip.with_suffix(".csv").open() as file:
        rows = list(csv.DictReader(file))
    table = np.array([[float(row[key]) for key in ("frame", *"xywh")] for row in rows])
    truth, last = [], TrackedBoxes(np.zeros((0, 4)), np.zeros(0, int))
    for frame in range(int(table[:, 0].max()) + 1):
        here = np.flatnonzero(table[:, 0] == frame)
        boxes, tracks = from_xywh(table[here, 1:] - [1, 1, 0, 0]), here
        before, now = centres(last.boxes), centres(boxes)
        a, b = pairs_within(before, np.full(len(before), LONGEST_HOP), now)
        linked = best_pairs(a, b, LONGEST_HOP - np.hypot(*(before[a] - now[b]).T))
        tracks[b[linked]] = last.tracks[a[linked]]
        truth.append(last := TrackedBoxes(boxes, tracks))
    return rows[0]["class"], truth


def covers(true_boxes: np.ndarray, found: Detections) -> np.ndarray:
    """(true, found): whether the found box's centre lies in the true one."""
    places = centres(found.boxes)
    return ((places >= true_boxes[:, None, :2]) & (places <= true_boxes[:, None, 2:])).all(2)


@dataclass
class Outcome:
    kind: str
    frames: int
    boxes: int
    tracked: int
    """True boxes with a track of their class on them."""
    longest: float
    """The share of the clip in which the best single track, of the right class, is on an object."""
    first_alarm: float | None
    false_alarms: int
    """Drone tracks that spent most of their life on no drone."""
    lasting_false: bool


def judge(clip: Path, found: list[Detections], alarms: dict[int, float]) -> Outcome:
    """`alarms` has the time at which each track was first confirmed as a drone."""
    kind, truth = read_truth(clip)
    on_object, as_drone, tracked = defaultdict(Counter), Counter(), 0
    for true, seen in zip(truth, found, strict=False):
        labels = np.array(seen.labels, str)
        as_drone.update(seen.tracks[labels == "drone"].tolist())
        hit = covers(true.boxes, seen) & (labels == kind)
        tracked += int(hit.any(1).sum())
        for row, column in zip(*np.nonzero(hit), strict=True):
            on_object[seen.tracks[column]][true.tracks[row]] += 1
    on_drone = {track: on_object[track].total() * (kind == "drone") for track in as_drone}
    false = [track for track in as_drone if 2 * on_drone[track] < as_drone[track]]
    return Outcome(
        kind,
        len(found),
        sum(len(true.boxes) for true in truth),
        tracked,
        max((n for frames in on_object.values() for n in frames.values()), default=0) / len(found),
        min((time for track, time in alarms.items() if track not in false), default=None),
        len(false),
        any(as_drone[track] >= LASTING_FRAMES for track in false),
    )


def watch(detector: Detector, clip: Path, gate: bool) -> Outcome:
    found, alarms = [], {}
    for step in follow(detector, read_frames(clip), gate=gate):
        found.append(step.found)
        for track in (*step.confirmed, *step.relabelled):
            if track.label == "drone":
                alarms.setdefault(track.id, step.frame.time)
    return judge(clip, found, alarms)


def summary(outcomes: list[Outcome]) -> dict[str, str]:
    drones = [outcome for outcome in outcomes if outcome.kind == "drone"]
    others = [outcome for outcome in outcomes if outcome.kind != "drone"]
    alarms = [drone.first_alarm for drone in drones if drone.first_alarm is not None] or [np.nan]
    unbroken = sum(drone.longest >= UNBROKEN_SHARE for drone in drones)
    lasting = sum(other.lasting_false for other in others)

    def tracked(group: list[Outcome]) -> str:
        return f"{sum(one.tracked for one in group) / sum(one.boxes for one in group):.1%}"

    def false_alarms(group: list[Outcome]) -> str:
        seconds = sum(one.frames for one in group) / RATE
        return f"{sum(one.false_alarms for one in group)} in {seconds:.0f} s"

    return {
        "Drone clips with one track on the drone for 70%": f"{unbroken} of {len(drones)}",
        "Bird and airplane clips with a drone track of 15 frames": f"{lasting} of {len(others)}",
        "Drone clips without an alarm": str(sum(drone.first_alarm is None for drone in drones)),
        "First alarm: median, worst": f"{statistics.median(alarms):.2f} s, {max(alarms):.2f} s",
        "Frames tracked as the right class: drones": tracked(drones),
        "Frames tracked as the right class: birds and airplanes": tracked(others),
        "False alarms in drone clips": false_alarms(drones),
        "False alarms in bird and airplane clips": false_alarms(others),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of clips and their labels")
    parser.add_argument("--model", default="sky")
    parser.add_argument("--no-gate", action="store_true")
    parser.add_argument("--each", action="store_true", help="also print every clip's figures")
    parser.add_argument("--peer-python", type=os.path.abspath, help="also compare with ByteTrack")
    args = parser.parse_args()
    detector, clips = Detector(args.model), sorted(args.clips.glob("*.mp4"))
    outcomes = []
    for clip in clips:
        outcomes.append(watch(detector, clip, not args.no_gate))
        if args.each:
            print(clip.stem, outcomes[-1], flush=True)
    print_header("Measure", "Result")
    for row in summary(outcomes).items():
        print_row(*row)
    if args.peer_python:
        keen = Detector(args.model, conf=0.1)
        videos = [(read_truth(clip)[1], list(keen.stream(read_frames(clip)))) for clip in clips]
        print()
        compare({"Sky clips": videos}, detector.conf, args.peer_python)


if __name__ == "__main__":
    main()
