"""Ultralytics' side of the benchmarks, at its best settings. It runs in its own environment."""

import json
import os
import sys
import time

BEGAN = time.perf_counter()
WARM_STEPS = 4


def use_every_core(_: object = None) -> None:
    """Left alone, it keeps one core for itself, which on two cores is half."""
    import torch

    torch.set_num_threads(len(os.sched_getaffinity(0)))


def train(data: str, arch: str, steps: str, batch: str, device: str, *options: str) -> None:
    """`options` are `defaults` or `compiled`, or else `teacher` and its architecture."""
    from ultralytics import YOLO

    stamps = []

    def after_step(_: object) -> None:
        stamps.append(time.perf_counter())
        if len(stamps) == int(steps):
            rate = (int(steps) - WARM_STEPS) * int(batch) / (stamps[-1] - stamps[WARM_STEPS - 1])
            print(json.dumps({"rate": rate, "start_up": stamps[0] - BEGAN}), flush=True)
            os._exit(0)

    model = YOLO(f"{arch}.yaml")
    model.add_callback("on_train_batch_start", use_every_core)
    model.add_callback("on_train_batch_end", after_step)
    best = {
        "nbs": int(batch),
        "optimizer": "SGD",
        "cache": "ram",
        "channels_last": True,
        "deterministic": False,
        "workers": 16,
        "compile": "compiled" in options,
        "distill_model": _untrained(options[1], data) if "teacher" in options else None,
    }
    model.train(
        data=data,
        imgsz=640,
        batch=int(batch),
        close_mosaic=0,
        pretrained=False,
        plots=False,
        val=False,
        save=False,
        device=device,
        **({} if "defaults" in options else best),
    )


def learn(data: str, arch: str, epochs: str, size: str, batch: str, seed: str) -> None:
    """A whole run with the settings of skyspeck's `paper` recipe."""
    from ultralytics import YOLO

    model = YOLO(f"{arch}.yaml")
    model.add_callback("on_train_batch_start", use_every_core)
    model.train(
        data=data,
        epochs=int(epochs),
        imgsz=int(size),
        batch=int(batch),
        nbs=int(batch),
        seed=int(seed),
        optimizer="SGD",
        warmup_epochs=0.03 * int(epochs),
        close_mosaic=0,
        cache="ram",
        channels_last=True,
        deterministic=False,
        pretrained=False,
        plots=False,
        val=False,
        device="cpu",
    )
    print(json.dumps({"weights": str(model.trainer.last)}))


def _untrained(arch: str, data: str) -> object:
    import torch
    from ultralytics.nn.tasks import DetectionModel
    from ultralytics.utils import YAML

    teacher = DetectionModel(f"{arch}.yaml", nc=len(YAML.load(data)["names"]), verbose=False)
    # Without statistics its features fade to denormal numbers, which are slow.
    for norm in (part for part in teacher.modules() if isinstance(part, torch.nn.BatchNorm2d)):
        norm.momentum = 1
    with torch.no_grad():
        teacher.train()(torch.rand(2, 3, 128, 128))
    torch.save({"model": teacher}, file := f"untrained-{arch}.pt")
    return file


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
    print(json.dumps({"seconds": seconds, "boxes": boxes}))


def sliced(model: str, height: str, width: str, overlap: str, whole: str, *rest: str) -> None:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    conf, passes, *frames = rest
    shape, seconds = (int(height), int(width)), []
    detector = AutoDetectionModel.from_pretrained(
        "ultralytics", model, confidence_threshold=float(conf), image_size=shape, task="detect"
    )
    detector.model.add_callback("on_predict_batch_start", use_every_core)
    detector.model.overrides["max_det"] = 30_000  # Its cap of 300 would cost it AP.
    options = (*shape, float(overlap), float(overlap), bool(int(whole)))
    for _ in range(int(passes)):
        began = time.perf_counter()
        results = [get_sliced_prediction(frame, detector, *options, verbose=0) for frame in frames]
        seconds.append(time.perf_counter() - began)
    found = [
        [[*box.bbox.to_xyxy(), box.score.value, box.category.id] for box in boxes]
        for boxes in (result.object_prediction_list for result in results)
    ]
    print(json.dumps({"seconds": seconds, "found": found}, default=float))


if __name__ == "__main__":
    # Importing OpenVINO's converter sends telemetry unless this import fails.
    sys.modules["openvino_telemetry"] = None
    jobs = {job.__name__: job for job in (train, learn, export, detect, sliced)}
    jobs[sys.argv[1]](*sys.argv[2:])
