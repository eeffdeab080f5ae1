"""A network as back ends run it: pixels in, one head's raw outputs out."""

import torch
from torch import Tensor, nn

from skyspeck.core.card import Head
from skyspeck.core.errors import SkyspeckError
from skyspeck.models.network import Network
from skyspeck.models.outputs import distances


class Deployed(nn.Module):
    """Maps (batch, height, width, 3) uint8 RGB to logits and distances; see `infer.decode`."""

    def __init__(self, network: Network, head: Head) -> None:
        super().__init__()
        if head not in network.heads:
            raise SkyspeckError(f"this model has no {head} head")
        self.head: Head = head
        self.network = network.fused([head])
        self.eval()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        # Scaled before it is turned, the picture stays channels-last, as convolutions want it.
        images = (pixels.to(torch.float32) / 255).permute(0, 3, 1, 2)
        outputs = self.network(images).heads[self.head]
        return outputs.score_logits(), distances(outputs.sides)
