"""Removes channels from built blocks: to prune a network, and to build a pruned one again."""

import numpy as np
import torch
from torch import nn

from skyspeck.core.arrays import Ints
from skyspeck.models.blocks.rfcbam import RFCBAMConv
from skyspeck.models.blocks.wavelet import WTConv
from skyspeck.models.graph import Graph
from skyspeck.models.wiring import Axis, Wiring


def set_widths(wiring: Wiring, graph: Graph) -> tuple[int, ...]:
    """Give each group the width that its node states, and return the widths of the levels."""
    copies = np.ones(wiring.count, np.int64)
    for name, node in graph.items():
        for path, width in node.widths.items():
            group = wiring.groups[name, path]
            # A class tower is built narrower for fewer classes, so it may even have to grow.
            copies[group] = np.bincount(np.arange(width) % len(group), minlength=len(group))
    return narrow(wiring, copies)


def narrow(wiring: Wiring, copies: Ints) -> tuple[int, ...]:
    """Keep so many copies of each channel, in place, and return the widths of the levels."""
    for axis in wiring.axes:
        _select(axis, torch.from_numpy(copies[axis.channels]))
    # Inner layers come first, since the blocks around them are then built again to match.
    for axis in sorted(wiring.axes, key=lambda axis: any(axis.layer.children())):
        _match_tensors(axis.layer)
    for block, parts in wiring.splits.items():
        vars(block)["widths"] = [int(copies[part].sum()) for part in parts]
    return tuple(int(copies[level].sum()) for level in wiring.levels)


def _select(axis: Axis, copies: torch.Tensor) -> None:
    layer, dim = axis.layer, axis.dim
    for name, tensor in layer.state_dict(keep_vars=True).items():
        if "." not in name and tensor.ndim > dim:
            entries = copies.repeat_interleave(tensor.shape[dim] // len(copies))
            tensor.data = tensor.data.repeat_interleave(entries, dim)


def _match_tensors(layer: nn.Module) -> None:
    """Bring a layer's other attributes into line with its tensors."""
    match layer:
        case nn.Conv2d():
            outputs, inputs = layer.weight.shape[:2]
            if layer.groups > 1:
                layer.groups = layer.groups * outputs // layer.out_channels
            layer.out_channels, layer.in_channels = outputs, inputs * layer.groups
        case nn.Linear():
            layer.out_features, layer.in_features = layer.weight.shape
        case nn.BatchNorm2d():
            layer.num_features = len(layer.weight)
        case WTConv():
            _become(layer, WTConv(len(layer.base_gain)))
        case RFCBAMConv():
            sizes = layer.expand.in_channels, layer.exit.conv.out_channels, layer.expand.stride[0]
            _become(layer, RFCBAMConv(*sizes, layer.form))


def _become(block: nn.Module, fresh: nn.Module) -> None:
    """For blocks that work out constants from their width."""
    fresh.load_state_dict(block.state_dict())
    vars(block).update(vars(fresh.train(block.training)))
