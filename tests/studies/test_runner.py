import json
import shutil

import pytest

from skyspeck import Detections, SkyspeckError, open_dataset, run_study
from skyspeck.studies import trials
from skyspeck.studies.definition import Row, Study, list_studies
from skyspeck.studies.measures import Examiner
from skyspeck.train.folder import Run
from skyspeck.train.recipe import Recipe

PAIR = """
rows:
  - {label: Student, arch: yolov5n, teacher: yolov5n, distill: rkd, paper: {AP50: 12.5}}
  - {label: Teacher, arch: yolov5n}
  - {label: Faster R-CNN}
"""
TINY = {"epochs": 1, "size": 64, "batch": 8, "device": "cpu"}


@pytest.fixture
def perfect_results(tiny_data, tmp_path):
    dataset, path = open_dataset(tiny_data), tmp_path / "perfect.jsonl"
    found = (
        Detections(s.boxes, s.classes * 0 + 0.9, s.classes, dataset.names, 128, 96, str(s.path))
        for s in dataset.split("val")
    )
    path.write_text("".join(json.dumps(each.to_json()) + "\n" for each in found))
    return path


def test_a_study_from_end_to_end(cli, tiny_data, perfect_results, tmp_path, monkeypatch):
    (study := tmp_path / "pair.yaml").write_text(PAIR)
    command = ["study", study, tiny_data, "--out", tmp_path / "out", "--seeds", 1, "--json"]
    command += [part for name, value in TINY.items() for part in (f"--{name}", value)]
    command += ["--results", f"faster r-cnn={perfect_results}", "--test", f"again={tiny_data}"]
    done = cli(*command)

    assert done.code == 0, done.err
    student, teacher, quoted = (row["figures"] for row in json.loads(done.out)["rows"])
    assert quoted["AP50"]["mean"] == pytest.approx(100)
    assert quoted["ms"]["mean"] is None
    assert student["AP50"]["paper"] == 12.5
    assert all(cell["mean"] is not None for cell in student.values())
    assert student["params"]["mean"] == teacher["params"]["mean"] == pytest.approx(1.77, abs=0.01)
    assert student["ms on again"]["mean"] > 0
    assert len(list((tmp_path / "out").rglob("best.onnx"))) == 2
    assert "1 epoch from scratch" in (tmp_path / "out" / "pair.md").read_text(encoding="utf-8")

    assert "pass --resume" in cli(*command).err
    assert "cannot resume with epochs 2" in cli(*command, "--resume", "--epochs", 2).err
    monkeypatch.setattr(trials, "train_model", None)
    assert cli(*command, "--resume").out == done.out


@pytest.fixture
def trained(monkeypatch):
    """Stands in for training and scoring. It lists the runs, and fails those that it is told to."""
    runs, faults = [], {}

    def train(data, arch, out, *, recipe, teacher, **_):
        assert teacher is None or teacher.parent.name == f"seed-{recipe.seed}"
        if fault := faults.pop((arch, recipe.seed), None):
            raise fault
        runs.append((arch, recipe.seed))
        out.mkdir(parents=True)
        Run(out).onnx.write_text(str(recipe.seed))
        return Run(out)

    monkeypatch.setattr(trials, "train_model", train)
    monkeypatch.setattr(Examiner, "of_run", lambda _, run: {"AP": float(run.onnx.read_text())})
    return runs, faults


def study_of(name, *rows):
    return Study(name=name, title=name, rows=[Row(label=row["arch"], **row) for row in rows])


TWO = study_of(
    "two", {"arch": "yolov8s"}, {"arch": "yolov8n", "teacher": "yolov8s", "distill": "kd"}
)


def test_a_stopped_study_goes_on_and_shares_its_runs(tiny_data, tmp_path, trained):
    runs, faults = trained
    faults["yolov8n", 1] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        run_study(TWO, tiny_data, tmp_path, seeds=2)
    assert "0.5 ± 0.7" in (tmp_path / "two.md").read_text(encoding="utf-8")

    table = run_study(TWO, tiny_data, tmp_path, seeds=3, resume=True)
    assert [line.cell("AP")[:2] for line in table.lines] == [(1, 1), (1, 1)]
    run_study(study_of("one", {"arch": "YOLOv8s"}), tiny_data, tmp_path, resume=True)
    assert runs == [(arch, seed) for seed in range(3) for arch in ("yolov8s", "yolov8n")]

    run_study(TWO, tiny_data, tmp_path, seeds=1, epochs=5, overwrite=True)
    assert len(runs) == 8


def test_a_study_keeps_the_defaults_and_sizes_that_it_began_with(tiny_data, tiny_run, tmp_path):
    def opened(recipe):
        return trials.Trials.open(tmp_path, tiny_data, recipe, None, True, False).recipe

    opened(earlier := Recipe(epochs=2, lr=0.004, weight_decay=0.05))
    (run := Run(tmp_path / "trials" / "yolov10n-wrs" / "seed-0")).folder.mkdir(parents=True)
    shutil.copy(tiny_run.last, run.last)
    assert opened(Recipe(epochs=2)) == earlier.but(batch=4, crop=64)
    with pytest.raises(SkyspeckError, match=r"cannot resume with lr 0\.002"):
        opened(Recipe(epochs=2, lr=0.002))


def test_a_failed_run_is_told_and_the_others_go_on(tiny_data, tmp_path, trained):
    trained[1]["yolov8n", 0] = SkyspeckError("the loss was not finite")
    table = run_study(TWO, tiny_data, tmp_path, seeds=2)
    assert [len(line.runs) for line in table.lines] == [2, 1]
    assert "yolov8n, seed 0: the loss was not finite" in table.markdown_file.read_text("utf-8")


def test_mistakes_are_refused_before_any_training(tiny_data, perfect_results, tmp_path):
    other = shutil.copytree(tiny_data, tmp_path / "other")
    (other / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [a, b, c, d]")
    mistakes = {
        "unknown architecture": (study_of("typo", {"arch": "yolov8q"}), {}),
        "give each as --test": ("cbi-test-sets", {}),
        "other: none of the detected classes": (TWO, {"tests": {"x": other}}),
        "trains yolov8s itself": (TWO, {"results": {"yolov8s": perfect_results}}),
        "no split named 'test'": (TWO, {"split": "test"}),
    }
    for cause, (study, options) in mistakes.items():
        with pytest.raises(SkyspeckError, match=cause):
            run_study(study, tiny_data, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def shared_runs(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.mark.slow
@pytest.mark.parametrize("study", list_studies(), ids=lambda study: study.name)
def test_every_listed_study_runs(study, tiny_data, shared_runs):
    tests = {"LRDD": tiny_data} if study.needs_tests else {}
    table = run_study(study, tiny_data, shared_runs, seeds=1, tests=tests, resume=True, **TINY)
    assert table.failures == []
    assert all(len(line.runs) == bool(line.row.arch) for line in table.lines)
