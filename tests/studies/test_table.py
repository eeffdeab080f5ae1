import csv

import pytest

from skyspeck.studies.definition import Row, Study
from skyspeck.studies.table import Line, Table


@pytest.fixture
def table(tmp_path):
    paper = {"AP50": 43.6, "AP50 of Bus": 58.8, "R on LRDD": 55.8}
    ours, quoted = Row(label="Ours", arch="yolov8n", paper=paper), Row(label="=a|<b>", paper=paper)
    runs = [
        {"AP50": ap50, "params": 3.011, "AP50 of bus": 50, "R on lrdd": 7} for ap50 in (40, 42, 47)
    ]
    study = Study(name="mine", title="Mine", per_class=True, rows=(ours, quoted))
    table = Table(
        study, tmp_path, ["3 epochs"], [Line(ours, runs), Line(quoted)], ["bus"], ["lrdd"]
    )
    table.write()
    return table


def test_markdown_has_mean_spread_and_the_papers_figure(table):
    text = table.markdown_file.read_text(encoding="utf-8")
    for shown in (
        "43.0 ± 3.6 (43.6)",
        "| 3.01 ",
        "50.0 ± 0.0 (58.8)",
        "7.0 ± 0.0 (55.8)",
        "- (43.6)",
    ):
        assert shown in text
    assert r"| =a\|\<b\> " in text


def test_csv_has_plain_numbers_and_no_formulas(table):
    ours, quoted = csv.DictReader(table.csv_file.read_text(encoding="utf-8-sig").splitlines())
    assert [ours[f"AP50{part}"] for part in ("", " sd", " paper")] == ["43.0", "3.606", "43.6"]
    assert (quoted["model"], quoted["runs"], quoted["AP50"]) == ("'=a|<b>", "0", "")
