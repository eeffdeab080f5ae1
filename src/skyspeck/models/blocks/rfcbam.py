"""RFCBAMConv (Zhang et al., 2023), computed without tiling its receptive fields."""

import itertools
import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from skyspeck.models.blocks.conv import Conv, Foldable, batch_norm, widen_groups

TAPS = 9
GATE_WIDTH = 16
GROUP_WIDTH, EXPORTED_GROUP_WIDTH = 32, 8
"""The quickest in torch, and in OpenVINO."""


class RFCBAMConv(Foldable):
    """A 3x3 convolution whose nine taps are each learnt, and gated by channel and by position.

    The published form lays the taps out as a map of three times the size. Here tap k of channel c
    stays in channel 9c + k, so the strided convolution at the end is a 1x1 one, and the spatial
    gate is a convolution from 18 maps to 9 that shares its 18 weights.

    `form` is "code" for the module that its authors published, or "paper" for the WRS paper's
    equations: ReLU before the normalisation and SiLU after, a channel gate that reads the taps,
    and a spatial gate that reads the result.
    """

    tap_links: Tensor
    tap_of_channel: Tensor

    def __init__(
        self, inputs: int, channels: int, stride: int, form: Literal["code", "paper"] = "code"
    ) -> None:
        super().__init__()
        self.inputs, self.form = inputs, form
        self.channel_gate = nn.Sequential(
            nn.Linear(inputs, GATE_WIDTH, bias=False),
            nn.ReLU(),
            nn.Linear(GATE_WIDTH, inputs, bias=False),
            nn.Sigmoid(),
        )
        self.expand = nn.Conv2d(inputs, TAPS * inputs, 3, stride, 1, groups=inputs, bias=False)
        self.expand_norm: nn.Module = batch_norm(TAPS * inputs)
        self.spatial_gate = nn.Conv2d(2, 1, 3, padding=1, bias=False)
        self.exit = Conv(TAPS * inputs, channels)
        self.register_buffer("tap_links", _tap_links(), persistent=False)
        self.register_buffer("tap_of_channel", torch.eye(TAPS).repeat(1, inputs), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        widest = EXPORTED_GROUP_WIDTH if torch.jit.is_tracing() else GROUP_WIDTH
        width = math.gcd(self.inputs, widest)
        weight = widen_groups(self.expand.weight, self.inputs, width)
        taps = F.conv2d(x, weight, self.expand.bias, self.expand.stride, 1, 1, self.inputs // width)
        if self.form == "code":
            taps = F.relu(self.expand_norm(taps), inplace=True)
            channel = self._channel_gate(x.mean((2, 3)))
            return self.exit(self._gated(taps, self._spatial_gate(taps), channel))
        taps = F.silu(self.expand_norm(F.relu(taps)))
        channel = self._channel_gate(taps.mean((2, 3)).reshape(-1, self.inputs, TAPS).mean(2))
        spatial = self._spatial_gate(taps * channel[:, :, None, None])
        return self.exit(self._gated(taps, spatial, channel))

    def _channel_gate(self, means: Tensor) -> Tensor:
        return self.channel_gate(means)[:, :, None].expand(-1, -1, TAPS).flatten(1)

    # No CPU kernel vectorises a reduction or a broadcast over nine values. The methods below use
    # what is fastest instead, which differs between training and frozen weights.

    def _spatial_gate(self, taps: Tensor) -> Tensor:
        mean = F.conv2d(taps, self.tap_of_channel[:, :, None, None] / self.inputs)
        shared = self.spatial_gate.weight.reshape(2, TAPS) @ self.tap_links
        shared = shared.reshape(2, TAPS, -1).transpose(0, 1).reshape(TAPS, 2 * TAPS, 3, 3)
        return F.conv2d(torch.cat([self._largest(taps), mean], 1), shared, padding=1).sigmoid()

    def _largest(self, taps: Tensor) -> Tensor:
        """Each tap's maximum over the channels."""
        channels = self.inputs
        while not self.training and channels % 2 == 0:
            channels //= 2
            taps = torch.maximum(*taps.split([channels * TAPS] * 2, 1))
        if channels == 1:
            return taps
        batch, _, rows, columns = taps.shape
        by_channel = taps.permute(0, 2, 3, 1).reshape(batch, -1, channels, TAPS).permute(0, 3, 1, 2)
        return F.max_pool2d(by_channel, (1, channels)).reshape(batch, TAPS, rows, columns)

    def _gated(self, taps: Tensor, spatial: Tensor, channel: Tensor) -> Tensor:
        if not self.training:
            spread = F.conv2d(spatial, self.tap_of_channel.T[:, :, None, None])
            return spread * channel[:, :, None, None] * taps
        gate = spatial.flatten(2).transpose(1, 2) @ (channel[:, None] * self.tap_of_channel)
        return taps * gate.unflatten(1, taps.shape[2:]).permute(0, 3, 1, 2)

    def folded(self) -> nn.Module:
        if self.form == "code" and isinstance(self.expand_norm, nn.BatchNorm2d):
            self.expand = fuse_conv_bn_eval(self.expand, self.expand_norm)
            self.expand_norm = nn.Identity()
        return self


def _tap_links() -> Tensor:
    """For each weight of the 3x3 gate, 1 at the (output tap, input tap, row, column) it links."""
    links = torch.zeros(TAPS, TAPS, TAPS, 3, 3)
    for i, j, a, b in itertools.product(range(3), repeat=4):
        (row, tap_row), (column, tap_column) = divmod(a + i - 1, 3), divmod(b + j - 1, 3)
        links[3 * i + j, 3 * a + b, 3 * tap_row + tap_column, row + 1, column + 1] = 1
    return links.flatten(1)
