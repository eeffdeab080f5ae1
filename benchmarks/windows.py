"""Scores a crop-trained model on whole frames with windows, without them, and on tiles."""

import argparse
from pathlib import Path

import torch
from measure import print_header, print_row

from skyspeck import Detector, open_dataset
from skyspeck.evaluate import EVAL_CONF, detection_cap, score
from skyspeck.models.backend import TorchBackend
from skyspeck.models.devices import keep_freed_memory
from skyspeck.models.weights import load_weights

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("weights", type=Path)
parser.add_argument("--every", type=int, default=1, help="score every nth validation image")
args = parser.parse_args()

keep_freed_memory()
dataset = open_dataset(args.data)
samples = dataset.split("val")[:: args.every]
network, card = load_weights(args.weights)
print_header("Run on", "AP", "AP50")
for name, window, tile in (
    ("whole frames, with windows", card.window, None),
    ("whole frames, without", None, None),
    ("tiles of the crop's size", card.window, card.window),
):
    network.set_window(window)
    backend = TorchBackend(network, card, torch.device("cpu"))
    detector = Detector(backend, conf=EVAL_CONF, tile=tile, max_detections=detection_cap(samples))
    scores = score(samples, detector.stream(samples), dataset.names)
    print_row(name, f"{scores.ap:.1f}", f"{scores.ap50:.1f}")
