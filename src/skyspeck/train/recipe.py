"""Every setting of a training run. `docs/training.md` describes them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, ValidationError, model_validator

from skyspeck.core.card import Settings, first_fault
from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.text import read_yaml
from skyspeck.feed.augmentation import Augmentation, Share
from skyspeck.losses.detection import Gains

Side = Annotated[int, Field(ge=32, le=8192)]


class Recipe(Settings):
    """The defaults are the default recipe. A size left as None is chosen from the data."""

    epochs: int | None = Field(default=None, ge=1)
    minutes: float | None = Field(default=None, gt=0)
    size: Side | None = None
    crop: Side | None = None
    batch: int | None = Field(default=None, ge=1, le=4096)
    seed: int = Field(default=0, ge=0, lt=2**32)
    augmentation: Augmentation = Augmentation()
    last_epochs_without_mosaic: int = Field(default=0, ge=0)

    optimiser: Literal["muon", "sgd"] = "muon"
    lr: float = Field(default=0.01, gt=0)
    momentum: float = Field(default=0.9, gt=0, lt=1)
    weight_decay: NonNegativeFloat = 0.02
    warm_up: Share = 0.03
    hold: Share = 0.3
    final_lr: Share = 0.01
    gains: Gains = Gains(cls=1.0)
    distill: str | dict[str, NonNegativeFloat] | None = None
    distill_one_to_one: bool = True
    unlabelled_share: float = Field(default=0.5, gt=0, lt=1)

    cache_gb: NonNegativeFloat = 32
    compile: bool | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.epochs and self.minutes:
            raise ValueError("give epochs or minutes, not both")
        if self.crop and not self.augmentation.crops:
            raise ValueError("crop has no meaning in a recipe that trains on whole images")
        return self


PAPER = Recipe(
    epochs=200,
    size=640,
    batch=8,
    augmentation=Augmentation(
        crops=False, mosaic=1, scale=0.5, shift=0.1, saturation=0.7, value=0.4, contrast=0
    ),
    last_epochs_without_mosaic=10,
    optimiser="sgd",
    lr=0.01,
    momentum=0.937,
    weight_decay=5e-4,
    hold=0,
    gains=Gains(),
)
NAMED = {"default": Recipe(), "paper": PAPER}
DEFAULT_EPOCHS = 100


def choose_recipe(recipe: str | Path | Recipe, **given: Any) -> Recipe:
    """A named recipe, or one from a YAML file, with every setting in `given` that is not None."""
    if isinstance(recipe, str) and recipe.lower() in NAMED:
        recipe = NAMED[recipe.lower()]
    elif not isinstance(recipe, Recipe):
        recipe = _from_file(Path(recipe))
    return changed(recipe, {name: value for name, value in given.items() if value is not None})


def changed(recipe: Recipe, changes: dict[str, Any], source: str = "") -> Recipe:
    fields = recipe.model_dump()
    if changes.keys() & {"epochs", "minutes"}:
        fields |= {"epochs": None, "minutes": None}
    for name, value in changes.items():
        group = isinstance(getattr(recipe, name, None), Settings) and isinstance(value, dict)
        fields[name] = fields[name] | value if group else value
    if fields["epochs"] is None and fields["minutes"] is None:
        fields["epochs"] = DEFAULT_EPOCHS
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise SkyspeckError(f"{source}{first_fault(error)}") from error


def stated(
    asked: Settings, stored: Settings, default: Settings = NAMED["default"]
) -> Iterator[tuple[str, tuple[object, object]]]:
    """The stored and the asked value of each setting that a resumed run must keep.

    One that is left at its default is not among them, unless it tells the named recipes apart:
    defaults can change between versions, and a run keeps those that it began with.
    """
    for name, now in asked:
        before, usual = getattr(stored, name), getattr(default, name)
        if isinstance(now, Settings):
            yield from stated(now, before, usual)
        elif now != usual or name in ("optimiser", "crops"):
            yield name, (before, now)


def _from_file(path: Path) -> Recipe:
    if not path.is_file():
        raise SkyspeckError(f"unknown recipe '{path}'; give {', '.join(NAMED)}, or a YAML file")
    changes = read_yaml(path)
    base = str(changes.pop("base", "default")).lower()
    if base not in NAMED:
        raise SkyspeckError(f"{path}: base must be {' or '.join(NAMED)}, not {base!r}")
    return changed(NAMED[base], changes, f"{path}: ")
