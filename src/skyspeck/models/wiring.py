"""Follows every channel through a network, to find those that can only be removed together."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from skyspeck.core.arrays import Ints
from skyspeck.models.blocks.cbam import CBAM
from skyspeck.models.blocks.context import PSA, SPPF, Attention, Transformer
from skyspeck.models.blocks.conv import Conv, SplitDown, TwoKernels
from skyspeck.models.blocks.csp import C3, AreaStage, Chain
from skyspeck.models.blocks.omnikernel import CSPOmniKernel, OmniKernel
from skyspeck.models.blocks.rfcbam import RFCBAMConv
from skyspeck.models.blocks.units import Residual
from skyspeck.models.blocks.wavelet import WTConv
from skyspeck.models.graph import HEAD, IMAGE, Graph
from skyspeck.models.heads import Anchored

OUTPUTS, INPUTS = 0, 1
"""The dimensions of a layer's weights."""

GroupName = tuple[str, str]
"""A node, and the convolution in it that first makes the channels."""


class Axis(NamedTuple):
    """One dimension of a layer's own tensors. A channel may own several entries in a row."""

    layer: nn.Module
    dim: int
    channels: Ints


class Wiring:
    """Numbers the channels. Maps that are added to each other share their numbers.

    `groups` holds the channels that may be removed, by the map that they make up.
    """

    def __init__(self, graph: Graph, nodes: Mapping[str, nn.Module], heads: nn.Module) -> None:
        self._names = {
            layer: (node, path)
            for node, block in {**nodes, HEAD: heads}.items()
            for path, layer in block.named_modules()
        }
        self._group_of: list[GroupName | None] = []
        self._same_as = np.zeros(0, np.int64)
        self._axes: list[Axis] = []
        self._splits: dict[nn.Module, list[Ints]] = {}
        maps = {IMAGE: self._new(3, None)}
        for name, block in nodes.items():
            inputs = np.concatenate([maps[source] for source in graph[name].inputs])
            maps[name] = self._through(block, inputs)
        levels = [maps[name] for name in graph[HEAD].inputs]
        for head in heads.children():
            for towers in [head.outputs] if isinstance(head, Anchored) else head.children():
                for tower, level in zip(towers.children(), levels, strict=True):
                    self._fix(self._through(tower, level))

        number = self._same_as
        self.count = len(number)
        self.levels = [number[level] for level in levels]
        self.axes = [axis._replace(channels=number[axis.channels]) for axis in self._axes]
        self.splits = {block: [number[p] for p in parts] for block, parts in self._splits.items()}
        """The parts of the map that a block splits by its `widths`."""
        members: dict[GroupName, list[int]] = {}
        for channel in np.unique(number).tolist():
            if group := self._group_of[channel]:
                members.setdefault(group, []).append(channel)
        self.groups: dict[GroupName, Ints] = {name: np.array(c) for name, c in members.items()}

    def _through(self, block: nn.Module, x: Ints) -> Ints:
        """The channels of a block's output. Each case mirrors that block's `forward`."""
        match block:
            case nn.Conv2d() if block.groups == 1:
                made = self._new(block.out_channels, self._names[block])
                self._axes += [Axis(block, INPUTS, x), Axis(block, OUTPUTS, made)]
                return made
            case nn.Conv2d() if block.groups == block.in_channels == block.out_channels:
                return self._follow(x, block)
            case nn.BatchNorm2d():
                return self._follow(x, block)
            case nn.Upsample():
                return x
            case Conv():
                return self._in_turn([block.conv, block.norm], x)
            case Residual():
                return self._tie(x, self._in_turn(block, x))
            case nn.Sequential():
                return self._in_turn(block, x)
            case TwoKernels():
                return self._tie(self._through(block.large, x), self._through(block.small, x))
            case SplitDown():
                pairs = zip((block.strided, block.pooled), self._split(block, x), strict=True)
                return np.concatenate([self._through(*pair) for pair in pairs])
            case C3():
                worked = self._in_turn([block.entry, block.units], x)
                return self._mix(block.exit, [worked, self._through(block.bypass, x)])
            case Chain():
                parts = self._split(block, self._through(block.entry, x))
                for unit in block.units:
                    parts.append(self._through(unit, parts[-1]))
                mixed = self._mix(block.exit, parts)
                gated = isinstance(block, AreaStage) and block.gain is not None
                return self._tie(self._follow(x, block), mixed) if gated else mixed
            case SPPF():
                # With a shortcut or without: a windowed block keeps the width of its input.
                return self._tie(x, self._mix(block.exit, [self._through(block.entry, x)] * 4))
            case Attention():
                self._fix(self._through(block.project, x))
                return self._tie(x, self._through(block.exit, self._new(block.channels, None)))
            case Transformer():
                return self._transform(block, x)
            case PSA():
                passed, attended = self._split(block, self._through(block.entry, x))
                attended = self._through(block.later, self._transform(block, attended))
                return self._mix(block.exit, [passed, attended])
            case CBAM():
                return self._gate(block.channel_gate.mlp, x)
            case WTConv():
                return self._follow(x, block, block.base, block.bands)
            case RFCBAMConv():
                self._follow(x, block, block.expand, block.expand_norm)
                return self._through(block.exit, self._gate(block.channel_gate, x))
            case OmniKernel():
                for conv in block.modules():
                    if isinstance(conv, nn.Conv2d):
                        self._tie(x, self._through(conv, x))
                return self._follow(x, block)
            case CSPOmniKernel():
                chosen, passed = self._split(block, self._through(block.entry, x))
                return self._mix(block.exit, [self._through(block.omnikernel, chosen), passed])
        raise NotImplementedError(f"{type(block).__name__} needs a case in Wiring._through")

    def _in_turn(self, blocks: Iterable[nn.Module], x: Ints) -> Ints:
        for block in blocks:
            x = self._through(block, x)
        return x

    def _mix(self, conv: nn.Module, parts: Sequence[Ints]) -> Ints:
        return self._through(conv, np.concatenate(parts))

    def _transform(self, block: Transformer | PSA, x: Ints) -> Ints:
        return self._tie(x, self._in_turn([block.attention, block.mix], x))

    def _gate(self, mlp: nn.Sequential, x: Ints) -> Ints:
        first, last = (layer for layer in mlp if isinstance(layer, nn.Linear))
        self._axes.append(Axis(first, INPUTS, x))
        return self._follow(x, last)

    def _follow(self, x: Ints, *layers: nn.Module) -> Ints:
        """These layers treat each channel alone."""
        self._axes += [Axis(layer, OUTPUTS, x) for layer in layers]
        return x

    def _new(self, width: int, group: GroupName | None) -> Ints:
        channels = np.arange(len(self._group_of), len(self._group_of) + width)
        self._group_of += [group] * width
        self._same_as = np.concatenate([self._same_as, channels])
        return channels

    def _fix(self, channels: Ints) -> None:
        for channel in self._same_as[channels].tolist():
            self._group_of[channel] = None

    def _tie(self, x: Ints, added: Ints) -> Ints:
        renumbered = np.arange(len(self._same_as))
        renumbered[self._same_as[added]] = self._same_as[x]
        self._same_as = renumbered[self._same_as]
        return x

    def _split(self, block: Chain | PSA | SplitDown | CSPOmniKernel, x: Ints) -> list[Ints]:
        self._splits[block] = parts = np.split(x, np.cumsum(block.widths)[:-1])
        for index, part in enumerate(parts):
            for channel in self._same_as[part].tolist():
                if group := self._group_of[channel]:
                    self._group_of[channel] = group[0], f"{group[1]}/{index}"
        return list(parts)
