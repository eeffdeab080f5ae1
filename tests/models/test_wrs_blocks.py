"""Each fast form against a plain one written from the equations, in float64."""

import pytest
import torch
from torch.nn import functional as F

from skyspeck.models.blocks.conv import SPDConv
from skyspeck.models.blocks.omnikernel import OmniKernel
from skyspeck.models.blocks.rfcbam import RFCBAMConv
from skyspeck.models.blocks.spectral import ByFFT, ByMatrices
from skyspeck.models.blocks.wavelet import WTConv

SHAPES = [(16, 16), (48, 80), (21, 17), (2, 3)]


def randomised(block):
    torch.manual_seed(0)
    block = block.double()
    for name, tensor in block.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5) if "running_var" in name else tensor.normal_(0, 0.3)
    return block


def assert_same(block, plain, x):
    """In values, and in the gradients of the input and of every weight."""
    inputs = [x.requires_grad_(), *block.parameters()]
    results = [block(x), plain(block, x)]
    probe = torch.randn_like(results[0])
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, probe) for y in results))


def plain_wtconv(block, x):
    channels, height, width = x.shape[1:]
    even = F.pad(x, [0, width % 2, 0, height % 2])
    a, b, c, d = (even[:, :, row::2, column::2] for row in (0, 1) for column in (0, 1))
    bands = torch.stack([a + b + c + d, a + b - c - d, a - b + c - d, a - b - c + d], 2) / 2
    filtered = block.bands(bands.flatten(1, 2)) * block.band_gain[:, None, None]
    p, q, r, s = filtered.unflatten(1, (channels, 4)).unbind(2)
    phases = torch.stack([p + q + r + s, p + q - r - s, p - q + r - s, p - q - r + s], 2) / 2
    detail = F.pixel_shuffle(phases.flatten(1, 2), 2)[:, :, :height, :width]
    return block.base(x) * block.base_gain[:, None, None] + detail


def plain_rfcbam(block, x):
    def channel_gate(source):
        return block.channel_gate(source.mean((2, 3)))[:, :, None, None]

    def spatial_gate(source):
        pooled = torch.stack([source.max(1).values, source.mean(1)], 1)
        return block.spatial_gate(pooled).sigmoid()

    if block.form == "code":
        tiled = F.pixel_shuffle(block.expand_norm(block.expand(x)).relu(), 3)
        gated = tiled * channel_gate(x) * spatial_gate(tiled)
    else:
        tiled = F.pixel_shuffle(F.silu(block.expand_norm(block.expand(x).relu())), 3)
        excited = tiled * channel_gate(tiled)
        gated = excited * spatial_gate(excited)
    weight = block.exit.conv.weight.reshape(-1, x.shape[1], 3, 3)
    return F.silu(block.exit.norm(F.conv2d(gated, weight, stride=3)))


def plain_spdconv(block, x):
    stacked = torch.cat([x[:, :, r::2, s::2] for r, s in ((0, 0), (1, 0), (0, 1), (1, 1))], 1)
    phases = [block.conv.weight[:, :, r::2, s::2] for s in (0, 1) for r in (0, 1)]
    return F.silu(block.norm(F.conv2d(stacked, torch.cat(phases, 1), padding=1)))


def plain_omnikernel(block, x):
    fft, inverse = torch.fft.fft2, torch.fft.ifft2
    u = F.gelu(block.entry(x))
    f = inverse(block.frequency_attention(u.mean((2, 3), keepdim=True)) * fft(u)).abs()
    v = block.spatial_attention(f.mean((2, 3), keepdim=True)) * f
    gate = inverse(block.gate_weights(v) * fft(block.gate_input(v))).abs()
    t = block.alpha[:, None, None] * gate + block.beta[:, None, None] * v
    return block.exit((x + sum(conv(u) for conv in block.kernels) + t).relu())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("channels", [6, 64])
def test_wtconv(channels, shape):
    block = randomised(WTConv(channels))
    assert_same(block, plain_wtconv, torch.randn(2, channels, *shape).double())
    assert sum(weight.numel() for weight in block.parameters()) == 131 * channels


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("form", ["code", "paper"])
@pytest.mark.parametrize(("channels", "shape"), [(16, (16, 16)), (6, (21, 17)), (64, (6, 10))])
def test_rfcbam(channels, shape, form, training):
    block = randomised(RFCBAMConv(channels, 8, 2, form)).train(training)
    assert_same(block, plain_rfcbam, torch.randn(2, channels, *shape).double())
    assert sum(w.numel() for w in block.parameters()) == (131 + 9 * 8) * channels + 2 * 8 + 18


def test_spdconv():
    assert_same(randomised(SPDConv(5, 7)), plain_spdconv, torch.randn(2, 5, 12, 20).double())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("spectral", [ByFFT, ByMatrices])
def test_omnikernel(spectral, shape):
    block = randomised(OmniKernel(4))
    block.spectral = spectral
    assert_same(block, plain_omnikernel, torch.randn(2, 4, *shape).double())
    assert sum(weight.numel() for weight in block.parameters()) == 6 * 4**2 + 1036 * 4


@pytest.mark.parametrize("shape", [(8, 16), (19, 13), (5, 20)])
def test_a_large_map_runs_as_windows_of_the_training_size(shape):
    block = randomised(OmniKernel(4))
    block.window = 8
    x = torch.randn(2, 4, *shape).double()
    expected = torch.empty_like(x)
    for top in reversed(range(0, shape[0], 8)):
        for left in reversed(range(0, shape[1], 8)):
            y0, x0 = (
                max(min(at, side - 8), 0) for at, side in zip((top, left), shape, strict=True)
            )
            place = (..., slice(y0, y0 + 8), slice(x0, x0 + 8))
            expected[place] = block.whole(x[place])
    torch.testing.assert_close(block(x), expected)
