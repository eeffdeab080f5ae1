"""Label files as editors and spreadsheets save them: rows of fields, YAML, JSON and XML."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from zipfile import BadZipFile

import yaml

from skyspeck.core.errors import SkyspeckError

Rows: TypeAlias = Iterable[tuple[int, list[str]]]
"""The line number and fields of each row that holds something."""

_COMMENT = re.compile(r"#(?![A-Z]).*")  # A spreadsheet's #N/A or #REF! is a broken cell.
_THOUSANDS = re.compile(r"\s*[1-9]\d?\.\d{3}\s*")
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


def split_rows(text: str) -> Rows:
    """Rows of numbers, parted by spaces, commas, semicolons or tabs."""
    plain = not any(mark in text for mark in ',;"#')
    for number, line in enumerate(text.splitlines(), 1):
        if fields := line.split() if plain else _fields(line):
            yield number, fields


def read_rows(path: Path) -> Rows:
    return split_rows(read_text(path))


def read_sheet(path: Path) -> Rows:
    """A CSV file or an Excel workbook, whose cells may hold text with spaces."""
    try:
        if path.suffix.lower() == ".xlsx":
            from openpyxl import load_workbook

            table = load_workbook(path, data_only=True).worksheets[0].values
        else:
            text = read_text(path)
            table = csv.reader(io.StringIO(text, None), delimiter=max(";\t,", key=text.count))
        rows = [["" if cell is None else str(cell).strip() for cell in row] for row in table]
    except (BadZipFile, KeyError, SyntaxError, csv.Error) as error:
        raise SkyspeckError(f"{path}: cannot be read as a table ({error})") from error
    return [(number, row) for number, row in enumerate(rows, 1) if any(row)]


def opening(path: Path) -> str:
    """The first few lines, to tell formats apart by."""
    with suppress(OSError), path.open("rb") as file:
        data = file.read(4096)
        return data.decode(json.detect_encoding(data), errors="replace")
    return ""


def first_rows(files: Iterable[Path]) -> list[list[str]]:
    """A few rows from each of the first files, to tell formats apart by."""
    openings = map(opening, islice(files, 20))
    return [fields for text in openings for _, fields in islice(split_rows(text), 8)]


def _fields(line: str) -> list[str]:
    line = (_COMMENT.sub("", line) if "#" in line else line).strip().rstrip(",; \t")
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


def numbers(fields: Any, count: int | None = None) -> list[float]:
    """Raises a ValueError that quotes the fields, unless they are a list of `count` numbers."""
    try:
        if isinstance(fields, list) and count in (None, len(fields)):
            return list(map(float, fields))
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(f"expected {f'{count} ' if count else ''}numbers, found {str(fields)[:80]}")


def pixel_numbers(fields: list[str], count: int | None = None) -> list[float]:
    """The same for formats in whole pixels, where a lone 1.234 may well be 1234."""
    if "." in "".join(fields):
        pointed = [field for field in fields if "." in field]
        if len(pointed) < len(fields) and all(map(_THOUSANDS.fullmatch, pointed)):
            raise ValueError(f"{pointed[0]} is ambiguous; save without thousands separators")
    return numbers(fields, count)


def class_name(text: str) -> str:
    """One spelling for a name, however each system writes its accents."""
    return unicodedata.normalize("NFC", text.strip())


def whole_number(field: str) -> int:
    """Spreadsheets write 3 as 3.0, too."""
    (value,) = numbers([field])
    if not value.is_integer():
        raise ValueError(f"expected a whole number, found {field}")
    return int(value)


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """An image's size as its labels give it, if they do."""
    with suppress(ValueError, TypeError, OverflowError):
        return round(float(width)), round(float(height))
    return None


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
        raise SkyspeckError(f"{path}: holds no settings; it needs `key: value` lines")
    return {key: value for key, value in content.items() if value not in ("", "~", "null")}


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SkyspeckError(f"{path}:{error.lineno}: is not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise SkyspeckError(f"{path}: is nested too deeply") from error


class XmlElement(Element):
    __slots__ = ("line",)
    line: int


def read_xml(path: Path) -> Any:
    """The root. Each element knows its `line`, which ElementTree's own parser does not keep."""
    parser = expat.ParserCreate()

    def element(tag: str, attributes: dict[str, str]) -> XmlElement:
        made = XmlElement(tag, attributes)
        made.line = parser.CurrentLineNumber
        return made

    tree = TreeBuilder(element)
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(path.read_bytes(), True)
    except OSError as error:
        raise SkyspeckError(f"{path}: {error.strerror}") from error
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise SkyspeckError(f"{path}:{error.lineno}: is not valid XML ({cause})") from error
    except (ValueError, LookupError) as error:
        raise SkyspeckError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
    return tree.close()
