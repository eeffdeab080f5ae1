"""WTConv (Finder et al., 2024), with one level of the Haar transform."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skyspeck.models.blocks.conv import Conv2d, widen_groups

HAAR = (((1, 1), (1, 1)), ((1, 1), (-1, -1)), ((1, -1), (1, -1)), ((1, -1), (-1, 1)))
GROUP_WIDTH = 32


class WTConv(nn.Module):
    """A 5x5 depthwise filter on the input, plus one on each of its four wavelet bands.

    Band b of channel c is channel 4c + b. There is no normalisation or activation.
    """

    haar: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.base = Conv2d(channels, channels, 5, padding=2, groups=channels)
        self.base_gain = nn.Parameter(torch.ones(channels))
        self.bands = Conv2d(
            4 * channels, 4 * channels, 5, padding=2, groups=4 * channels, bias=False
        )
        self.band_gain = nn.Parameter(torch.full([4 * channels], 0.1))
        width = math.gcd(channels, GROUP_WIDTH)
        self.groups = channels // width
        kernels = (torch.tensor(HAAR) / 2).repeat(channels, 1, 1)[:, None]
        self.register_buffer("haar", widen_groups(kernels, channels, width), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        odd = torch.jit.is_tracing() or height % 2 or width % 2
        even = F.pad(x, [0, width % 2, 0, height % 2]) if odd else x
        bands = F.conv2d(even, self.haar, stride=2, groups=self.groups)
        filtered = _with_gain(self.bands, self.band_gain, bands)
        detail = F.conv_transpose2d(filtered, self.haar, stride=2, groups=self.groups)
        return _with_gain(self.base, self.base_gain, x) + detail[:, :, :height, :width]


def _with_gain(conv: Conv2d, gain: Tensor, x: Tensor) -> Tensor:
    """Scaling the weights saves a pass over the map."""
    bias = None if conv.bias is None else conv.bias * gain
    return conv._conv_forward(x, conv.weight * gain[:, None, None, None], bias)
