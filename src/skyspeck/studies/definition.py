"""A study as data: the rows of one table, with the figures that a paper gives for them."""

from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from skyspeck.core.card import Settings, first_fault
from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.text import read_yaml

TABLES = Path(__file__).with_name("tables")


class Row(Settings):
    """With no `arch`, a detector that skyspeck does not build: only a result file can score it."""

    label: str = Field(min_length=1)
    arch: str | None = None
    teacher: str | None = None
    """An architecture, which is trained first on the same budget and seed."""
    distill: str | dict[str, float] | None = None
    one_to_one: bool = True
    paper: dict[str, float] = Field(default_factory=dict)
    """By column: "AP50", say, or "AP50 of bus" for a class and "R on LRDD" for a test set."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.teacher) != bool(self.distill) or (self.teacher and not self.arch):
            raise ValueError("a distilled row needs arch, teacher and distill")
        return self


class Study(Settings):
    name: str
    title: str
    source: str = ""
    """Where the paper's figures are from, and what they were measured on."""
    per_class: bool = False
    needs_tests: bool = False
    rows: tuple[Row, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({row.label.casefold() for row in self.rows}) < len(self.rows):
            raise ValueError("two rows have the same label")
        return self


def list_studies() -> list[Study]:
    return [_read(path) for path in sorted(TABLES.glob("*.yaml"), key=lambda path: path.stem)]


def load_study(name: str | Path) -> Study:
    """One of the listed studies, or the user's own YAML file."""
    listed = {path.stem: path for path in TABLES.glob("*.yaml")}
    path = listed.get(str(name).lower(), Path(name))
    if not path.is_file():
        names = ", ".join(sorted(listed))
        raise SkyspeckError(f"unknown study '{name}'; give {names}, or a YAML file")
    return _read(path)


def _read(path: Path) -> Study:
    try:
        return Study.model_validate({"title": path.stem, **read_yaml(path), "name": path.stem})
    except ValidationError as error:
        raise SkyspeckError(f"{path}: {first_fault(error)}") from error
