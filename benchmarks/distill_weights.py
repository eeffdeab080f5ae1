"""Measures each distillation term against the detection loss, and gives its default weight.

python benchmarks/distill_weights.py DATA TEACHER.safetensors STUDENT.safetensors

Both models must be trained on DATA, the student without a teacher. The student stays as it is,
while each term fits its own projection and blocks to it. On fresh batches, the script then takes
each term's value and the length of its gradient on the student's weights.

A value says little about how hard a term pulls, since much of it can be beyond the student's
reach. So the default weight makes a term's gradient SHARE of the detection loss's.
"""

import argparse
import statistics
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from skyspeck.datasets import open_dataset
from skyspeck.distill import adversarial
from skyspeck.distill.distiller import Distiller, Teacher
from skyspeck.distill.methods import TERMS, term_weights
from skyspeck.distill.objective import Objective
from skyspeck.feed.batches import Feed
from skyspeck.losses.detection import detection_loss
from skyspeck.models.batch import Batch
from skyspeck.models.devices import choose_device, mixed_precision, on_device
from skyspeck.models.outputs import Outputs
from skyspeck.models.weights import load_weights
from skyspeck.train.recipe import Recipe

SHARE = 0.25
FITTING_BATCHES = 16
FITTING_LR = 0.004


def fit(objective: Objective, seen: list[tuple[Outputs, Outputs, Batch]], steps: int) -> None:
    if not (weights := list(objective.allies.parameters())):
        return
    optimisers = [torch.optim.Adam(weights, FITTING_LR)]
    if objective.adversary:
        own = objective.adversary.parameters()
        optimisers.append(torch.optim.Adam(own, adversarial.RATE, adversarial.BETAS))
    for step in range(steps):
        optimisers[0].param_groups[0]["lr"] = FITTING_LR * (1 - step / steps)
        sum(objective(*seen[step % len(seen)]).values()).backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()


def size(loss: Tensor, weights: list[Tensor]) -> tuple[float, float]:
    """The value, and the length of the gradient."""
    gradients = torch.autograd.grad(loss, weights, retain_graph=True, allow_unused=True)
    return loss.item(), torch.nn.utils.get_total_norm(
        [g for g in gradients if g is not None]
    ).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "teacher", "student"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--terms", nargs="+", default=list(TERMS), choices=TERMS)
    parser.add_argument("--fitting-steps", type=int, default=80)
    parser.add_argument("--batches", type=int, default=8)
    parser.add_argument("--device")
    args = parser.parse_args()

    torch.manual_seed(0)
    device, (student, card) = choose_device(args.device), load_weights(args.student)
    student, recipe = on_device(student, device).train(), Recipe(**card.training["recipe"])
    teacher = Teacher.open(args.teacher)
    distiller = Distiller(teacher, student, card.classes, "+".join(args.terms), device)
    samples, _ = open_dataset(args.data).train_val()
    sizes = {"side": card.window, "batch": recipe.batch, "cache_gb": recipe.cache_gb}
    feed = Feed(samples, card.view, recipe.augmentation, **sizes, seed=1, device=device)

    def look(step: int) -> tuple[Outputs, Outputs, Batch]:
        batch = feed.prepare(step)()
        with mixed_precision(device):
            return student(batch.images), distiller.teach(batch), batch

    with torch.no_grad():
        seen = [look(step) for step in range(FITTING_BATCHES)]
    seen = [(ours.finest(distiller.levels), *others) for ours, *others in seen]
    channels = distiller.channels
    objectives = {name: on_device(Objective({name: 1}, *channels), device) for name in args.terms}
    for objective in objectives.values():
        fit(objective, seen, args.fitting_steps)

    weights, measured = list(student.parameters()), defaultdict(list)
    for step in range(FITTING_BATCHES, FITTING_BATCHES + args.batches):
        ours, theirs, batch = look(step)
        detection = sum(detection_loss(ours, batch, recipe.gains).values())
        measured["detection"].append(size(detection, weights))
        for name, objective in objectives.items():
            term = objective(ours.finest(distiller.levels), theirs, batch)[name]
            measured[name].append(size(term, weights))

    medians = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)]
        for name, rows in measured.items()
    }
    loss, pull = medians.pop("detection")
    print(f"{card.arch} from {teacher.card.arch}, {recipe.batch} x {card.window} px")
    print(f"{'term':20}{'value':>10}{'gradient':>10}{'weight':>10}{'in use':>10}")
    print(f"{'detection':20}{loss:10.3g}{pull:10.3g}")
    for name, (value, gradient) in medians.items():
        wanted = SHARE * pull / gradient if gradient else float("nan")
        in_use = term_weights(name, student.heads.kind)[name]
        print(f"{name:20}{value:10.3g}{gradient:10.3g}{wanted:10.3g}{in_use:10.3g}")


if __name__ == "__main__":
    main()
