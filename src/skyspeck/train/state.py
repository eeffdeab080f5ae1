"""The file from which a run can resume."""

import math
from pathlib import Path

from pydantic import BaseModel, ValidationError
from torch import Tensor

from skyspeck.core.card import CARD_KEY, ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.models.weights import read_tensors, write_tensors
from skyspeck.train.folder import Run
from skyspeck.train.recipe import Recipe

STATE_KEY = "skyspeck.run"


class Position(BaseModel):
    """How far a run has come."""

    step: int = 0
    seconds: float = 0
    progress: float = 0
    checked_images: int | None = None
    best_ap: float = -1
    best_step: int | None = None
    check_due: bool = False


class Room(BaseModel):
    """What the machine had for images when the run began. It decides which are used, and when."""

    cache_gb: float
    memory_gb: float | None = None


class RunState(BaseModel):
    recipe: Recipe
    teacher: Path | None
    unlabelled: tuple[Path, ...] = ()
    position: Position
    room: Room | None = None

    @property
    def cache_gb(self) -> float:
        return self.room.cache_gb if self.room else self.recipe.cache_gb

    @property
    def memory_gb(self) -> float:
        return (self.room and self.room.memory_gb) or math.inf


def save_state(run: Run, state: RunState, card: ModelCard, tensors: dict[str, Tensor]) -> None:
    metadata = {STATE_KEY: state.model_dump_json(), CARD_KEY: card.model_dump_json()}
    write_tensors(run.state, tensors, metadata)


def load_state(run: Run) -> tuple[RunState, ModelCard, dict[str, Tensor]]:
    tensors, metadata = read_tensors(run.state)
    card = ModelCard.from_stored(metadata.get(CARD_KEY), run.state)
    try:
        return RunState.model_validate_json(metadata.get(STATE_KEY, "")), card, tensors
    except ValidationError as error:
        raise SkyspeckError(f"{run.state}: is not the state of a training run") from error
