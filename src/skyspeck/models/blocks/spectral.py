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
    """For inference only. The matrices are built from the input's shape inside the graph.

    Maps stay channels-last and are only multiplied from the left, so nothing is ever transposed.
    """

    @staticmethod
    def gate(weights: Tensor, x: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        rows, columns = torch.arange(height).to(x), torch.arange(width).to(x)
        down, across = _waves(rows, rows, height), _waves(columns, columns, width)
        forth = torch.cat(_complex(*across), 0)
        spectrum = (forth @ _down_columns(down, x)).reshape(-1, 2, width * channels)
        gated = spectrum * weights.permute(0, 2, 3, 1).reshape(-1, 1, width * channels)
        parts = forth.T @ gated.reshape(-1, 2 * width, channels)
        parts = parts.reshape(-1, 2 * height, width * channels)
        cos, sin = down
        real, imaginary = (_flat(_paired(*rows).T @ parts) for rows in ((cos, -sin), (sin, cos)))
        return _as_map((real * real + imaginary * imaginary).sqrt(), x)

    @staticmethod
    def depthwise(x: Tensor, kernel: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        reach = kernel.shape[1] // 2
        # An odd period has no Nyquist term, so each frequency but the first stands for two.
        tall, wide = (height + reach) // 2 * 2 + 1, width + reach
        vertical, horizontal = torch.arange(tall // 2 + 1).to(x), torch.arange(wide).to(x)

        def spectrum(maps: Tensor, down: Waves, across: Waves) -> list[Tensor]:
            parts, values = _down_columns(down, maps), (tall // 2 + 1) * wide * channels
            return [(part @ parts).reshape(-1, values) for part in _complex(*across)]

        down = _waves(vertical, torch.arange(height).to(x), tall)
        across = _waves(horizontal, torch.arange(width).to(x), wide)
        offsets = reach - torch.arange(2 * reach + 1).to(x)
        a, b = spectrum(x, down, across)
        c, d = spectrum(
            kernel[None], _waves(vertical, offsets, tall), _waves(horizontal, offsets, wide)
        )
        real, imaginary = (
            _flat(back.T @ product.reshape(-1, wide, channels))
            for back, product in zip(_complex(*across), (a * c - b * d, a * d + b * c), strict=True)
        )
        counted = (1 + vertical.clamp(max=1))[:, None] * (tall * wide) ** 0.5
        parts = (real + imaginary).reshape(-1, tall + 1, width * channels)
        return _as_map(_paired(down[0] * counted, -down[1] * counted).T @ parts, x)


Waves = tuple[Tensor, Tensor]


def _waves(first: Tensor, second: Tensor, period: int) -> Waves:
    """Cosine and sine of 2 pi jk / period, scaled to be orthonormal so that 16 bits hold them."""
    turns = first[:, None] * second / period
    angle = 2 * math.pi * (turns - turns.floor())
    scale = (torch.ones_like(angle) * period).rsqrt()
    return angle.cos() * scale, angle.sin() * scale


def _complex(cos: Tensor, sin: Tensor) -> list[Tensor]:
    """Multiplies [real; imaginary] by cos - i sin: the result's real rows, then its others."""
    return [torch.cat([cos, sin], 1), torch.cat([-sin, cos], 1)]


def _paired(first: Tensor, second: Tensor) -> Tensor:
    """The rows of two matrices, in turn."""
    return torch.stack([first, second], 1).reshape(-1, first.shape[1])


def _down_columns(waves: Waves, x: Tensor) -> Tensor:
    """The DFT of a real map's columns, as (batch x frequencies, [real; imaginary], channels)."""
    _, channels, height, width = x.shape
    rows = x.permute(0, 2, 3, 1).reshape(-1, height, width * channels)
    return (_paired(waves[0], -waves[1]) @ rows).reshape(-1, 2 * width, channels)


def _flat(x: Tensor) -> Tensor:
    """OpenVINO would reorder the memory of a tensor with more axes, just to add or multiply it."""
    return x.reshape(x.shape[0], -1)


def _as_map(rows: Tensor, like: Tensor) -> Tensor:
    _, channels, height, width = like.shape
    return rows.reshape(-1, height, width, channels).permute(0, 3, 1, 2)
