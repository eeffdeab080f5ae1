from types import SimpleNamespace

import torch

from skyspeck.models.archs import graph_for
from skyspeck.models.network import Network
from skyspeck.models.transfer import transfer


def started(arch, classes, from_arch, from_classes):
    source = Network(graph_for(from_arch), len(from_classes)).eval()
    target = Network(graph_for(arch), len(classes)).eval()
    card = SimpleNamespace(classes=tuple(from_classes))
    return source, target, transfer(source, card, target, tuple(classes)).summary


def test_classes_are_matched_by_name():
    images = torch.rand(1, 3, 64, 64)
    for arch in ("yolov8n", "yolov5n", "speck-n"):
        source, target, said = started(arch, "cxa", arch, "abcd")
        theirs, ours = source(images).heads["nms"], target(images).heads["nms"]
        torch.testing.assert_close(ours.logits[..., [0, 2]], theirs.logits[..., [2, 0]])
        torch.testing.assert_close(ours.sides, theirs.sides)
        assert said == "99% of the weights and 2 of 3 classes"


def test_the_same_network_loads_whole():
    assert started("yolo26n", "ab", "yolo26n", "ab")[2] == "100% of the weights and 2 of 2 classes"


def test_a_lone_class_of_an_anchored_head_stays_certain():
    source, target, said = started("yolov5n", "b", "yolov5n", "abc")
    images = torch.rand(1, 3, 64, 64)
    theirs, ours = source(images).heads["nms"], target(images).heads["nms"]
    torch.testing.assert_close(ours.objectness, theirs.objectness)
    assert ours.logits.sigmoid().min() > 0.99 and "0 of 1 classes" in said


def test_cbi_starts_with_its_links_silent():
    source, target, said = started("yolov8n-cbi", "a", "yolov8n", "a")
    joined = torch.randn(1, 64 + 128 + 128, 4, 4)
    plain = source.nodes["bottom_up4"](joined[:, :192])
    torch.testing.assert_close(target.nodes["bottom_up4"](joined), plain)
    assert said.endswith("(starting afresh: trunk_cbam)")


def test_plain_to_wrs_names_what_is_new():
    source, target, said = started("yolov10n-wrs", "a", "yolov10n", "a")
    assert torch.equal(target.nodes["pool"].exit.conv.weight, source.nodes["pool"].exit.conv.weight)
    assert said.endswith("(starting afresh: down2, down3, detail3, omni3)")


def test_classes_are_not_claimed_from_a_head_that_does_not_fit():
    assert "0 of 1 classes" in started("yolov8n", "a", "yolov8n", ["a", *map(str, range(79))])[2]
    assert "0 of 1 classes" in started("yolov5n", "a", "yolov5nu", "a")[2]
