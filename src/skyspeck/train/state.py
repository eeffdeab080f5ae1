"""The file from which a run can resume."""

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


class RunState(BaseModel):
    recipe: Recipe
    teacher: Path | None
    unlabelled: tuple[Path, ...] = ()
    position: Position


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
