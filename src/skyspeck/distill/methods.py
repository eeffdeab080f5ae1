"""A method is a set of weighted terms."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from skyspeck.core.errors import SkyspeckError
from skyspeck.distill import features, responses
from skyspeck.distill.adversarial import Adversarial
from skyspeck.distill.focal_global import FocalGlobal
from skyspeck.distill.term import Term
from skyspeck.models.outputs import HeadKind

Method: TypeAlias = str | Mapping[str, float]
"""Names of methods or terms joined by "+", or a weight for each term."""


class Entry(NamedTuple):
    """A term, and its default weight for each kind of student.

    Each weight gives the term a quarter of the detection loss's gradient, as measured by
    `benchmarks/distill_weights.py`. An anchored head's detection loss is far smaller.
    """

    build: type[Term]
    anchor_free: float
    anchored: float


TERMS = {
    "features": Entry(features.Features, 3.6, 0.1),
    "masked_features": Entry(features.MaskedFeatures, 5, 0.11),
    "attention": Entry(features.Attention, 480, 4.4),
    "channel_wise": Entry(features.ChannelWise, 2.9, 0.1),
    "focal_global": Entry(FocalGlobal, 0.054, 0.0068),
    "masked_generation": Entry(features.MaskedGeneration, 0.64, 0.0085),
    "adversarial": Entry(Adversarial, 0.67, 0.0084),
    "classes": Entry(responses.Classes, 0.18, 0.0088),
    "soft_classes": Entry(responses.SoftClasses, 0.12, 0.0081),
    "box_sides": Entry(responses.BoxSides, 1.4, 0.034),
    "literal_classes": Entry(responses.LiteralClasses, 1.6, 0.057),
    "literal_box_sides": Entry(responses.LiteralBoxSides, 9.8, 0.1),
}

METHODS: dict[str, Method] = {
    "wrs": "masked_features+classes+box_sides",
    "wrs-literal": {"masked_features": 0.5, "literal_classes": 0.5, "literal_box_sides": 0.5},
    "kd": "soft_classes",
    "fitnet": "features",
    "at": "attention",
    "cwd": "channel_wise",
    "fgd": "focal_global",
    "mgd": "masked_generation",
    "fkd": "features",
    "rkd": "classes+box_sides",
    "akd": "adversarial",
}
DEFAULT_METHOD = "wrs"


def term_weights(method: Method, student: HeadKind = "dfl") -> dict[str, float]:
    """The weight of each term in `method`. Terms that weigh nothing are left out."""
    weights: dict[str, float] = {}
    if isinstance(method, str):
        for name in (part.strip().lower() for part in method.split("+")):
            if name in TERMS:
                entry = TERMS[name]
                weights[name] = entry.anchored if student == "anchored" else entry.anchor_free
            elif name in METHODS:
                weights |= term_weights(METHODS[name], student)
            else:
                raise SkyspeckError(
                    f"unknown distillation method {name!r}; give {', '.join(METHODS)}"
                )
        return weights
    for name in sorted(method.keys() - TERMS.keys()):
        raise SkyspeckError(f"unknown distillation term {name!r}; give {', '.join(TERMS)}")
    if not any(method.values()):
        raise SkyspeckError("distill: no term has a weight above 0")
    return {name: weight for name, weight in method.items() if weight}
