"""A study's results, as Markdown and CSV."""

import csv
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from skyspeck.core.files import replacing
from skyspeck.jobs.formats import spreadsheet_text
from skyspeck.studies.definition import Row, Study
from skyspeck.studies.measures import Figures

HEADINGS = {
    "P": "P",
    "R": "R",
    "AP50": "AP50",
    "AP": "AP50:95",
    "params": "Parameters (M)",
    "GFLOPs": "GFLOPs",
    "ms": "Latency (ms)",
}
EXACT = ("params", "GFLOPs")
"""No seed changes these."""


class Cell(NamedTuple):
    mean: float | None
    spread: float | None
    """The sample standard deviation, from two runs on."""
    paper: float | None


@dataclass
class Line:
    """A row, and the figures of each of its finished runs or result files."""

    row: Row
    runs: list[Figures] = field(default_factory=list)

    def cell(self, column: str) -> Cell:
        values = [run[column] for run in self.runs if column in run]
        papers = {name.casefold(): value for name, value in self.row.paper.items()}
        return Cell(
            statistics.fmean(values) if values else None,
            statistics.stdev(values) if len(values) > 1 and column not in EXACT else None,
            papers.get(column.casefold()),
        )


@dataclass
class Table:
    study: Study
    folder: Path
    conditions: list[str]
    """Data, budget, seeds and hardware, in words."""
    lines: list[Line]
    classes: Sequence[str]
    tests: Sequence[str]
    failures: list[str] = field(default_factory=list)

    @property
    def markdown_file(self) -> Path:
        return self.folder / f"{self.study.name}.md"

    @property
    def csv_file(self) -> Path:
        return self.folder / f"{self.study.name}.csv"

    def sections(self) -> dict[str, dict[str, str]]:
        """For each part of the table, its columns and their headings."""
        sections = {"": HEADINGS}
        if self.study.per_class:
            sections["AP50 by class"] = {f"AP50 of {name}": name for name in self.classes}
        for name in self.tests:
            columns = {f"{key} on {name}": HEADINGS[key] for key in ("P", "R", "AP50", "ms")}
            sections[f"On {name}, with P and R at each model's own threshold"] = columns
        return sections

    def columns(self) -> list[str]:
        return [column for section in self.sections().values() for column in section]

    def write(self) -> None:
        with replacing(self.markdown_file) as scratch:
            scratch.write_text(self.to_markdown(), encoding="utf-8")
        with (
            replacing(self.csv_file) as scratch,
            scratch.open("w", encoding="utf-8-sig", newline="") as file,
        ):
            csv.writer(file).writerows(self._csv_rows())

    def to_markdown(self) -> str:
        key = "Cells are the mean ± the standard deviation over runs."
        if any(line.row.paper for line in self.lines):
            key += f" The paper's figure follows in brackets. {_plain(self.study.source)}"
        blocks = [f"# {_plain(self.study.title)}", _bullets(self.conditions), key.strip()]
        for title, columns in self.sections().items():
            blocks += [f"## {_plain(title)}"] if title else []
            blocks.append(self._grid(columns))
        if self.failures:
            blocks += ["## Failed runs", _bullets(self.failures)]
        return "\n\n".join(blocks) + "\n"

    def to_json(self) -> dict[str, Any]:
        rows = [
            {
                **line.row.model_dump(exclude={"paper"}),
                "runs": len(line.runs),
                "figures": {column: line.cell(column)._asdict() for column in self.columns()},
            }
            for line in self.lines
        ]
        about = {"study": self.study.name, "conditions": self.conditions}
        return about | {"rows": rows, "failures": self.failures}

    def _grid(self, columns: dict[str, str]) -> str:
        rows = [["Model", "Runs", *map(_plain, columns.values())]]
        rows.append([":--", *["--:"] * (len(columns) + 1)])
        for line in self.lines:
            cells = (_shown(line.cell(name), 2 if name == "params" else 1) for name in columns)
            rows.append([_plain(line.row.label), str(len(line.runs)), *cells])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)

    def _csv_rows(self) -> Iterator[list[Any]]:
        columns = self.columns()
        parts = [f"{column}{part}" for column in columns for part in ("", " sd", " paper")]
        yield ["model", "arch", "teacher", "runs", *map(spreadsheet_text, parts)]
        for line in self.lines:
            row = line.row
            names = (spreadsheet_text(name or "") for name in (row.label, row.arch, row.teacher))
            values = (value for column in columns for value in line.cell(column))
            yield [*names, len(line.runs), *(None if v is None else round(v, 3) for v in values)]


def _shown(cell: Cell, digits: int) -> str:
    ours = "-" if cell.mean is None else f"{cell.mean:.{digits}f}"
    spread = "" if cell.spread is None else f" ± {cell.spread:.{digits}f}"
    return ours + spread + ("" if cell.paper is None else f" ({cell.paper:g})")


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_plain(line)}" for line in lines)


def _plain(text: str) -> str:
    """Keep names from being read as Markdown or HTML."""
    return re.sub(r"[\\`*\[\]<>|&]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
