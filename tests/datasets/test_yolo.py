import pytest

from skyspeck import SkyspeckError, open_dataset

SIZE = (100, 50)
ROW = "1 0.5 0.5 0.2 0.4\n"
BOX = ["bird", 40, 15, 60, 35]
NAMES = "names: [drone, bird]\n"


def test_bad_rows_are_reported_by_line_and_the_image_stays(tree, contents, caplog):
    rows = [
        "1 0.5 0.5 0.2 0.4,",
        "",
        "0 0.5 0.5 0.2 0",
        "0 0.95 0.5 0.2 0.4",
        "2 0.5 0.5 0.2 0.4",
        "0 50 25 200 200",
        "0 0.5 0.5 0.2",
        "0 nan 0.5 0.2 0.4",
        "0 1.5 0.5 0.2 0.4",
        "1 0.5 0.5 0.2 0.4",
    ]
    files = {"images/a.jpg": SIZE, "labels/a.txt": "\r\n".join(rows)}
    dataset = open_dataset(tree({**files, "data.yaml": NAMES + "train: images"}))
    assert contents(dataset) == [[BOX, ["drone", 85, 15, 100, 35], BOX]]
    expected = ["no height", "clipped", "class 2", "fractions", "5 fields", "finite", "outside"]
    assert [problem.line for problem in dataset.problems] == list(range(3, 11))
    for problem, words in zip(dataset.problems, [*expected, "repeats"], strict=True):
        assert words in problem.cause and problem.file.name == "a.txt"


def test_problems_are_logged_once(tree, monkeypatch):
    said = []
    monkeypatch.setattr("skyspeck.datasets.dataset.log.warning", lambda *args: said.append(args))
    dataset = open_dataset(tree({"images/a.jpg": SIZE, "labels/a.txt": ROW + "oops"}))
    assert dataset.split("train") is dataset.split("train")
    assert len(said) == 1 and "a.txt:2" in str(said[0][1])


def test_a_broken_file_stops_only_itself(tree):
    files = {
        "data.yaml": NAMES + "train: images",
        **{"images/été.JPG": SIZE, "labels/e\u0301te\u0301.TXT": ROW},
        **{"images/broken.jpg": b"junk", "labels/broken.txt": ROW},
        **{"images/garbled.jpg": SIZE, "labels/garbled.txt": b"0 0.5 \xff\xfe\xfd"},
        **{"images/background.png": SIZE, "labels/orphan.txt": ROW},
        **{"images/._a.jpg": b"junk", "labels/._a.txt": b"\xff", "labels/classes.txt": "a\nb"},
    }
    dataset = open_dataset(tree(files))
    assert [len(sample.boxes) for sample in dataset.split("train")] == [0, 1]
    found = {problem.file.name: problem.unreadable for problem in dataset.problems}
    assert found == {"broken.jpg": True, "garbled.txt": True, "orphan.txt": False}


@pytest.mark.parametrize(
    "paths",
    [
        "val: ../valid/images",
        "path: ../datasets/elsewhere\nval: valid/images",
        "val: /content/drive/export/valid/images",
        "val: C:\\Users\\me\\export\\valid\\images",
        "validation: [./valid/images/]",
        "val: list.txt",
    ],
)
def test_paths_written_on_another_machine(tree, contents, paths):
    tree({"images/other.jpg": SIZE, "labels/other.txt": ""}, root="valid")
    files = {
        "valid/images/a.jpg": SIZE,
        "valid/labels/a.txt": ROW,
        "list.txt": "./valid/images/a.jpg",
    }
    assert contents(open_dataset(tree({**files, "data.yaml": NAMES + paths})), "val") == [[BOX]]


def test_a_missing_split_is_an_error_unless_roboflow_listed_it(tree):
    text = NAMES + "train: images\nval: valid/images\n"
    folder = tree({"images/a.jpg": SIZE, "labels/a.txt": ROW, "data.yaml": text})
    with pytest.raises(SkyspeckError, match="valid/images was not found"):
        open_dataset(folder).train_val()
    dataset = open_dataset(tree({"data.yaml": text + "roboflow: {license: CC BY 4.0}"}))
    assert (dataset.splits, dataset.terms) == (("train",), "CC BY 4.0")


def test_images_with_no_labels_at_all_are_not_taken_for_backgrounds(tree):
    dataset = open_dataset(tree({"images/a.jpg": SIZE, "data.yaml": NAMES + "train: images"}))
    with pytest.raises(SkyspeckError, match="has no labels"):
        dataset.split("train")


@pytest.mark.parametrize(
    ("row", "extra"),
    [
        ("1 0.5 0.5 0.2 0.4 17", ""),
        ("1 0.4 0.3 0.6 0.5 0.5 0.7", ""),
        ("1 0.5 0.5 0.2 0.4 0.1 0.1", "kpt_shape: [1, 2]"),
    ],
)
def test_track_ids_outlines_and_keypoints(tree, contents, row, extra):
    files = {"images/a.jpg": SIZE, "labels/a.txt": row}
    folder = tree({**files, "data.yaml": f"{NAMES}train: images\n{extra}"})
    assert contents(open_dataset(folder)) == [[BOX]]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"a.jpg": SIZE, "a.txt": ROW}, ("0", "1")),
        ({"a.jpg": SIZE, "a.txt": ROW, "classes.txt": "\ufeffno\r\n无人机\r\n"}, ("no", "无人机")),
        ({"a.jpg": SIZE, "a.txt": ROW, "my.yml": "train: .\nnames: {1: on, 0: 1}"}, ("1", "on")),
        ({"x/a.jpg": SIZE, "x/a.txt": ROW, "x/data.yaml": "train: .\nnc: 2"}, ("0", "1")),
        (
            {
                "obj/a.jpg": SIZE,
                "obj/a.txt": ROW,
                "obj.names": "p\nq",
                "train.txt": "data/obj/a.jpg",
            },
            ("p", "q"),
        ),
    ],
)
def test_where_names_come_from(tree, contents, files, names):
    dataset = open_dataset(tree(files))
    assert dataset.names == names
    assert contents(dataset) == [[[names[1], *BOX[1:]]]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("names: {1: a}", "numbered from 0"),
        ("names: a, b", "must list"),
        ("names: [a, a]", "two classes are named 'a'"),
        ("names: [a]\nnc: 2", "`nc` is 2"),
        ("names: [a", "not valid YAML"),
    ],
)
def test_mistakes_in_the_yaml_file(tree, text, cause):
    with pytest.raises(SkyspeckError, match=cause):
        open_dataset(tree({"data.yaml": f"train: .\n{text}"}))


def test_what_is_not_a_data_set(tree, tmp_path):
    with pytest.raises(SkyspeckError, match="no such file or folder"):
        open_dataset(tmp_path / "nowhere")
    with pytest.raises(SkyspeckError, match="no labels in a known format"):
        open_dataset(tree({"a.jpg": SIZE, "notes.txt": "shot on Tuesday"}))
    with pytest.raises(SkyspeckError, match="no split named 'test'; it has train"):
        open_dataset(tree({"a.txt": ROW})).split("test")
