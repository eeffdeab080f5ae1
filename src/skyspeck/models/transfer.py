"""Starts a network from weights that may fit it only in part."""

from collections import Counter
from typing import NamedTuple

from torch import Tensor

from skyspeck.core.card import ModelCard
from skyspeck.models.network import Network

MOST_NAMES = 8


class Loaded(NamedTuple):
    percent: int
    """Of the target's weights."""
    summary: str


def transfer(source: Network, card: ModelCard, target: Network, classes: tuple[str, ...]) -> Loaded:
    """Copy every tensor whose name and shape agree, and say what that came to.

    Class outputs are matched by class name, so another order of classes never swaps them.
    """
    theirs, ours = source.state_dict(), target.state_dict()
    outputs = {f"heads.{name}" for name in target.heads.class_outputs()} & theirs.keys()
    by_class = {name for name in outputs if ours[name].shape[1:] == theirs[name].shape[1:]}
    # Biases are of no use without the weights that they go with.
    if by_class != outputs or source.heads.per_cell != target.heads.per_cell:
        by_class = set()
    shared = [name for name in classes if name in card.classes and by_class]
    # An anchored head does not train a lone class, so its output means something else.
    if target.heads.kind == "anchored" and (len(classes) == 1) != (len(card.classes) == 1):
        shared = []
    copied: Counter[str] = Counter()
    for name in ours.keys() & theirs.keys():
        tensor, given = ours[name], theirs[name]
        if name in by_class:
            rows, given_rows = (
                t.unflatten(0, (target.heads.per_cell, -1)) for t in (tensor, given)
            )
            wanted = _class_rows(rows, classes, shared)
            rows[:, wanted] = given_rows[:, _class_rows(given_rows, card.classes, shared)]
            copied[name] = rows[:, wanted].numel()
        elif name in outputs:
            continue
        elif tensor.shape == given.shape:
            copied[name] = tensor.copy_(given).numel()
        elif _reads_more(source, target, name) and _differs_in_inputs(tensor, given):
            # The added links start silent, so the block begins as it was.
            copied[name] = tensor.zero_()[:, : given.shape[1]].copy_(given).numel()
    return _summary(target, copied, f"{len(shared)} of {len(classes)} classes")


def _class_rows(rows: Tensor, classes: tuple[str, ...], shared: list[str]) -> list[int]:
    """The rows that come before the classes, and those of the shared classes."""
    leading = rows.shape[1] - len(classes)
    return [*range(leading), *(leading + classes.index(label) for label in shared)]


def _reads_more(source: Network, target: Network, tensor: str) -> bool:
    """Whether a tensor's node has had inputs appended, as CBi's links are."""
    name = tensor.split(".")[1]
    return name in target.nodes and len(target.graph[name].inputs) > len(source.graph[name].inputs)


def _differs_in_inputs(wider: Tensor, tensor: Tensor) -> bool:
    return wider.ndim == 4 and wider[:, : tensor.shape[1]].shape == tensor.shape


def _summary(target: Network, copied: Counter[str], classes: str) -> Loaded:
    sizes: Counter[str] = Counter()
    loaded: Counter[str] = Counter()
    for name, weight in target.named_parameters():
        part = "head" if name.startswith("heads.") else name.split(".")[1]
        sizes[part] += weight.numel()
        loaded[part] += copied[name]
    fresh = [part for part in sizes if loaded[part] < sizes[part] / 2]
    names = ", ".join(fresh[:MOST_NAMES])
    if len(fresh) > MOST_NAMES:
        names += f" and {len(fresh) - MOST_NAMES} more"
    percent = 100 * loaded.total() // sizes.total()
    share = f"{percent}% of the weights and {classes}"
    return Loaded(percent, f"{share} (starting afresh: {names})" if fresh else share)
