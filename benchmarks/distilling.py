"""Times a distilling step against the student's own step plus the teacher's fused forward pass.

python benchmarks/distilling.py                         # wrs, on 16 crops of 128 px
python benchmarks/distilling.py --recipe paper --steps 5
python benchmarks/distilling.py --methods wrs fgd mgd akd

The weights are untrained, which changes no time. The three are timed in turn on each batch, so
that a change in the machine's load falls on all of them.
"""

import argparse
import copy
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from skyspeck.datasets import open_dataset
from skyspeck.datasets.synth import synthesize
from skyspeck.distill.distiller import Distiller, Teacher
from skyspeck.feed.batches import Feed
from skyspeck.models.devices import choose_device, keep_freed_memory, on_device
from skyspeck.train.recipe import choose_recipe
from skyspeck.train.start import fresh_start
from skyspeck.train.step import Learner

WARM_UP_STEPS = 2


def milliseconds(work: Callable[[], object], device: torch.device) -> float:
    began = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return 1000 * (time.perf_counter() - began)


def compare(args: argparse.Namespace, folder: Path) -> None:
    device = choose_device(args.device)
    dataset = open_dataset(args.data or synthesize(folder / "scenes", images=24))
    samples, _ = dataset.train_val()
    crop = 128 if args.recipe == "default" else None
    recipe = choose_recipe(args.recipe, crop=args.crop or crop, batch=args.batch)
    student, teacher = (
        fresh_start(dataset, samples, arch, recipe, None, None, device)
        for arch in (args.student, args.teacher)
    )
    mentor = Teacher(Path(args.teacher), teacher.network, teacher.card)
    recipe, card = student.state.recipe, student.card
    sizes = {"side": card.window, "batch": recipe.batch, "cache_gb": recipe.cache_gb}
    feed = Feed(samples, card.view, recipe.augmentation, **sizes, seed=0, device=device)

    def learner(method: str | None) -> Learner:
        network = on_device(copy.deepcopy(student.network), device)
        distiller = method and Distiller(mentor, network, card.classes, method, device)
        return Learner(network, distiller, recipe)

    print(
        f"{args.student} from {args.teacher}: {recipe.batch} inputs of {card.window} px, "
        f"{recipe.optimiser}, on {device} with {torch.get_num_threads()} threads. "
        f"Medians of {args.steps} steps, in ms."
    )
    print(f"{'method':14}{'student':>9}{'teacher':>9}{'distilling':>12}{'over the sum':>14}")
    plain = learner(None)
    for method in args.methods:
        distilling, rows = learner(method), []
        for step in range(WARM_UP_STEPS + args.steps):
            batch = feed.prepare(step)()
            parts = (
                partial(plain.step, batch, 1e-4, step),
                partial(distilling.distiller.teach, batch),
                partial(distilling.step, batch, 1e-4, step),
            )
            rows.append([milliseconds(part, device) for part in parts])
        rows = rows[WARM_UP_STEPS:]
        alone, forward, both = map(statistics.median, zip(*rows, strict=True))
        extra = statistics.median(c / (a + b) - 1 for a, b, c in rows)
        print(f"{method:14}{alone:9.0f}{forward:9.0f}{both:12.0f}{extra:+14.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="default: synthetic scenes")
    parser.add_argument("--student", default="yolov10n-wrs")
    parser.add_argument("--teacher", default="yolov10s-wrs")
    parser.add_argument("--methods", nargs="+", default=["wrs"])
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--crop", type=int)
    parser.add_argument("--batch", type=int)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--device")
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
