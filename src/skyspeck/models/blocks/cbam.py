"""CBAM (Woo et al., 2018), as the CBi paper's equations give it."""

import torch
from torch import Tensor, nn

from skyspeck.models.blocks.windows import Windowed

REDUCTION = 16


class ChannelGate(Windowed):
    """x * sigmoid(MLP(mean of x) + MLP(maximum of x)), with one MLP for both."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // REDUCTION, 1)
        self.mlp = nn.Sequential(
            nn.Linear(channels, hidden, bias=False),
            nn.ReLU(),
            nn.Linear(hidden, channels, bias=False),
        )

    def whole(self, x: Tensor) -> Tensor:
        gate = (self.mlp(x.mean((2, 3))) + self.mlp(x.amax((2, 3)))).sigmoid()
        return x * gate[:, :, None, None]


class CBAM(nn.Module):
    """Gates channels, then positions."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.channel_gate = ChannelGate(inputs)
        self.spatial_gate = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = self.channel_gate(x)
        summary = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)
        return x * self.spatial_gate(summary).sigmoid()
