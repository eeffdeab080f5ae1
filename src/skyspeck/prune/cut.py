"""Cuts a trained network down to a share of its arithmetic."""

import copy
from collections.abc import Iterable

import numpy as np

from skyspeck.models.batch import Batch
from skyspeck.models.narrowing import narrow
from skyspeck.models.network import Network
from skyspeck.prune.budget import Budget
from skyspeck.prune.evidence import observe, ranked


def cut(network: Network, share: float, batches: Iterable[Batch]) -> Network:
    """A narrower copy on the CPU, whose graph states its widths."""
    network = copy.deepcopy(network)
    wiring = network.wiring()
    budget, readers = Budget(network, wiring), observe(network, wiring, batches)
    orders, worth = zip(*(ranked(group, readers) for group in wiring.groups.values()), strict=True)
    widths = budget.widths(share, worth).tolist()
    kept = np.ones(wiring.count, bool)
    stated: dict[str, dict[str, int]] = {name: {} for name in network.graph}
    for (name, path), order, width in zip(wiring.groups, orders, widths, strict=True):
        kept[order[width:]], stated[name][path] = False, width
    for reader in readers:
        reader.repair(kept)
    network.cpu()
    network.channels = narrow(wiring, kept.astype(np.int64))
    network.graph = {name: node.but(widths=stated[name]) for name, node in network.graph.items()}
    return network
