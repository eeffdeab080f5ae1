"""Checks the step that a GPU replays as a CUDA graph against the plain one, and times both.

python benchmarks/gpu_training.py visdrone --peer-python peer/bin/python

It trains with the `paper` recipe on JPEG copies of the images, and fails if the two steps disagree.
"""

import argparse
import gc
import itertools
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
from measure import print_header, print_row
from training import time_peer, untrained, write_subset

from skyspeck import open_dataset
from skyspeck.models.devices import choose_device
from skyspeck.train.compiling import compile_networks
from skyspeck.train.parts import feed_for, learner_for
from skyspeck.train.recipe import choose_recipe
from skyspeck.train.replay import Stepper, stepper_for
from skyspeck.train.start import fresh_start
from skyspeck.train.step import pace

CHECKED_RATE = 1e-4
"""Low, so that differences in rounding do not grow from step to step."""
TOLERANCE = 0.02


class Case(NamedTuple):
    arch: str
    batch: int
    compiled: bool = False
    distill: str | None = None
    target: int | None = None
    """Images a second on an H100."""


CASES = (
    Case("yolov10n", 16, target=900),
    Case("yolov10n", 64, compiled=True, target=1500),
    Case("yolov10n-wrs", 16, target=600),
    Case("yolov10n", 16, distill="wrs"),
    Case("yolov10n", 16, distill="akd+mgd+fgd"),
)
TEACHER = "yolov10s"


class Trial(NamedTuple):
    losses: torch.Tensor
    moved: float
    """The length of the change in the averaged weights."""
    rate: float
    start_up: float
    memory_gb: float
    graphed: bool


def take(stepper: Stepper, steps: int) -> torch.Tensor:
    """Each step's loss. As in a run, a step is read only once the next has been started."""
    batches = itertools.islice(stepper.feed.steps(0, lambda _: True), steps)
    started = (stepper(batch, pace(CHECKED_RATE, n), n) for n, batch in enumerate(batches))
    pairs = itertools.pairwise(itertools.chain(started, [None]))
    return torch.tensor(
        [sum((stepper.learner.explain(read())[0] or {}).values()) for read, _ in pairs]
    )


def trial(case: Case, data: Path, graphed: bool, args: argparse.Namespace) -> Trial:
    gc.collect()
    began, device, dataset = time.perf_counter(), choose_device(args.device), open_dataset(data)
    if on_gpu := device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    recipe = choose_recipe("paper", batch=case.batch, distill=case.distill, size=args.size)
    samples, teacher = dataset.split("train"), untrained(TEACHER, data) if case.distill else None
    start = fresh_start(dataset, samples, case.arch, recipe, None, teacher, device)
    learner, feed = learner_for(start, device), feed_for(start, samples, [], device)
    if case.compiled and graphed and on_gpu:
        compile_networks(learner, feed.prepare(0)())
    stepper = stepper_for(learner, feed, graphed)
    before = [weight.clone() for weight in learner.average.parameters()]
    ready = time.perf_counter()
    losses = take(stepper, args.steps)
    changes = torch._foreach_sub(list(learner.average.parameters()), before)
    moved = float(torch.nn.utils.get_total_norm(changes))
    # The same batches again, so that every graph is captured before the timed pass.
    take(stepper, args.steps)
    warm = time.perf_counter()
    take(stepper, args.steps)
    rate = args.steps * case.batch / (time.perf_counter() - warm)
    memory = torch.cuda.max_memory_reserved(device) / 1e9 if on_gpu else torch.nan
    stepper.release()
    return Trial(losses, moved, rate, ready - began, memory, stepper.graphed)


def peer_rates(case: Case, data: Path, args: argparse.Namespace) -> tuple[float, float]:
    """With its defaults and at its best, always for plain `yolov10n`."""
    settings = args.peer_python, data, "yolov10n", 3 * args.steps, case.batch, args.device
    if case.distill:
        return torch.nan, time_peer(*settings, "teacher", TEACHER).rate
    defaults, *best = (time_peer(*settings, mode).rate for mode in ("defaults", "best", "compiled"))
    return defaults, max(best)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", type=os.path.abspath)
    parser.add_argument("--images", type=int, default=1500)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--device", default="cuda")
    args, sound = parser.parse_args(), True
    device = choose_device(args.device)
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else "No GPU, so no graphs")
    columns = "Images a second: plain", "Graphed", "H100 target", "Largest difference"
    print_header("Run", *columns, "Start-up", "GPU memory", "Ratio to Ultralytics' defaults / best")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SKYSPECK_CACHE"] = f"{scratch}/cache"
        data = write_subset(args.data, args.images, Path(scratch, "data"))
        for case in CASES:
            plain, fast = (trial(case, data, graphed, args) for graphed in (False, True))
            ratios = torch.cat(
                [fast.losses / plain.losses, torch.tensor([fast.moved / plain.moved])]
            )
            difference = float((ratios - 1).abs().max())
            sound &= difference <= TOLERANCE and (fast.graphed or device.type == "cpu")
            peer = peer_rates(case, data, args) if args.peer_python else ()
            extras = ["compiled"] * case.compiled + [f"`{case.distill}`"] * bool(case.distill)
            print_row(
                ", ".join([f"`{case.arch}`", f"batch {case.batch}", *extras]),
                f"{plain.rate:.0f}",
                f"{fast.rate:.0f}" if fast.graphed else "not captured",
                case.target or "",
                f"{difference:.2%}",
                f"{fast.start_up:.0f} s",
                f"{fast.memory_gb:.1f} GB",
                " / ".join(f"{fast.rate / rate:.1f}x" for rate in peer),
            )
    if not sound:
        sys.exit(f"A step was not captured, or differs from the plain one by over {TOLERANCE:.0%}")


if __name__ == "__main__":
    main()
