import re

import numpy as np
import pytest
import torch
from torch import nn

from skyspeck.core.errors import SkyspeckError
from skyspeck.models.archs import graph_for, listed_names
from skyspeck.models.batch import IGNORE_CELL, Batch
from skyspeck.models.costs import arch_costs
from skyspeck.models.narrowing import narrow
from skyspeck.models.network import Network
from skyspeck.models.wiring import INPUTS
from skyspeck.prune.budget import Budget
from skyspeck.prune.cut import cut
from skyspeck.prune.evidence import Reader, ranked

SPREAD = ["speck-n", "yolov10n-wrs", "yolov5n-cbi-v4", "yolo26n"]
SMALLEST = [name for name in listed_names() if re.match(r"speck|yolov?\d+[nt]", name)]
LARGER = ["yolov9c", "yolo12l", "yolov10b"]
SIDE = 128


def and_slowly(names):
    rest = (name for name in names if name not in SPREAD)
    return [*SPREAD, *(pytest.param(name, marks=pytest.mark.slow) for name in rest)]


def lively(arch):
    """Random weights, with statistics that keep every map at a useful scale."""
    torch.manual_seed(0)
    network = Network(graph_for(arch), 3, SIDE // 2)
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.rand(2, 3, SIDE, SIDE)], network)
    return network.eval()


def batches():
    boxes = torch.tensor([[10.0, 10, 30, 34], [40, 30, 120, 110]])
    ignored = torch.zeros(1, *[SIDE // IGNORE_CELL] * 2, dtype=torch.bool)
    classes, owners, real = torch.tensor([0, 2]), torch.tensor([0, 0]), torch.tensor([True] * 2)
    return [Batch(torch.rand(1, 3, SIDE, SIDE), boxes, classes, owners, real, ignored)]


def gflops(network):
    return Budget(network, network.wiring()).gflops["nms"]


@torch.no_grad()
def raw(network):
    torch.manual_seed(1)
    heads = network.eval()(torch.rand(1, 3, SIDE, SIDE + 64)).heads.values()
    return torch.cat([part.flatten() for head in heads for part in (head.logits, head.sides)])


@pytest.mark.parametrize("arch", and_slowly([*SMALLEST, *LARGER]))
def test_a_cut_meets_its_share_and_is_rebuilt_from_its_graph(arch):
    network = lively(arch)
    pruned = cut(network, 0.5, batches())
    assert 0.45 < gflops(pruned) / gflops(network) <= 0.5
    before = network.wiring().groups
    for name, group in pruned.wiring().groups.items():
        assert len(group) % 16 == 0 or len(group) == len(before[name])
    rebuilt = Network(pruned.graph, 3, SIDE // 2)
    rebuilt.load_state_dict(pruned.state_dict())
    assert rebuilt.channels == pruned.channels
    expected = raw(pruned)
    assert torch.equal(raw(rebuilt), expected)
    assert (raw(rebuilt.fused()) - expected).norm() < expected.norm() / 100


@pytest.mark.parametrize("arch", and_slowly(["yolov9c", "yolo12l", "yolov10s", "yolov9t-wt"]))
def test_removing_channels_that_nothing_reads_changes_nothing(arch):
    network = lively(arch).double()
    wiring, random = network.wiring(), np.random.default_rng(0)
    kept = np.ones(wiring.count, bool)
    for group in wiring.groups.values():
        kept[random.choice(group, len(group) // 4, replace=False)] = False
    for layer, dim, channels in wiring.axes:
        if dim == INPUTS:
            layer.weight.data[:, ~kept[channels].repeat(layer.weight.shape[1] // len(channels))] = 0
    # A spatial gate reads the mean and the maximum over all channels.
    for name, weight in network.named_parameters():
        if "spatial_gate" in name:
            weight.data.zero_()
    before = raw(network.float())
    narrow(wiring, kept.astype(int))
    assert torch.allclose(raw(network), before, atol=2e-3)


def test_the_budget_counts_as_archs_does():
    (cost,) = arch_costs(["yolo11n-wrs"], 3)
    assert gflops(Network(graph_for("yolo11n-wrs"), 3)) == pytest.approx(cost.gflops, abs=0.01)


def test_a_share_out_of_reach_names_the_least():
    network = Network(graph_for("speck-n"), 3)
    budget = Budget(network, network.wiring())
    with pytest.raises(SkyspeckError, match="cannot go below") as refusal:
        budget.step_for(0.001)
    assert budget.step_for(float(str(refusal.value).split()[7].rstrip(";"))) == 8


def test_a_channel_that_repeats_another_goes_first_and_at_no_cost():
    torch.manual_seed(0)
    x = torch.randn(4, 3, 8, 8) * torch.tensor([5, 0.5, 1])[:, None, None]
    x[:, 2] = 0.9 * x[:, 0]
    conv = nn.Conv2d(3, 2, 3, padding=1)
    nn.init.ones_(conv.weight)
    reader = Reader(conv, np.arange(3), torch.zeros(3, 3), torch.zeros(2))
    before = conv(x)
    reader.observe(x, torch.ones_like(before))
    order, worth = ranked(np.arange(3), [reader])
    assert order.tolist() == [0, 1, 2] and worth[2] < worth[1] / 10
    reader.repair(np.array([True, True, False]))
    x[:, 2] = 0
    assert (conv(x) - before).abs().max() < before.abs().max() / 100
