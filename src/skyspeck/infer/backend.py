"""What the pipeline asks of a runtime."""

from typing import Protocol

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.card import ModelCard


class Backend(Protocol):
    card: ModelCard

    def __call__(self, pixels: Pixels, many: bool) -> tuple[Floats, Floats]:
        """Map a batch of pictures to (batch, anchors, classes) logits and (batch, anchors, 4)
        distances. Safe to call from several threads; `many` says that they are doing so.
        """
