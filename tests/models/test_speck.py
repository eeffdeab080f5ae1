import pytest
import torch

from skyspeck import arch_costs
from skyspeck.models.archs import BUNDLES, graph_for, listed_names
from skyspeck.models.modifications import MODIFICATIONS
from skyspeck.models.network import Network

SIZES = ["speck-n", "speck-s", "speck-m"]
REACH = 112
"""No output depends on a pixel further away than this."""


def test_three_sizes_are_listed_and_grow():
    assert [name for name in listed_names() if "speck" in name] == SIZES
    small, middle, large = arch_costs(SIZES, 4)
    assert small.parameters < middle.parameters < large.parameters
    assert small.gflops < middle.gflops < large.gflops


@pytest.mark.parametrize("arch", [*SIZES, *(f"speck-n-{s}" for s in [*MODIFICATIONS, *BUNDLES])])
def test_each_size_and_suffix_uses_all_its_weights_at_strides_8_and_16(arch):
    network = Network(graph_for(arch), 3)
    outputs = network(torch.rand(2, 3, 32, 48))
    (head,) = outputs.heads.values()
    assert outputs.strides == (8, 16) and head.kind == "dfl"
    assert head.logits.shape == (2, 24 + 6, 3)
    (head.logits.sum() + head.sides.sum()).backward()
    assert all(weight.grad is not None for weight in network.parameters())
    assert arch in SIZES or network.graph != graph_for("speck-n")


def test_the_interior_of_a_crop_gives_what_the_whole_frame_does():
    torch.manual_seed(0)
    network, frame = Network(graph_for("speck-n"), 3, window=64), torch.rand(1, 3, 288, 320)
    with torch.no_grad():
        for module in network.modules():
            module.momentum = 1
        network(frame)
        whole, crop = network.eval()(frame), network(frame[..., 16:272, 48:304])
    for stride, ours, theirs in zip(whole.strides, crop.features, whole.features, strict=True):
        theirs = theirs[..., 16 // stride : 272 // stride, 48 // stride : 304 // stride]
        inner = slice(REACH // stride, -REACH // stride)
        torch.testing.assert_close(ours[..., inner, inner], theirs[..., inner, inner])
        assert (ours - theirs).abs().max() > 0.1
