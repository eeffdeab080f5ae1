"""Shows the memory and rate of training on a data set, streamed, and on ten times as much.

python benchmarks/streaming.py visdrone

The larger set is made of links to the same files, each of which is decoded anew.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import torch
from measure import measure, print_header, print_row
from training import write_set

from skyspeck import open_dataset
from skyspeck.core.sample import Sample
from skyspeck.feed.cache import stored_gb
from skyspeck.models.devices import keep_freed_memory
from skyspeck.train.parts import feed_for, learner_for
from skyspeck.train.recipe import choose_recipe
from skyspeck.train.start import fresh_start


def train(args: argparse.Namespace) -> None:
    """The last half of the steps is timed, in CPU seconds of all threads."""
    keep_freed_memory()
    dataset, device = open_dataset(args.data), torch.device("cpu")
    samples, recipe = dataset.split("train"), choose_recipe("default", cache_gb=args.cache_gb)
    start = fresh_start(dataset, samples, args.arch, recipe, None, None, device)
    learner, feed = learner_for(start, device), feed_for(start, samples, [], device)
    stamps = []
    for step in range(args.steps):
        learner.step(feed.prepare(step)(), 1e-3, step)
        stamps.append(time.process_time())
    rate = args.steps // 2 * feed.batch / (stamps[-1] - stamps[-1 - args.steps // 2])
    size = stored_gb(samples, start.card.view)
    print(json.dumps([len(samples), size, feed.streams, rate]))


def link(sample: Sample, stem: Path) -> None:
    stem.with_suffix(sample.path.suffix).symlink_to(sample.path.absolute())


def compare(args: argparse.Namespace) -> None:
    dataset = open_dataset(args.data)
    with tempfile.TemporaryDirectory() as scratch:
        larger = write_set(list(dataset.split("train")) * 10, dataset.names, Path(scratch), link)
        print_header("Images", "Decoded", "Route", "Crops a CPU second", "Peak memory")
        for data, cache_gb in ((args.data, 32), (args.data, 0), (larger, 32)):
            options = "--arch", args.arch, "--steps", args.steps, "--cache-gb", cache_gb
            run = measure(sys.executable, __file__, data, *options)
            images, size, streamed, rate = json.loads(run.output)
            route, memory = "streamed" if streamed else "cached", f"{run.peak_mb / 1e3:.1f} GB"
            print_row(f"{images:,}", f"{size:.0f} GB", route, f"{rate:.0f}", memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--arch", default="speck-n")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--cache-gb", type=float, help="time one run with this cache, and no more")
    args = parser.parse_args()
    (compare if args.cache_gb is None else train)(args)


if __name__ == "__main__":
    main()
