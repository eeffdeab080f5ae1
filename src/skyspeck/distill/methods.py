"""A method is a set of weighted terms."""

from collections.abc import Mapping

from skyspeck.core.errors import SkyspeckError
from skyspeck.distill import features, responses
from skyspeck.distill.term import Term

TERMS: dict[str, type[Term]] = {
    "masked_features": features.MaskedFeatures,
    "classes": responses.Classes,
    "box_sides": responses.BoxSides,
    "literal_classes": responses.LiteralClasses,
    "literal_box_sides": responses.LiteralBoxSides,
}

METHODS: dict[str, dict[str, float]] = {
    "wrs": {"masked_features": 0.5, "classes": 0.5, "box_sides": 0.5},
    "wrs-literal": {"masked_features": 0.5, "literal_classes": 0.5, "literal_box_sides": 0.5},
}
DEFAULT_METHOD = "wrs"


def term_weights(method: str | Mapping[str, float]) -> dict[str, float]:
    """The terms of a named method, or the user's own after a check of their names."""
    if isinstance(method, str):
        if method.lower() not in METHODS:
            raise SkyspeckError(
                f"unknown distillation method {method!r}; give {', '.join(METHODS)}"
            )
        return METHODS[method.lower()]
    for name in method.keys() - TERMS.keys():
        raise SkyspeckError(f"unknown distillation term {name!r}; give {', '.join(TERMS)}")
    return dict(method)
