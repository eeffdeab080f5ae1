"""A detector may give one object several boxes: of two classes, tight and loose, or of a part."""

import numpy as np

from skyspeck.core.arrays import Floats, Mask
from skyspeck.core.boxes import areas, centres, shared_areas, sides
from skyspeck.core.detections import Detections
from skyspeck.core.pairing import pairs_within

_SAME_BOX_IOU = 0.65
_INSIDE, _CONCENTRIC = 0.8, 0.2
_PART, _LARGE = 0.7, 100**2
"""A box with this share inside one of its class, of more than this area, is a part of it. A model
for tiny objects sees large ones in pieces, while small boxes overlap because their objects do."""


def merge_repeats(found: Detections, threshold: float) -> tuple[Detections, Floats, Mask]:
    """Keep the best of boxes that nearly coincide, or that show an object and a part of it.

    Also gives each kept box's votes for every class, and whether it is spare: it shares its
    centre with a better box, or is weak and touches one. Such a box may be a second object, so it
    can continue a track but not start one.
    """
    found = found[np.argsort(-found.scores, kind="stable")]
    boxes, places, lengths = found.boxes, centres(found.boxes), sides(found.boxes)
    a, b = pairs_within(places, lengths.max(1), places)
    better, worse = np.minimum(a, b)[a != b], np.maximum(a, b)[a != b]
    shared = shared_areas(boxes[better], boxes[worse])
    first, second = areas(boxes[better]), areas(boxes[worse])
    apart = np.abs(places[better] - places[worse]).max(1)
    nested = shared > _INSIDE * np.minimum(first, second)
    nested &= apart < _CONCENTRIC * np.maximum(lengths[better], lengths[worse]).max(1)
    same = shared > _SAME_BOX_IOU * (first + second - shared)
    alike = found.classes[better] == found.classes[worse]
    large = np.maximum(first, second) > _LARGE
    same |= alike & large & (shared > _PART * np.minimum(first, second))

    # Squared, so that a few clear views outvote many doubtful ones.
    weights = found.scores.astype(float) ** 2 + 1e-12
    votes = np.zeros((len(found), len(found.names)))
    votes[np.arange(len(found)), found.classes] = weights
    rivals = worse[nested | same]
    np.maximum.at(votes, (better[nested | same], found.classes[rivals]), weights[rivals])
    keep, spare = np.ones(len(found), bool), np.zeros(len(found), bool)
    keep[worse[same]], spare[rivals] = False, True
    spare[worse[(shared > 0) & (found.scores[worse] < threshold)]] = True
    return found[keep], votes[keep], spare[keep]
