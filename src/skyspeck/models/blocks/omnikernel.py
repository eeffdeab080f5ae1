"""OmniKernel (Cui et al., 2024) and the cross-stage block that SOEP wraps it in."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skyspeck.models.blocks.conv import Conv
from skyspeck.models.blocks.spectral import ByFFT
from skyspeck.models.blocks.windows import Windowed

KERNEL = 31


class OmniKernel(Windowed):
    """Sums a global branch gated in the frequency domain, large kernels and a local one."""

    spectral: type[ByFFT] = ByFFT

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(channels, channels, 1)
        self.frequency_attention = nn.Conv2d(channels, channels, 1)
        self.spatial_attention = nn.Conv2d(channels, channels, 1)
        self.gate_weights = nn.Conv2d(channels, channels, 1)
        self.gate_input = nn.Conv2d(channels, channels, 1)
        self.alpha = nn.Parameter(torch.zeros(channels))
        self.beta = nn.Parameter(torch.ones(channels))
        self.kernels = nn.ModuleList(
            nn.Conv2d(channels, channels, shape, padding="same", groups=channels)
            for shape in ((1, KERNEL), (KERNEL, 1), (KERNEL, KERNEL), (1, 1))
        )
        self.exit = nn.Conv2d(channels, channels, 1)

    def whole(self, x: Tensor) -> Tensor:
        u = F.gelu(self.entry(x))
        # The published FFT pair around this product cancels: its factor is the same at every
        # frequency.
        f = (self.frequency_attention(u.mean((2, 3), keepdim=True)) * u).abs()
        v = self.spatial_attention(f.mean((2, 3), keepdim=True)) * f
        kernel, bias = self._merged_kernel()
        exact = torch.promote_types(x.dtype, torch.float32)
        gated = self.spectral.gate(self.gate_weights(v).to(exact), self.gate_input(v).to(exact))
        large = self.spectral.depthwise(u.to(exact), kernel.to(exact))
        spectral = (self.alpha[:, None, None] * gated + large + bias[:, None, None]).to(v.dtype)
        return self.exit(F.relu(x + self.beta[:, None, None].to(v.dtype) * v + spectral))

    def _merged_kernel(self) -> tuple[Tensor, Tensor]:
        """The four depthwise branches as one (channels, 31, 31) kernel and one bias."""
        weights, biases = [], []
        for conv in self.kernels:
            assert isinstance(conv, nn.Conv2d) and conv.bias is not None
            top, left = ((KERNEL - side) // 2 for side in conv.kernel_size)
            weights.append(F.pad(conv.weight[:, 0], [left, left, top, top]))
            biases.append(conv.bias)
        return torch.stack(weights).sum(0), torch.stack(biases).sum(0)


class CSPOmniKernel(nn.Module):
    """Sends the first quarter of the channels through OmniKernel."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.widths = [inputs // 4, inputs - inputs // 4]
        self.entry = Conv(inputs, inputs)
        self.omnikernel = OmniKernel(self.widths[0])
        self.exit = Conv(inputs, inputs)

    def forward(self, x: Tensor) -> Tensor:
        chosen, passed = self.entry(x).split(self.widths, 1)
        return self.exit(torch.cat([self.omnikernel(chosen), passed], 1))
