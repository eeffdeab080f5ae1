"""CUDA-graph replay, on a CPU: a stand-in records the kernels and runs them on the same memory."""

from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from skyspeck.models.archs import graph_for
from skyspeck.models.backend import RUNS_BEFORE_CAPTURE, Replayed
from skyspeck.models.deployed import Deployed
from skyspeck.models.network import Network

WAITS_FOR_THE_HOST = ("_local_scalar_dense", "item", "is_nonzero", "nonzero", "lift_fresh")


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.kernels = []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        assert kernel.overloadpacket.__name__ not in WAITS_FOR_THE_HOST
        self.kernels.append((kernel, args, kwargs or {}, kernel(*args, **kwargs or {})))
        return self.kernels[-1][-1]

    def replay(self):
        for kernel, args, kwargs, outputs in self.kernels:
            again = tree_leaves(kernel(*args, **kwargs))
            for kept, new in zip(tree_leaves(outputs), again, strict=True):
                if torch.is_tensor(kept) and kept.data_ptr() != new.data_ptr():
                    kept.copy_(new)


@pytest.mark.parametrize("arch", ["yolov10n-wrs", "speck-n"])
def test_a_replayed_graph_answers_for_each_new_picture(arch, monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, *_, **__: graph)
    monkeypatch.setattr(torch.cuda, "Stream", object)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    torch.manual_seed(0)
    network = Network(graph_for(arch), 2, window=64)
    for norm in (part for part in network.modules() if isinstance(part, torch.nn.BatchNorm2d)):
        norm.momentum = 1
    with torch.no_grad():
        network(torch.rand(4, 3, 64, 64))
    model, calls = Deployed(network, "nms"), []
    model.register_forward_hook(lambda *_: calls.append(1))
    pictures = torch.randint(0, 256, (RUNS_BEFORE_CAPTURE + 2, 1, 64, 96, 3), dtype=torch.uint8)
    with torch.inference_mode():
        run = Replayed(model, pictures[0].shape, torch.device("cpu"), None)
        got = [[output.clone() for output in run(pixels)] for pixels in pictures]
        assert len(calls) == RUNS_BEFORE_CAPTURE + 1
        torch.testing.assert_close(got[-1], list(model(pictures[-1])))
    assert not torch.allclose(got[-1][0], got[-2][0], atol=0.01)
