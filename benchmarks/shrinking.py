"""Size, latency and AP of a model in float and int8, and with --flops after pruning too.

Files that are already in --out are kept, so a second run only times them again.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
from measure import SKYSPECK, measure, print_header, print_row

from skyspeck import Detector, open_dataset
from skyspeck.infer.runtimes import import_openvino
from skyspeck.infer.shortcuts import cheaper, silu_without_exponentials
from skyspeck.media.samples import read_sample

PICTURES, ROUNDS = 8, 4


def made(result: Path, *arguments: object) -> Path:
    if not result.exists():
        measure(*SKYSPECK, *arguments)
    return result


def in_int8(weights: Path, data: Path, out: Path) -> dict[str, dict[str, float]]:
    if not (figures := out.with_suffix(".json")).exists():
        export = "export", weights, "--out", out, "--int8", "--data", data, "--json"
        figures.write_text(measure(*SKYSPECK, *export).output)
    return json.loads(figures.read_text())


def latencies(models: list[Path], pictures: list[np.ndarray]) -> list[float]:
    """Median milliseconds. The models take turns, so that a disturbance falls on all of them."""
    detectors, seconds = list(map(Detector, models)), [[] for _ in models]
    for _ in range(ROUNDS):
        for detector, times in zip(detectors, seconds, strict=True):
            detector(pictures[0])
            for picture in pictures:
                began = time.perf_counter()
                detector(picture)
                times.append(time.perf_counter() - began)
    return [1000 * statistics.median(times) for times in seconds]


def float_share(model: Path, picture: np.ndarray) -> float:
    """Of the network's time, the share in kernels that are not int8, by OpenVINO's counters."""
    core, card = import_openvino().Core(), Detector(model).card
    pixels = np.ascontiguousarray(picture[None, :512, :640])
    read = core.read_model(model)
    read.reshape(list(pixels.shape))
    read = cheaper(read)
    if core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name() == "bf16":
        silu_without_exponentials(read)
    compiled = core.compile_model(read, "CPU", {"PERF_COUNT": True})
    floor = np.log(card.threshold / (1 - card.threshold), dtype=np.float32)
    request = compiled.create_infer_request()
    for _ in range(20):
        request.infer([pixels, floor][: len(compiled.inputs)])
    spent = [(step.exec_type, step.real_time.total_seconds()) for step in request.profiling_info]
    in_float = sum(seconds for kernel, seconds in spent if not kernel.endswith("I8"))
    return in_float / sum(seconds for _, seconds in spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--flops")
    parser.add_argument("--epochs", default=1)
    args = parser.parse_args()
    out, weights = args.out, args.weights

    def exported(weights: Path, name: str) -> Path:
        return made(out / name, "export", weights, "--out", out / name)

    figures = in_int8(weights, args.data, out / "int8.onnx")
    steps = {
        "float": (exported(weights, "float.onnx"), figures["float"]),
        "int8": (out / "int8.onnx", figures["int8"]),
    }
    if args.flops:
        run = out / "pruned"
        prune = "prune", weights, "--data", args.data, "--flops", args.flops, "--out", run
        pruning = made(run / "pruning.json", *prune, "--epochs", args.epochs)
        figures = json.loads(pruning.read_text())
        figures |= in_int8(run / "best.safetensors", args.data, out / "both.onnx")
        steps |= {
            "pruned": (exported(run / "pruned.safetensors", "pruned.onnx"), figures["pruned"]),
            "recovered": (run / "best.onnx", figures["recovered"]),
            "recovered, int8": (out / "both.onnx", figures["int8"]),
        }

    val = open_dataset(args.data).train_val()[1]
    usual = statistics.mode((sample.width, sample.height) for sample in val)
    val = [sample for sample in val if (sample.width, sample.height) == usual]
    pictures = [read_sample(sample) for sample in val[:: max(len(val) // PICTURES, 1)][:PICTURES]]
    times = latencies([model for model, _ in steps.values()], pictures)
    scores = [name for name in steps["float"][1] if name.startswith("AP")]
    print_header("Step", "MB", "ms", "Time in float", *scores)
    for (name, (model, figures)), ms in zip(steps.items(), times, strict=True):
        floats = f"{float_share(model, pictures[0]):.0%}" if "int8" in name else ""
        cells = (f"{figures[score]:.1f}" for score in scores)
        print_row(name, f"{figures['MB']:.1f}", f"{ms:.1f}", floats, *cells)


if __name__ == "__main__":
    main()
