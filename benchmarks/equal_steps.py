"""Trains one network in Ultralytics and in skyspeck, with the same recipe and number of steps."""

import argparse
import json
import os
import tempfile
from pathlib import Path

from measure import PEER_SCRIPT, SKYSPECK, measure, print_header, print_row
from training import write_subset

from skyspeck import import_model, score_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", type=os.path.abspath, required=True)
    parser.add_argument("--arch", default="yolov10n")
    parser.add_argument("--images", type=int, default=960)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["SKYSPECK_CACHE"] = str(folder / "cache")
        data = write_subset(args.data, args.images, folder / "data")
        settings = {name: vars(args)[name] for name in ("arch", "epochs", "size", "batch", "seed")}

        def report(trainer: str, weights: Path, seconds: float) -> None:
            scores = score_dataset(args.data, weights).entries[0].scores
            print_row(trainer, f"{scores.ap:.1f}", f"{scores.ap50:.1f}", f"{seconds:.0f}")

        print_header("Trainer", "AP", "AP50", "Seconds")
        options = [f"--{name}={value}" for name, value in settings.items()]
        run = measure(*SKYSPECK, "train", data, "--recipe=paper", "--out", folder / "run", *options)
        report("skyspeck", folder / "run" / "last.safetensors", run.seconds)
        run = measure(args.peer_python, PEER_SCRIPT, "learn", data, *settings.values(), cwd=folder)
        checkpoint = json.loads(run.output.splitlines()[-1])["weights"]
        import_model(folder / checkpoint, folder / "peer.safetensors")
        report("Ultralytics", folder / "peer.safetensors", run.seconds)


if __name__ == "__main__":
    main()
