"""Runs weights through torch, on a GPU or a CPU."""

import threading
from pathlib import Path
from typing import Self

import torch

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.card import Head, ModelCard
from skyspeck.models.deployed import Deployed
from skyspeck.models.devices import choose_device, mixed_precision, on_device
from skyspeck.models.network import Network
from skyspeck.models.weights import load_weights


class TorchBackend:
    def __init__(self, network: Network, card: ModelCard, device: torch.device) -> None:
        self.card = card
        self.device = device
        # torch spreads one call over the whole device, so more at once only cost memory.
        self._one_at_a_time = threading.Lock()
        self.model = on_device(Deployed(network, card.head), device)

    @classmethod
    def open(cls, path: Path, device: str | None, head: Head | None) -> Self:
        network, card = load_weights(path)
        return cls(network, card.but(head=head or card.head), choose_device(device))

    def __call__(self, pixels: Pixels, many: bool) -> tuple[Floats, Floats]:
        with self._one_at_a_time, torch.inference_mode(), mixed_precision(self.device):
            logits, distances = self.model(torch.tensor(pixels, device=self.device))
        return logits.float().cpu().numpy(), distances.cpu().numpy()
