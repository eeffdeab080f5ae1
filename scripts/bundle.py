"""Makes a trained model a bundled one: stored in float16, and scored on the whole val split."""

import argparse
from pathlib import Path

from skyspeck import score_dataset
from skyspeck.core.bundled import EXPORTED, FOLDER, NAMES, WEIGHTS
from skyspeck.export.onnx import write_onnx
from skyspeck.models.weights import load_weights, save_weights
from skyspeck.train.validation import with_scores

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", choices=NAMES)
parser.add_argument("weights", type=Path)
parser.add_argument("data", type=Path)
parser.add_argument("--command", required=True, help="how it was trained")
parser.add_argument("--threshold", type=float, help="in place of the one with the best F1")
args = parser.parse_args()

network, card = load_weights(args.weights)
exported, weights = FOLDER / f"{args.name}{EXPORTED}", FOLDER / f"{args.name}{WEIGHTS}"
write_onnx(exported, network, card, half=True)
scores = score_dataset(args.data, exported, split="val").entries[0].scores
training = card.training | {"command": args.command}
card = with_scores(card, scores).but(training=training)
card = card.but(threshold=args.threshold or card.threshold)
write_onnx(exported, network, card, half=True)
save_weights(weights, network, card, half=True)
print(card.scores)
