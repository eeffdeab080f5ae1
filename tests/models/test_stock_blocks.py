import pytest
import torch
from torch.nn import functional as F

from skyspeck.infer.decode import anchor_table, decode
from skyspeck.models.archs import graph_for
from skyspeck.models.blocks.cbam import CBAM
from skyspeck.models.blocks.context import Attention
from skyspeck.models.blocks.units import build_unit
from skyspeck.models.deployed import Deployed
from skyspeck.models.network import Network
from skyspeck.models.outputs import HeadOutputs

pytestmark = pytest.mark.usefixtures("frozen")


@pytest.fixture
def frozen():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_cbam_follows_its_equations():
    block, x = CBAM(32), torch.randn(2, 32, 5, 7)
    first, second = block.channel_gate.mlp.parameters()
    pools = (F.adaptive_avg_pool2d(x, 1), F.adaptive_max_pool2d(x, 1))
    gate = sum((pool.flatten(1) @ first.T).relu() @ second.T for pool in pools).sigmoid()
    y = torch.einsum("bchw,bc->bchw", x, gate)
    summary = torch.stack([y.mean(1), y.max(1).values], 1)
    expected = y * F.conv2d(summary, block.spatial_gate.weight, padding=3).sigmoid()
    torch.testing.assert_close(block(x), expected)


def test_a_b_form_unit_keeps_its_shortcut():
    unit, x = build_unit("cbam", 8, shortcut=True), torch.randn(1, 8, 4, 4)
    torch.testing.assert_close(unit(x), x + unit[0](x))


def test_cbam_pools_each_window_alone():
    gate, x = CBAM(32).channel_gate, torch.randn(1, 32, 4, 8)
    apart = torch.cat([gate(half) for half in x.split(4, 3)], 3)
    gate.window = 4
    torch.testing.assert_close(gate(x), apart)


def test_area_attention_stays_within_its_area():
    attention, x = Attention(32, 32, 1, kernel=1, areas=4).eval(), torch.randn(1, 32, 8, 6)
    before = attention(x)
    x[0, :, 2, 0] += 5
    assert (attention(x) != before).any(1).any(2)[0].nonzero().flatten().tolist() == [2, 3]


def test_a_score_is_objectness_times_class_even_far_out():
    values = torch.tensor([-200, -15, -1, 0, 3, 20, 200.0])
    objectness, classes = torch.cartesian_prod(values, values).T[:, None]
    logits = HeadOutputs(classes[..., None], None, objectness).score_logits()[..., 0]
    expected = F.logsigmoid(objectness) + F.logsigmoid(classes)
    torch.testing.assert_close(F.logsigmoid(logits), expected, atol=1e-4, rtol=1e-5)


def test_an_anchored_head_reshapes_its_anchor_boxes():
    network = Network(graph_for("yolov5n"), 1).eval()
    for output in network.heads["nms"].outputs:
        output.weight.zero_()
        output.bias.view(3, 6)[:, :4] = torch.tensor([0.75, 0.5, 0.5, 0.25]).logit()
    boxes = network(torch.rand(1, 3, 64, 96)).boxes("nms")[0]
    # Row 1, column 2 at stride 8, with the 16x30 box: moved half a cell right, a quarter as tall.
    assert boxes[(12 + 2) * 3 + 1].tolist() == pytest.approx([16, 8.25, 32, 15.75])


@pytest.mark.parametrize(
    ("arch", "kind", "heads"),
    [
        ("yolov5n6", "anchored", ["nms"]),
        ("yolov8n", "dfl", ["nms"]),
        ("yolo26n", "direct", ["nms", "nms-free"]),
    ],
)
def test_the_pipeline_decodes_each_kind_of_head_as_training_does(arch, kind, heads):
    network = Network(graph_for(arch), 2).eval()
    pixels = torch.randint(256, (1, 64, 128, 3), dtype=torch.uint8)
    outputs = network(pixels.permute(0, 3, 1, 2) / 255)
    assert (network.heads.kind, outputs.heads["nms"].kind, [*outputs.heads]) == (kind, kind, heads)
    logits, distances = (part[0].numpy() for part in Deployed(network, "nms")(pixels))
    finds = decode(logits, distances, anchor_table(64, 128, network.strides), 0)
    assert finds.boxes == pytest.approx(outputs.boxes("nms")[0].numpy(), abs=1e-2)
    scores = outputs.heads["nms"].score_logits()[0].sigmoid().amax(1)
    assert finds.scores == pytest.approx(scores.numpy(), rel=1e-3)
