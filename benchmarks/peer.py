"""Ultralytics' side of the benchmarks, at its best settings. It runs in its own environment."""

import json
import os
import sys
import time

BEGAN = time.perf_counter()
WARM_STEPS = 8


def use_every_core(_: object = None) -> None:
    """Left alone, it keeps one core for itself, which on two cores is half."""
    import torch

    torch.set_num_threads(len(os.sched_getaffinity(0)))


def train(data: str, arch: str, images: str, batch: str, device: str) -> None:
    from ultralytics import YOLO

    steps, stamps = int(images) // int(batch), []

    def after_step(_: object) -> None:
        stamps.append(time.perf_counter())
        if len(stamps) == steps:
            rate = (steps - WARM_STEPS) * int(batch) / (stamps[-1] - stamps[WARM_STEPS - 1])
            print(json.dumps({"rate": rate, "start_up": stamps[0] - BEGAN}), flush=True)
            os._exit(0)

    model = YOLO(f"{arch}.yaml")
    model.add_callback("on_train_batch_start", use_every_core)
    model.add_callback("on_train_batch_end", after_step)
    model.train(
        data=data,
        imgsz=640,
        batch=int(batch),
        nbs=int(batch),
        optimizer="SGD",
        close_mosaic=0,
        cache="ram",
        channels_last=True,
        deterministic=False,
        pretrained=False,
        plots=False,
        workers=16,
        device=device,
    )


def export(checkpoint: str, height: str, width: str, batch: str) -> None:
    from ultralytics import YOLO

    shape = (int(height), int(width))
    options = {"batch": int(batch), "dynamic": int(batch) > 1}
    print(YOLO(checkpoint).export(format="openvino", imgsz=shape, **options))


def detect(model: str, source: str, height: str, width: str, batch: str, passes: str) -> None:
    from ultralytics import YOLO

    detector, seconds = YOLO(model, task="detect"), []
    detector.add_callback("on_predict_batch_start", use_every_core)
    options = {"imgsz": (int(height), int(width)), "batch": int(batch), "conf": 0.25}
    for _ in range(int(passes)):
        began = time.perf_counter()
        boxes = sum(len(found.boxes) for found in detector.predict(source, stream=True, **options))
        seconds.append(time.perf_counter() - began)
    print(json.dumps({"seconds": min(seconds), "boxes": boxes}))


if __name__ == "__main__":
    # Importing OpenVINO's converter sends telemetry unless this import fails.
    sys.modules["openvino_telemetry"] = None
    {"train": train, "export": export, "detect": detect}[sys.argv[1]](*sys.argv[2:])
