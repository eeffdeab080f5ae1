"""Shares a budget of arithmetic out among the groups of channels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from skyspeck.core.arrays import Floats, Ints
from skyspeck.core.errors import SkyspeckError
from skyspeck.models.blocks.wavelet import WTConv
from skyspeck.models.costs import PROBE, layer_work
from skyspeck.models.network import Network
from skyspeck.models.wiring import Wiring

STEPS = (16, 8)
"""Widths stay multiples of these. CPU kernels work on 16 or 8 channels at once, so a width in
between takes as long as the next one up. The finer step is for shares that need it."""
PASS_OVER_A_VALUE = 40
"""About how many multiply-adds take as long as writing, activating and reading back one value."""


class Budget:
    """The arithmetic of a network at 640x640, for any widths of its groups.

    Only one head runs at a time, so each is counted without the other, and each must meet a share.
    """

    def __init__(self, network: Network, wiring: Wiring) -> None:
        device = next(network.parameters()).device
        work = layer_work(network, torch.zeros(1, 3, PROBE, PROBE, device=device))
        counts = np.array([each.multiply_adds for each in work.values()])
        head_of = {layer: name for name, head in network.heads.items() for layer in head.modules()}
        runs = [[head_of.get(layer, name) == name for layer in work] for name in network.heads]
        totals = (counts * runs).sum(1)
        self.gflops = dict(zip(network.heads, (2 * totals / 1e9).tolist(), strict=True))
        """With each head, as the network stands."""
        self._arithmetic = counts * runs / totals[:, None]
        passes = [isinstance(layer, nn.BatchNorm2d | WTConv) * work[layer].values for layer in work]
        self._time = counts + PASS_OVER_A_VALUE * np.array(passes)

        self._full = np.array([len(group) for group in wiring.groups.values()])
        group_of = np.full(wiring.count, len(self._full))
        for index, group in enumerate(wiring.groups.values()):
            group_of[group] = index
        # The share of each layer's outputs and inputs that each group makes up.
        self._shares = np.zeros((2, len(work), len(self._full)))
        rows = {layer: row for row, layer in enumerate(work)}
        for layer, dim, channels in wiring.axes:
            if layer in rows:
                members = np.bincount(group_of[channels], minlength=len(self._full) + 1)
                self._shares[dim, rows[layer]] = members[:-1] / len(channels)

    def step_for(self, share: float) -> int:
        """The coarsest step that can reach `share` of the arithmetic."""
        for step in STEPS:
            if (least := self._share(np.minimum(self._full, step)[None])[0]) <= share:
                return step
        raise SkyspeckError(
            f"flops {share:.3g}: this model cannot go below {np.ceil(1000 * least) / 1000}; "
            "start from a smaller one"
        )

    def widths(self, share: float, worth: Sequence[Floats]) -> Ints:
        """Take, again and again, the step that loses least for the time that it saves.

        `worth` has each group's channels, best first.
        """
        step, widths = self.step_for(share), self._full
        while (now := self._share(widths[None])[0]) > share:
            narrower = np.where(widths > step, (widths - 1) // step * step, widths)
            options, prices = self._options(widths, narrower, worth)
            # What a last step saves beyond the target is of no account.
            widths = options[np.argmin(prices * (now - np.minimum(self._share(options), share)))]
        # Steps are coarse, so there may be room to take some back.
        while True:
            options, prices = self._options(widths, np.minimum(widths + step, self._full), worth)
            if not (fits := self._share(options) <= share).any():
                return widths
            widths = options[fits][prices[fits].argmax()]

    def _options(self, widths: Ints, others: Ints, worth: Sequence[Floats]) -> tuple[Ints, Floats]:
        """Each way to give one group its other width, and those channels' worth for their time."""
        groups = np.flatnonzero(widths != others).tolist()
        options = widths + np.diag(others - widths)[groups]
        time = abs(self._time @ (self._left(options) - self._left(widths[None])))
        worths = [worth[g][slice(*sorted((widths[g], others[g])))].sum() for g in groups]
        return options, np.array(worths) / time

    def _share(self, options: Ints) -> Floats:
        return (self._arithmetic @ self._left(options)).max(0)

    def _left(self, options: Ints) -> Floats:
        """(layers, options) the share of each layer's work that is left."""
        return (1 - self._shares @ (1 - options / self._full).T).prod(0)
