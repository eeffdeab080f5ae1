"""Starts a network from weights that may fit it only in part."""

from skyspeck.core.card import ModelCard
from skyspeck.models.network import Network


def transfer(source: Network, card: ModelCard, target: Network, classes: tuple[str, ...]) -> str:
    """Copy every tensor whose name and shape agree, and say what that came to.

    Class outputs are matched by class name, so another order of classes never swaps them.
    """
    theirs, ours = source.state_dict(), target.state_dict()
    by_class = target.heads.class_outputs()
    shared = [name for name in classes if name in card.classes]
    loaded = set()
    for name, tensor in ours.items():
        if name not in theirs:
            continue
        if name.removeprefix("heads.") in by_class:
            if shared and tensor.shape[1:] == theirs[name].shape[1:]:
                rows = theirs[name][[card.classes.index(label) for label in shared]]
                tensor[[classes.index(label) for label in shared]] = rows
                loaded.add(name)
        elif tensor.shape == theirs[name].shape:
            tensor.copy_(theirs[name])
            loaded.add(name)
    weights = dict(target.named_parameters())
    share = sum(weights[name].numel() for name in loaded & weights.keys()) / sum(
        weight.numel() for weight in weights.values()
    )
    return f"{share:.0%} of the weights and {len(shared)} of {len(classes)} classes"
