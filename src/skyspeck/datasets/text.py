"""Label files as editors and spreadsheets save them: rows of fields, YAML, JSON and XML."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from skyspeck.core.errors import SkyspeckError

_SPACE_BETWEEN_FIELDS = re.compile(r"[^,\s]\s+[^,\s]")


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise SkyspeckError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SkyspeckError(f"{path}: is not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """The lines that hold something, trimmed."""
    return [line for line in map(str.strip, read_text(path).splitlines()) if line]


def split_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and fields of each row that holds something."""
    plain = not any(mark in text for mark in ',;"#')
    for number, line in enumerate(text.splitlines(), 1):
        if fields := line.split() if plain else _fields(line):
            yield number, fields


def first_rows(files: Iterable[Path]) -> list[list[str]]:
    """A few rows from each of the first files, to tell formats apart by."""
    rows: list[list[str]] = []
    for file in islice(files, 20):
        with suppress(SkyspeckError):  # The reader that takes the file reports this.
            rows += (fields for _, fields in islice(split_rows(read_text(file)), 8))
    return rows


def _fields(line: str) -> list[str]:
    line = line.partition("#")[0].strip().rstrip(",; \t")
    if '"' in line:
        if line.count('"') == 2 and line[0] == line[-1] == '"':  # A whole row in one cell.
            return _fields(line[1:-1])
        if '",' in line or ',"' in line:
            cells = next(csv.reader([line], skipinitialspace=True))
            return ";".join(cells).rstrip(";").replace(",", ".").split(";") if any(cells) else []
        return _fields(line.replace('"', ""))
    # Where something else parts the fields, a comma is a decimal comma.
    if ";" in line:
        return line.replace(",", ".").split(";")
    if (" " in line or not line.isprintable()) and _SPACE_BETWEEN_FIELDS.search(line):
        return line.replace(",", ".").split()
    return line.split(",") if line else []


def numbers(fields: list[Any]) -> list[float]:
    """Raises a ValueError that quotes the row."""
    try:
        return list(map(float, fields))
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"expected numbers, found {str(fields)[:80]}") from None


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that classes named `no`, `on` or `1` keep their names."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    """A mapping of text, lists and mappings. Keys with no value are left out."""
    try:
        content = yaml.load(read_text(path), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SkyspeckError(f"{path}:{line}: is not valid YAML ({error.problem})") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise SkyspeckError(f"{path}: is not valid YAML") from error
    if not isinstance(content, dict):
        raise SkyspeckError(f"{path}: does not describe a data set; it needs `key: value` lines")
    return {key: value for key, value in content.items() if value not in ("", "~", "null")}


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SkyspeckError(f"{path}:{error.lineno}: is not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise SkyspeckError(f"{path}: is nested too deeply") from error
