import pytest

from skyspeck import SkyspeckError
from skyspeck.distill.methods import term_weights
from skyspeck.models.archs import graph_for
from skyspeck.studies.definition import list_studies, load_study
from skyspeck.studies.table import HEADINGS


@pytest.mark.parametrize("study", list_studies(), ids=lambda study: study.name)
def test_a_listed_study_names_real_models_methods_and_columns(study):
    assert any(row.paper for row in study.rows)
    for row in study.rows:
        assert all(map(graph_for, filter(None, (row.arch, row.teacher))))
        assert term_weights(row.distill or "wrs")
        assert {column.split()[0] for column in row.paper} <= HEADINGS.keys()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rows: []", "rows: .*at least 1"),
        ("rows: [{label: a, arc: yolov8n}]", "rows.0.arc: unknown setting"),
        ("rows: [{label: a, arch: yolov8n, distill: kd}]", "needs arch, teacher and distill"),
        ("rows: [{label: a}, {label: A}]", "the same label"),
    ],
)
def test_a_faulty_definition_is_refused(tmp_path, text, cause):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SkyspeckError, match=f"mine.yaml: .*{cause}"):
        load_study(path)


def test_the_command_lists_the_studies(cli):
    assert "distill-ablation" in cli("study").out
    assert "unknown study 'wr'; give " in cli("study", "wr", ".").err
