"""Chooses the anchor boxes of a run's YOLOv5 head."""

from collections.abc import Sequence

import numpy as np

from skyspeck.core.card import ModelCard, Node, View
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.losses.anchor_fit import anchor_recall, fit_anchors
from skyspeck.models.graph import HEAD, Graph, with_args
from skyspeck.train.sizing import object_sides


def with_anchors(
    graph: Graph,
    samples: Sequence[Sample],
    view: View,
    init: ModelCard | None,
    teacher: ModelCard | None,
) -> dict[str, Node]:
    """A student takes its teacher's. Otherwise those of `init`, or the stock ones, stay if they
    suit the data. A graph with another kind of head is unchanged.
    """
    head = graph[HEAD]
    if head.block != "anchored":
        return dict(graph)
    if taught := _anchors_like(head, teacher):
        log.info("Using the teacher's anchor boxes")
        return {**graph, HEAD: with_args(head, anchors=taught)}
    anchors = _anchors_like(head, init) or head.args["anchors"]
    objects = object_sides(samples, view)
    before = np.array(anchors, np.float32)
    if (fitted := fit_anchors(objects, before)) is not before:
        anchors = fitted.astype(float).round(2).tolist()
        log.info(
            f"Fitted anchor boxes that suit {anchor_recall(objects, fitted):.1%} of the objects, "
            f"up from {anchor_recall(objects, before):.1%}"
        )
    return {**graph, HEAD: with_args(head, anchors=anchors)}


def _anchors_like(head: Node, card: ModelCard | None) -> list[list[list[float]]] | None:
    """The card's anchor boxes, if it has them for as many levels as `head`."""
    anchors = card.graph[HEAD].args.get("anchors", ()) if card else ()
    return list(anchors) if len(anchors) == len(head.inputs) else None
