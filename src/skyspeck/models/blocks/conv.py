"""Convolutions with their normalisation, and the downsamplers made of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval


class Foldable(nn.Module):
    """A block with a cheaper, equal form once its weights stop changing."""

    def folded(self) -> nn.Module:
        """That form. The block's children have been folded already."""
        raise NotImplementedError


class Conv2d(nn.Conv2d):
    """Trains strided and large depthwise filters in float32 on a CPU.

    Their bfloat16 gradients have no fast kernel there, and take up to ten times as long.
    """

    def _conv_forward(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        slow = self.groups == self.in_channels and (self.kernel_size[0] > 3 or self.stride[0] > 1)
        if not (slow and self.training and x.is_cpu and x.dtype == torch.bfloat16):
            return super()._conv_forward(x, weight, bias)
        with torch.autocast("cpu", enabled=False):
            return super()._conv_forward(x.float(), weight, bias).to(x.dtype)


def batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.03)


class Conv(Foldable):
    """Bias-free convolution, BatchNorm and SiLU."""

    def __init__(
        self,
        inputs: int,
        channels: int,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
        activate: bool = True,
        padding: int | None = None,
    ) -> None:
        super().__init__()
        padding = kernel // 2 if padding is None else padding
        self.conv = Conv2d(inputs, channels, kernel, stride, padding, groups=groups, bias=False)
        self.norm: nn.Module = batch_norm(channels)
        self.activation: nn.Module = nn.SiLU() if activate else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))

    def folded(self) -> nn.Module:
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()
        return self


class ReluConv(Conv):
    """With ReLU, which runtimes merge into the convolution, and which int8 keeps well."""

    def __init__(
        self, inputs: int, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, channels, kernel, stride, groups)
        self.activation = nn.ReLU(inplace=True)


def depthwise(channels: int, kernel: int, stride: int = 1, activate: bool = True) -> Conv:
    return Conv(channels, channels, kernel, stride, groups=channels, activate=activate)


class SCDown(nn.Sequential):
    """YOLOv10's downsampler: mix channels, then stride each channel alone."""

    def __init__(self, inputs: int, channels: int, stride: int) -> None:
        super().__init__(Conv(inputs, channels), depthwise(channels, 3, stride, activate=False))


class SPDConv(Conv):
    """Space to depth, then a 3x3 convolution (Sunkara and Luo, 2022). Needs even sides.

    The two steps equal one 6x6 convolution of stride 2 with the same weights in another order,
    so the weights are kept in that order.
    """

    def __init__(self, inputs: int, channels: int, stride: int = 2) -> None:
        super().__init__(inputs, channels, 3 * stride, stride, padding=stride)


class SmoothDown(Conv):
    """YOLOv9's AConv: average each 2x2 patch, then convolve with a stride."""

    def __init__(self, inputs: int, channels: int, stride: int) -> None:
        super().__init__(inputs, channels, 3, stride)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(F.avg_pool2d(x, 2, 1))


class SplitDown(nn.Module):
    """YOLOv9's ADown: as `SmoothDown` on half the channels, and max pooling on the rest."""

    def __init__(self, inputs: int, channels: int, stride: int) -> None:
        super().__init__()
        self.widths, self.stride = [inputs // 2] * 2, stride
        self.strided = Conv(inputs // 2, channels // 2, 3, stride)
        self.pooled = Conv(inputs // 2, channels // 2)

    def forward(self, x: Tensor) -> Tensor:
        first, second = F.avg_pool2d(x, 2, 1).split(self.widths, 1)
        second = F.max_pool2d(second, 3, self.stride, 1)
        return torch.cat([self.strided(first), self.pooled(second)], 1)


class TwoKernels(Foldable):
    """A large and a small kernel side by side, which fold into one (YOLOv9 and YOLOv10)."""

    def __init__(self, channels: int, large: int, small: int, groups: int = 1) -> None:
        super().__init__()
        self.margin = (large - small) // 2
        self.large = Conv(channels, channels, large, groups=groups, activate=False)
        self.small = Conv(channels, channels, small, groups=groups, activate=False)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.large(x) + self.small(x))

    def folded(self) -> nn.Module:
        large, small = self.large.conv, self.small.conv
        assert large.bias is not None and small.bias is not None
        large.weight += F.pad(small.weight, [self.margin] * 4)
        large.bias += small.bias
        return nn.Sequential(large, nn.SiLU())


def widen_groups(weight: Tensor, inputs: int, width: int) -> Tensor:
    """Rewrite (k * inputs, 1, h, w) per-channel filters for groups of `width` input channels.

    The added weights are zero. Kernel libraries run wide groups many times faster than groups
    of one channel with several outputs, in spite of the wasted products.
    """
    owner = torch.eye(width, dtype=weight.dtype, device=weight.device).repeat(inputs // width, 1)
    return weight * owner.repeat_interleave(len(weight) // inputs, 0)[:, :, None, None]
