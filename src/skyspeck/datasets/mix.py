"""Several data sets as one, with their classes renamed, merged or dropped."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from skyspeck.core.arrays import Ints
from skyspeck.core.card import Settings, first_fault
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.sample import Sample
from skyspeck.datasets.builder import IGNORED, Split, SplitBuilder
from skyspeck.datasets.clips import VAL_SHARE, hold_out
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.layout import SPLITS
from skyspeck.datasets.text import class_name
from skyspeck.media.images import IMAGE_SUFFIXES, find_files

SplitName: TypeAlias = Literal["train", "val", "test"]
ClassName: TypeAlias = Annotated[str, AfterValidator(class_name)]
_DROPPED = -2


class Part(Settings):
    """One entry of a mix. `docs/data.md` describes the keys."""

    data: str | None = None
    backgrounds: str | None = None
    splits: dict[SplitName, SplitName] | None = None
    rename: dict[ClassName, ClassName] = Field(default_factory=dict)
    drop: tuple[ClassName, ...] = ()
    ignore: tuple[ClassName, ...] = ()
    every: PositiveInt = 1
    keep_empty: bool = True

    @field_validator("drop", "ignore", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("splits", mode="before")
    @classmethod
    def _under_own_names(cls, value: Any) -> Any:
        value = [value] if isinstance(value, str) else value
        return {str(name): name for name in value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.data is None) == (self.backgrounds is None):
            raise ValueError("give either `data` or `backgrounds`")
        return self


class Mix(Settings):
    mix: tuple[Part, ...] = Field(min_length=1)
    names: tuple[ClassName, ...] = ()
    terms: str = ""
    val_share: float = Field(VAL_SHARE, gt=0, le=0.5)


def from_yaml(
    file: Path, settings: dict[str, Any], open_part: Callable[[Path], Dataset]
) -> Dataset:
    try:
        mix = Mix.model_validate(settings)
    except ValidationError as error:
        raise SkyspeckError(f"{file}: {first_fault(error)}") from error
    sources = [_Source(file, part, mix.val_share, open_part) for part in mix.mix]
    names = mix.names
    if not names:
        spellings: dict[str, str] = {}
        for name in (name for source in sources for name in source.renamed.values()):
            spellings.setdefault(name.casefold(), name)
        names = tuple(spellings.values())
    tables = [source.class_table(names) for source in sources]

    def read(target: str) -> Split:
        mixed = Split([])
        for source, table in zip(sources, tables, strict=True):
            for name in (name for name, goal in source.routes.items() if goal == target):
                source.add_to(mixed, name, table)
        return mixed

    targets = {target for source in sources for target in source.routes.values()}
    terms = filter(None, [mix.terms, *(source.dataset.terms for source in sources)])
    return Dataset(
        file,
        "mix",
        names,
        {target: partial(read, target) for target in targets},
        "\n".join(dict.fromkeys(terms)),
        [problem for source in sources for problem in source.dataset.layout_problems],
    )


class _Source:
    """A part of the mix, opened."""

    def __init__(
        self, file: Path, part: Part, val_share: float, open_part: Callable[[Path], Dataset]
    ) -> None:
        self._val_share = val_share
        self.part = part
        self.label = f"{file}: {part.data or part.backgrounds}"
        path = file.parent / Path(part.data or part.backgrounds or "").expanduser()
        if not path.exists():
            raise SkyspeckError(f"{self.label} was not found, looking from {file.parent}")
        self.dataset = open_part(path) if part.data else _backgrounds(path)
        own = self.dataset.names
        for name in (*part.rename, *part.drop, *part.ignore):
            if name not in own and name != "*":
                raise SkyspeckError(f"{self.label} has no class {name!r}; it has {', '.join(own)}")
        self.renamed = {
            name: part.rename.get(name, part.rename.get("*", name))
            for name in own
            if not self._is_in(name, part.drop) and not self._is_in(name, part.ignore)
        }
        given = {*self.dataset.splits, *(["val"] if "train" in self.dataset.splits else [])}
        wanted: dict[Any, Any] = part.splits or {name: name for name in given}
        if missing := wanted.keys() - given:
            raise SkyspeckError(f"{self.label} has no {min(missing)} split")
        self.routes = {name: wanted[name] for name in SPLITS if name in wanted}
        self._makes_val = "val" in self.routes and "val" not in self.dataset.splits

    def _is_in(self, name: str, listed: tuple[str, ...]) -> bool:
        """Whether it is listed, by name or by a "*", which stands for those not named."""
        named = (*self.part.rename, *self.part.drop, *self.part.ignore)
        return name in listed or ("*" in listed and name not in named)

    def class_table(self, names: tuple[str, ...]) -> Ints:
        """For each of the part's classes, its index in the mix."""
        index = {name.casefold(): number for number, name in enumerate(names)}
        table = []
        for own in self.dataset.names:
            if own not in self.renamed:
                table.append(IGNORED if self._is_in(own, self.part.ignore) else _DROPPED)
            elif (name := self.renamed[own]).casefold() in index:
                table.append(names.index(name) if name in names else index[name.casefold()])
            else:
                raise SkyspeckError(
                    f"{self.label} has the class {name!r}, which is not in `names`; "
                    "add it there, or rename, drop or ignore it"
                )
        return np.array(table, np.int64)

    @cached_property
    def _made(self) -> dict[str, list[Sample]]:
        samples = self.dataset.read("train").samples
        if len(samples) < 2:
            return {"train": samples, "val": []}
        train, val = hold_out(samples, self.dataset.path, self._val_share)
        return {"train": train, "val": val}

    def add_to(self, mixed: Split, name: str, table: Ints) -> None:
        made = self._makes_val and name != "test"
        split = self.dataset.read("train" if made else name)
        if not split.samples:
            reason = f" ({split.problems[0]})" if split.problems else ""
            raise SkyspeckError(f"{self.label} has no usable images for {name}{reason}")
        if not made or name == "train" or "train" not in self.routes:
            mixed.problems += split.problems
            mixed.notes += split.notes
        for sample in (self._made[name] if made else split.samples)[:: self.part.every]:
            classes = table[sample.classes]
            kept = classes >= 0
            if not (self.part.keep_empty or kept.any()):
                mixed.notes["images with no boxes that the mix leaves out"] += 1
                continue
            if not kept.all():
                mixed.notes["boxes of classes that the mix drops or ignores"] += int((~kept).sum())
                ignored = np.concatenate([sample.ignored, sample.boxes[classes == IGNORED]])
                sample = replace(sample, boxes=sample.boxes[kept], ignored=ignored)
            mixed.samples.append(replace(sample, classes=classes[kept]))


def _backgrounds(folder: Path) -> Dataset:
    def read(builder: SplitBuilder, image: Path) -> None:
        builder.add_image(image)

    images = list(find_files(folder, IMAGE_SUFFIXES))
    return Dataset(folder, "backgrounds", (), readers_for({"train": images}, read))
