from pathlib import Path

import numpy as np
import pytest

from skyspeck.core.card import ModelCard, View
from skyspeck.core.sample import Sample
from skyspeck.models.archs import graph_for
from skyspeck.models.families import V5_ANCHORS
from skyspeck.models.graph import HEAD, with_args
from skyspeck.train.anchors import with_anchors

OWN = [[[side, side] for side in level] for level in ((9, 12, 15), (20, 30, 40), (50, 60, 70))]
SAMPLES = [Sample(Path("a.jpg"), 1000, 500, np.array([[0, 0, 20, 20]], "f"), np.zeros(1, int))]


@pytest.fixture(scope="module")
def card():
    graph = dict(graph_for("yolov5n"))
    graph[HEAD] = with_args(graph[HEAD], anchors=OWN)
    return ModelCard(
        arch="yolov5n", graph=graph, classes=("a",), strides=(8, 16, 32), view=View(size=640)
    )


def chosen(size, init=None, teacher=None, arch="yolov5n-cbi"):
    graph = with_anchors(graph_for(arch), SAMPLES, View(size=size), init, teacher)
    return graph[HEAD].args.get("anchors")


def test_anchors_are_judged_at_the_size_of_training():
    assert chosen(1000) == V5_ANCHORS[5]
    assert chosen(100)[0][0] == pytest.approx([2, 2], abs=0.1)
    assert chosen(100, arch="yolov5nu") is None


def test_starting_weights_keep_their_anchors_while_those_suit(card):
    assert chosen(1000, init=card) == OWN
    assert chosen(100, init=card) != OWN
    assert chosen(1000, init=card, arch="yolov5n6") == V5_ANCHORS[6]


def test_a_student_always_takes_its_teachers(card):
    assert chosen(100, teacher=card) == OWN
