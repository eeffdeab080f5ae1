"""Ultralytics' side of the tracking benchmarks. Its own environment needs `lap` too."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from peer import use_every_core


def bytetrack(source: str, out: str) -> None:
    """Stock ByteTrack over videos of rows x1, y1, x2, y2, score, class. It adds the track."""
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers import BYTETracker
    from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace

    settings = IterableSimpleNamespace(**YAML.load(ROOT / "cfg/trackers/bytetrack.yaml"))
    results = []
    for video in json.loads(Path(source).read_text()):
        tracker = BYTETracker(settings)
        rows = (np.array(frame, np.float32).reshape(-1, 6) for frame in video)
        steps = (tracker.update(Boxes(frame, (1, 1))) for frame in rows)
        results.append([np.reshape(step, (-1, 8))[:, :5].tolist() for step in steps])
    Path(out).write_text(json.dumps(results))


def track(model: str, video: str, height: str, width: str, batch: str) -> None:
    """Frames a second of `track` with ByteTrack, its quickest tracker, after the first batch."""
    from ultralytics import YOLO

    detector = YOLO(model, task="detect")
    detector.add_callback("on_predict_batch_start", use_every_core)
    options = {"imgsz": (int(height), int(width)), "batch": int(batch), "tracker": "bytetrack.yaml"}
    stamps = [time.perf_counter() for _ in detector.track(video, stream=True, **options)]
    print((len(stamps) - int(batch)) / (stamps[-1] - stamps[int(batch) - 1]))


if __name__ == "__main__":
    # Importing OpenVINO's converter sends telemetry unless this import fails.
    sys.modules["openvino_telemetry"] = None
    {"bytetrack": bytetrack, "track": track}[sys.argv[1]](*sys.argv[2:])
