"""OmniKernel's two frequency-domain steps: by FFT, and by matrix products for export.

ONNX runtimes run FFT operators slowly or wrongly. Maps are (batch, channels, height, width).
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


class ByFFT:
    @staticmethod
    def gate(weights: Tensor, x: Tensor) -> Tensor:
        """abs(IDFT(weights * DFT(x)))."""
        return torch.fft.ifft2(weights * torch.fft.fft2(x)).abs()

    @staticmethod
    def depthwise(x: Tensor, kernel: Tensor) -> Tensor:
        """Correlate with a (channels, k, k) kernel, zero-padded to keep the size."""
        height, width = x.shape[2:]
        # Taps further out than the map is wide only ever meet padding.
        reach = min(kernel.shape[1] // 2, max(height, width) - 1)
        kernel = F.pad(kernel, [reach - kernel.shape[1] // 2] * 4).flip(1, 2)
        size = [-(-max(side + reach, 2 * reach + 1) // 16) * 16 for side in (height, width)]
        full = torch.fft.irfft2(torch.fft.rfft2(x, size) * torch.fft.rfft2(kernel, size), size)
        return full[:, :, reach : reach + height, reach : reach + width]


class ByMatrices(ByFFT):
    """For inference only. The matrices are built from the input's shape inside the graph."""

    @staticmethod
    def gate(weights: Tensor, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        rows, columns = torch.arange(height).to(x), torch.arange(width).to(x)
        down, across = _waves(rows, rows, height), _waves(columns, columns, width)
        real, imaginary = _spectrum(x, down, across)
        real, imaginary = _turn_rows(down, weights * real, weights * imaginary)
        cos, sin = across
        real, imaginary = real @ cos - imaginary @ sin, real @ sin + imaginary @ cos
        return (real * real + imaginary * imaginary).sqrt()

    @staticmethod
    def depthwise(x: Tensor, kernel: Tensor) -> Tensor:
        height, width = x.shape[2:]
        reach = kernel.shape[1] // 2
        # An odd period has no Nyquist term, so each frequency but the first stands for two.
        tall, wide = height + reach, (width + reach) // 2 * 2 + 1
        vertical, horizontal = torch.arange(tall).to(x), torch.arange(wide // 2 + 1).to(x)
        offsets = reach - torch.arange(2 * reach + 1).to(x)
        down = _waves(vertical, torch.arange(height).to(x), tall)
        across = _waves(torch.arange(width).to(x), horizontal, wide)
        counted = (1 + horizontal.clamp(max=1)) * (tall * wide) ** 0.5
        a, b = _spectrum(x, down, across)
        c, d = _spectrum(kernel, _waves(vertical, offsets, tall), _waves(offsets, horizontal, wide))
        c, d = c * counted, d * counted
        real, imaginary = _turn_rows((down[0].T, down[1].T), a * c - b * d, a * d + b * c)
        return real @ across[0].T - imaginary @ across[1].T


Waves = tuple[Tensor, Tensor]


def _waves(first: Tensor, second: Tensor, period: int) -> Waves:
    """Cosine and sine of 2 pi jk / period, scaled to be orthonormal so that 16 bits hold them."""
    turns = first[:, None] * second / period
    angle = 2 * math.pi * (turns - turns.floor())
    scale = (torch.ones_like(angle) * period).rsqrt()
    return angle.cos() * scale, angle.sin() * scale


def _spectrum(x: Tensor, down: Waves, across: Waves) -> tuple[Tensor, Tensor]:
    """Real and imaginary parts of the 2-D DFT of a real map."""
    real, negated = _turn_rows(down, x @ across[0], x @ across[1])
    return real, -negated


def _turn_rows(waves: Waves, real: Tensor, imaginary: Tensor) -> tuple[Tensor, Tensor]:
    """Multiply a complex map from the left by cos + i sin."""
    cos, sin = waves
    return cos @ real - sin @ imaginary, sin @ real + cos @ imaginary
