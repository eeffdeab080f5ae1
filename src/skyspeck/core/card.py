"""The model card: all that is needed to run a model and to judge it, stored in its file."""

import json
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from skyspeck.core.errors import SkyspeckError

FORMAT_VERSION = 1
CARD_KEY = "skyspeck"
"""The card's key in a safetensors or ONNX file's metadata."""

Head: TypeAlias = Literal["nms", "nms-free"]
"""The one-to-many head followed by NMS, or the one-to-one head."""


class Settings(BaseModel):
    """Frozen, and checked once. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        return self.model_validate({**dict(self), **changes})


def first_fault(error: ValidationError) -> str:
    """One line for the user out of pydantic's many."""
    fault = error.errors()[0]
    where = ".".join(map(str, fault["loc"]))
    cause = "unknown setting" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{where}: {cause}".removeprefix(": ").replace("Value error, ", "")


class Node(Settings):
    """One block of a network, and the nodes that feed it."""

    block: str
    inputs: tuple[str, ...]
    args: dict[str, Any] = {}
    widths: dict[str, PositiveInt] = Field(default={}, exclude_if=lambda widths: not widths)
    """In a pruned block, the channels that are left, by the convolution that makes them."""


class View(Settings):
    """How a picture is sized, so that the model sees objects as large as it did in training."""

    size: PositiveInt | None
    """The long side that pictures are resized to, within the two limits. None: fit `shape`."""
    min_scale: float = Field(default=0, ge=0)
    max_scale: float | None = Field(default=None, gt=0)
    tile: PositiveInt | None = 2048
    """A resized picture with a longer side is cut into tiles."""
    shape: tuple[PositiveInt, PositiveInt] | None = None
    """Height and width, when an exported file takes no other."""
    overview: bool = False
    """Whether every picture is also run reduced, for objects larger than the training crops."""

    def scale_for(self, width: int, height: int) -> float:
        if self.size is None:
            return min(self.shape[0] / height, self.shape[1] / width) if self.shape else 1
        scale = max(self.size / max(width, height), self.min_scale)
        return min(scale, self.max_scale or scale)

    def at_size(self, size: int) -> Self:
        """The view that gives every picture exactly this long side."""
        return self.but(size=size, min_scale=0, max_scale=None, overview=False)


class ModelCard(Settings):
    format_version: int = FORMAT_VERSION
    arch: str
    graph: dict[str, Node]
    classes: tuple[str, ...] = Field(min_length=1)
    strides: tuple[PositiveInt, ...]
    window: PositiveInt | None = None
    """The side of the training inputs. Blocks that see their whole input run on such windows."""
    view: View
    head: Head = "nms"
    nms_iou: float = Field(default=0.6, gt=0, le=1)
    runners_up: bool = False
    """Whether an anchor also gives boxes for classes that come close to its best."""
    threshold: float = Field(default=0.25, ge=0, le=1)
    """The default confidence: the one with the best F1 on the validation split."""
    terms: str = ""
    """Credit and licence terms of the training data and of any weights that it started from."""
    training: dict[str, Any] = {}
    scores: dict[str, Any] = {}

    def derived_from(self, role: str, parent: "ModelCard") -> Self:
        """Record a model that this one learnt from. Its terms carry over."""
        lines = dict.fromkeys([*self.terms.splitlines(), *parent.terms.splitlines()])
        origin = {"arch": parent.arch, **parent.training}
        return self.but(terms="\n".join(lines), training=self.training | {role: origin})

    @classmethod
    def from_stored(cls, text: str | None, path: Path) -> Self:
        """Parse the card found in the model file at `path`."""
        if text is None:
            raise SkyspeckError(f"{path}: has no model card, so skyspeck did not write it")
        try:
            fields = json.loads(text)
            if fields["format_version"] > FORMAT_VERSION:
                raise SkyspeckError(f"{path}: was written by a newer skyspeck; upgrade to open it")
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError) as error:
            cause = first_fault(error) if isinstance(error, ValidationError) else repr(error)
            raise SkyspeckError(f"{path}: its model card is damaged ({cause})") from error
