import copy
import dataclasses

import pytest
import torch

from skyspeck.core.card import ModelCard, View
from skyspeck.core.errors import SkyspeckError
from skyspeck.distill.distiller import Distiller, Teacher
from skyspeck.distill.methods import METHODS, term_weights
from skyspeck.models.archs import graph_for
from skyspeck.models.devices import on_device
from skyspeck.models.network import Network
from skyspeck.models.weights import save_weights
from skyspeck.train.recipe import Recipe
from skyspeck.train.step import Learner

CPU = torch.device("cpu")
CLASSES = ("drone", "bird")
EVERYTHING = "+".join(METHODS)


@pytest.fixture
def pair(tmp_path):
    """A student, and a distiller for it with an untrained teacher."""

    def build(teacher, student, method, theirs=CLASSES, ours=CLASSES, **options):
        torch.manual_seed(0)
        network = Network(graph := dict(graph_for(teacher)), len(theirs))
        about = {"arch": teacher, "classes": theirs, "strides": network.strides}
        card = ModelCard(graph=graph, view=View(size=64), **about)
        save_weights(file := tmp_path / "teacher.safetensors", network, card)
        network = on_device(Network(graph_for(student), len(ours)), CPU)
        return network, Distiller(Teacher.open(file), network, ours, method, CPU, **options)

    return build


@pytest.fixture
def batch(make):
    batch = make.batch(2, 64, [[10, 10, 22, 20], [40, 30, 44, 33]], [0, 1])
    images = torch.rand(2, 64, 64, 3, generator=torch.Generator().manual_seed(0))
    return dataclasses.replace(batch, images=images.permute(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("teacher", "student", "classes"),
    [
        ("yolov10n", "yolov8n", CLASSES),
        ("yolov5n", "yolov5n-cbi", ("drone",)),
        ("yolo26n", "yolo26n", CLASSES),
        ("speck-s", "speck-n", CLASSES),
        ("yolov10n", "speck-n", CLASSES),
        ("speck-n", "yolov8n", CLASSES),
    ],
)
def test_a_step_trains_every_term_and_leaves_the_teacher(pair, batch, teacher, student, classes):
    network, distiller = pair(teacher, student, EVERYTHING, classes, classes)
    taught, terms = (
        copy.deepcopy(m.state_dict()) for m in (distiller.teacher, distiller.objective)
    )
    learner = Learner(network, distiller, Recipe(batch=2))
    for step in range(2):
        losses = learner.step(batch, 0.004, step)

    assert losses.keys() >= {*term_weights(EVERYTHING), "discriminator", "box"}
    torch.testing.assert_close(distiller.teacher.state_dict(), taught, rtol=0, atol=0)
    weights = distiller.objective.named_parameters()
    assert [name for name, weight in weights if weight.equal(terms[name])] == []


def test_the_discriminator_keeps_its_own_rate(pair, batch):
    learner = Learner(*pair("yolov8n", "yolov8n", "akd"), Recipe(batch=2))
    weight = next(learner.distiller.objective.adversary.parameters())
    before = weight.clone()
    learner.step(batch, 0.5, 0)
    # Adam's first step is as long as its rate.
    assert (weight - before).abs().max().item() == pytest.approx(2e-4, rel=0.01)


@pytest.mark.parametrize(
    ("method", "one_to_one", "heads"),
    [("wrs", True, {"nms", "nms-free"}), ("wrs", False, {"nms"}), ("cwd", True, set())],
)
def test_the_teacher_runs_only_the_heads_in_use(pair, batch, method, one_to_one, heads):
    _, distiller = pair("yolov10n", "yolov10n", method, one_to_one=one_to_one)
    assert distiller.teach(batch).heads.keys() == heads


@pytest.mark.parametrize(
    ("teacher", "theirs", "method", "cause"),
    [
        ("yolov8n", ("car",), "wrs", r"classes \(car\) are not the data's \(drone, bird\)"),
        ("yolov8n", ("bird", "drone"), "kd", "in that order"),
        ("yolov5n", CLASSES, "rkd", "is anchor-based"),
        ("yolo26n", CLASSES, "wrs", "gives plain distances"),
    ],
)
def test_a_pair_that_cannot_work_is_refused(pair, teacher, theirs, method, cause):
    with pytest.raises(SkyspeckError, match=f"teacher.safetensors: .*{cause}"):
        pair(teacher, "yolov8n", method, theirs)


def test_anchored_heads_pair_only_at_the_same_strides(pair, batch):
    with pytest.raises(SkyspeckError, match=r"strides \(8, 16, 32, 64\)"):
        pair("yolov5n6", "yolov5n", "rkd")
    student, distiller = pair("yolov5n", "yolov5n6", "fitnet")
    assert distiller.losses(student(batch.images), batch)["features"] > 0


def test_the_shared_levels_keep_their_own_anchors(make):
    outputs = make.random(0, "anchored")
    torch.testing.assert_close(outputs.finest(1).boxes("nms"), outputs.boxes("nms")[:, :48])
    assert outputs.finest(1).heads["nms"].score_logits().shape == (2, 48, 3)


def test_features_alone_pair_any_classes_and_heads(pair, batch):
    student, distiller = pair("yolov5n", "yolov8n", "fgd", ("car",))
    assert distiller.losses(student(batch.images), batch)["focal_global"] > 0
