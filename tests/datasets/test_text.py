import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck import SkyspeckError
from skyspeck.datasets.text import numbers, pixel_numbers, read_rows, read_yaml, split_rows

TABLES = st.lists(st.lists(st.floats(-1e4, 1e4), min_size=4, max_size=9), max_size=4)
STYLES = [
    *((separator, ".", "") for separator in (" ", "  ", "\t", ",", ", ", ";", "\xa0")),
    *((separator, ",", "") for separator in (" ", "\t", ";")),
    *((separator, point, '"') for separator in (",", ";", "\t") for point in ".,"),
]


@given(
    TABLES, st.sampled_from(STYLES), st.sampled_from(["\n", "\r\n", "\r", "\n\n"]), st.booleans()
)
def test_any_way_of_saving_a_table_gives_its_numbers(table, style, end, trailing):
    separator, point, quote = style
    lines = [
        separator.join(quote + repr(value).replace(".", point) + quote for value in row)
        + separator * trailing
        for row in table
    ]
    assert [numbers(fields) for _, fields in split_rows(end.join(lines))] == table


@given(st.text('0123456789.,;"# \t\nNA-', max_size=40))
def test_no_text_breaks_the_splitter(text):
    assert all(fields and line >= 1 for line, fields in split_rows(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_numbers(tmp_path, encoding):
    (tmp_path / "a.txt").write_text('# note\n1 2\n\n,,,\n"3,4"\n', encoding=encoding)
    assert list(read_rows(tmp_path / "a.txt")) == [(2, ["1", "2"]), (5, ["3", "4"])]


@pytest.mark.parametrize("row", ["#N/A,2,3,4", "1,,3,4", '"1,100",2,3,4', "1.100;2;3;4"])
def test_broken_or_ambiguous_cells_are_refused(row):
    ((_, fields),) = split_rows(row)
    with pytest.raises(ValueError):
        pixel_numbers(fields)


def test_decimals_are_not_taken_for_thousands():
    assert pixel_numbers(["1.100", "20.500", "130.250", "4"]) == [1.1, 20.5, 130.25, 4]


def test_yaml_scalars_stay_text_and_keys_are_unique(tmp_path):
    (tmp_path / "a.yaml").write_text("names: [no, on, 1, 007, null]\ntest:\n")
    assert read_yaml(tmp_path / "a.yaml") == {"names": ["no", "on", "1", "007", "null"]}
    (tmp_path / "a.yaml").write_text("names:\n  0: a\n  0: b\n")
    with pytest.raises(SkyspeckError, match=r"a.yaml:3: .*given twice"):
        read_yaml(tmp_path / "a.yaml")
