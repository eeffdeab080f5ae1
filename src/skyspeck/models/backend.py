"""Runs weights through torch, on a GPU or a CPU."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeAlias

import torch
from torch import Tensor, nn

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.card import Head, ModelCard
from skyspeck.infer.backend import CPU_BATCH_PIXELS, GPU_BATCH_PIXELS, ByShape, Shape
from skyspeck.models.deployed import Deployed
from skyspeck.models.devices import choose_device, has_bf16, mixed_precision, on_device
from skyspeck.models.network import Network
from skyspeck.models.weights import load_weights

Run: TypeAlias = Callable[[Tensor], tuple[Tensor, Tensor]]

RUNS_BEFORE_CAPTURE = 2
"""They let cuDNN and cuFFT make their plans, and spare a shape that is seen once the capture."""


class TorchBackend:
    def __init__(self, network: Network, card: ModelCard, device: torch.device) -> None:
        self.card = card
        self.device = device
        self.batch_pixels = GPU_BATCH_PIXELS if device.type == "cuda" else CPU_BATCH_PIXELS
        # torch spreads one call over the whole device, so more at once only cost memory.
        self._one_at_a_time = threading.Lock()
        self.model = on_device(Deployed(network, card.head), device)
        if has_bf16(device):
            # Autocast would otherwise convert each filter again in every call.
            for conv in (part for part in self.model.modules() if isinstance(part, nn.Conv2d)):
                conv.bfloat16()
        self._runs = ByShape(_runs_of(self.model, device))

    @classmethod
    def open(cls, path: Path, device: str | None, head: Head | None) -> Self:
        network, card = load_weights(path)
        return cls(network, card.but(head=head or card.head), choose_device(device))

    def __str__(self) -> str:
        return f"torch on {self.device}"

    def __call__(self, pixels: Pixels, many: bool) -> tuple[Floats, Floats]:
        with self._one_at_a_time, torch.inference_mode():
            logits, distances = self._runs(pixels.shape)(torch.tensor(pixels))
            return logits.cpu().numpy(), distances.cpu().numpy()


def _runs_of(model: Deployed, device: torch.device) -> Callable[[Shape | None, bool], Run]:
    def eager(pixels: Tensor) -> tuple[Tensor, Tensor]:
        with mixed_precision(device):
            logits, distances = model(pixels.to(device))
        return logits.float(), distances

    if device.type != "cuda":
        return lambda shape, many: eager
    # Graphs run one at a time, and their outputs are copied at once, so they can share memory.
    pool = torch.cuda.graph_pool_handle()
    return lambda shape, many: Replayed(eager, shape, device, pool) if shape else eager


class Replayed:
    """Runs one input shape as a CUDA graph: a single launch in place of hundreds.

    The outputs that it returns are overwritten by the next call.
    """

    def __init__(self, eager: Run, shape: Shape, device: torch.device, pool: object) -> None:
        self._eager, self._pool = eager, pool
        self._input = torch.empty(shape, dtype=torch.uint8, device=device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._runs = 0

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        self._input.copy_(pixels)
        self._runs += 1
        if self._runs <= RUNS_BEFORE_CAPTURE:
            return self._eager(self._input)
        with torch.cuda.device(self._input.device):
            if self._graph is None:
                graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
                # Other threads, a trainer's loader say, may go on using the GPU meanwhile.
                with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):  # type: ignore[arg-type]
                    self._outputs = self._eager(self._input)
                self._graph = graph
            self._graph.replay()
        return self._outputs
