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
    """A term, and its default weight for each kind of student."""

    build: type[Term]
    anchor_free: float
    anchored: float


TERMS = {
    "features": Entry(features.Features, 1.7, 0.5),
    "masked_features": Entry(features.MaskedFeatures, 2.7, 0.5),
    "attention": Entry(features.Attention, 1000, 1000),
    "channel_wise": Entry(features.ChannelWise, 10, 10),
    "focal_global": Entry(FocalGlobal, 1, 1),
    "masked_generation": Entry(features.MaskedGeneration, 1, 1),
    "adversarial": Entry(Adversarial, 0.1, 0.1),
    "classes": Entry(responses.Classes, 0.22, 0.5),
    "soft_classes": Entry(responses.SoftClasses, 0.5, 0.5),
    "box_sides": Entry(responses.BoxSides, 1.3, 0.5),
    "literal_classes": Entry(responses.LiteralClasses, 0.5, 0.5),
    "literal_box_sides": Entry(responses.LiteralBoxSides, 0.5, 0.5),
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
