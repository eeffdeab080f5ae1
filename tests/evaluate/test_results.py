import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck import SkyspeckError
from skyspeck.datasets import Dataset
from skyspeck.datasets.builder import Split
from skyspeck.datasets.readers.visdrone import NAMES
from skyspeck.evaluate.results import read_results

ROW = "40,30,80,60,0.5,4,-1,-1\n"
CAR = [([40, 30, 120, 90], 0.5, "car")]
ITEM = {"image_id": "a", "category_id": 1, "bbox": [40, 30, 80, 60], "score": 0.5}


def line(source, **changes):
    found = [{"box": [40, 30, 120, 90], "score": 0.5, "label": "car"}]
    return json.dumps({"source": source, "detections": found, **changes}, ensure_ascii=False) + "\n"


@pytest.fixture(scope="module")
def read(scenes, tmp_path_factory):
    """Save files, and read their folder as the results for images at `paths`."""

    def run(files, paths=("a.jpg",), names=("car", "bus"), ids=(), categories=(), **options):
        folder = tmp_path_factory.mktemp("results")
        for name, content in files.items():
            content = json.dumps(content) if isinstance(content, list | dict) else content
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        places = [path if isinstance(path, tuple) else (path, None) for path in paths]
        samples = [scenes.sample([], path=path, frame=frame) for path, frame in places]
        split = Split(samples, image_ids={Path(path): id for path, id in dict(ids).items()})
        dataset = Dataset(Path("data"), "made up", names, {"val": lambda: split})
        dataset.category_ids = dict(categories)
        run.results = read_results(folder, dataset, "val", **options)
        return [
            list(zip(each.boxes.round(3).tolist(), each.scores, each.labels, strict=True))
            for each in run.results.found
        ]

    return run


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": ROW},
        {"a.txt": "40,30,80,60,0.5,4"},
        {"a.txt": "\ufeff40,30,80,60,0.5,4,-1,-1,\r\n\r\n", "._a.txt": b"\0\5"},
        {"a.txt": "40;30;80;60;0,5;4;-1;-1".encode("utf-16")},
        {"labels/a.txt": "0 0.2 0.2 0.2 0.2 0.5"},
        {"labels/a.txt": "1 0.2 0.2 0.2 0.2 0.5", "classes.txt": "bus\ncar\n"},
        {"detections.jsonl": line("C:\\flights\\a.JPG", width=400, height=300), "notes.txt": "x"},
        {"mine.json": [ITEM | {"category_id": 0}]},
        {"mine.json": [ITEM | {"image_id": 9, "file_name": "a.png", "category_name": "car"}]},
        {
            "mine.json": {
                "images": [{"id": 7, "file_name": "x/a.jpg"}],
                "categories": [{"id": 1, "name": "car"}],
                "annotations": [ITEM | {"image_id": 7.0}],
            }
        },
    ],
)
def test_every_format_gives_the_same_detection(read, files):
    assert read(files) == [CAR]


def test_empty_files_suit_any_data(read):
    assert read({"a.txt": ""}, names=["drone"]) == [[]]
    assert read.results.found[0].names == ("drone",)


def test_only_visdrone_rows_keep_their_order(read):
    rows = read({"a.txt": "1,1,5,5,0.1,11,-1,-1\n" + ROW}, names=NAMES)[0]
    assert [label for _, _, label in rows] == ["others", "car"]
    rows = read({"a.txt": "1 0.2 0.2 0.2 0.2 0.1\n0 0.2 0.2 0.2 0.2 0.5"})[0]
    assert [label for _, _, label in rows] == ["car", "bus"]


def test_uavdt_rows_go_to_their_sequence_and_frame(read):
    files = {"M0208.txt": "2,-1,40,30,80,60,0.5,1,-1\n", "M0101.txt": "1,-1,1,1,9,9,0.5,1,-1\n"}
    found = read(files | {"M0403.txt": ""}, [f"M0208/img00000{frame}.jpg" for frame in (1, 2)])
    assert found == [[], [([40, 30, 120, 90], 0.5, "vehicle")]]


def test_frames_of_a_video(read):
    frames = [("clips/a.mp4", 0), ("clips/a.mp4", 1)]
    assert read({"r.jsonl": line("a.mp4", frame=1)}, frames) == [[], CAR]
    assert read({"a.frames/000001.txt": ROW}, frames) == [[], CAR]


def test_namesakes_are_told_apart_by_their_folders(read):
    paths = ["north/img/1.jpg", "south/img/1.jpg"]
    results = line("/elsewhere/south/img/1.jpg") + line("/elsewhere/west/img/1.jpg")
    assert read({"r.jsonl": results}, paths) == [[], CAR]
    with pytest.raises(SkyspeckError, match=r"1\.txt could be for north.* or south"):
        read({"1.txt": ROW}, paths)


def test_results_for_another_split_do_not_count(read):
    results = line("train/images/1.jpg") + line("val/images/2.jpg")
    assert read({"r.jsonl": results}, ["val/images/1.jpg", "val/images/2.jpg"]) == [[], CAR]
    assert read.results.notes == [
        "no results for 1 of 2 images, such as 1.jpg; they count as nothing found",
        "the results for 1 images outside the split are not scored",
    ]


def test_names_with_dots_accents_and_odd_spaces(read):
    paths = ["caf\u00e9.rf.1.jpg", "caf\u00e9.rf.2.jpg"]
    assert read({"cafe\u0301.rf.2.txt": ROW}, paths) == [[], CAR]
    assert read({"r.jsonl": line("空\u2028.jpg")}, ["空\u2028.jpg"]) == [CAR]


def test_coco_ids_are_those_of_a_coco_set_or_else_stems(read):
    paths, files = ["001.jpg", "002.jpg"], {"r.json": [ITEM | {"image_id": 1, "category_id": 0}]}
    assert read(files, paths) == [CAR, []]
    ids = {"001.jpg": "0", "002.jpg": "1"}
    assert read(files, paths, ids=ids, categories={"5": "bus", "0": "car"}) == [[], CAR]


def test_coco_categories_are_never_guessed(read):
    assert read({"r.json": [ITEM, ITEM | {"category_id": 2}]})[0][0] == CAR[0]
    with pytest.raises(SkyspeckError, match="whether 'car' is 0 or 1; pass --first-category"):
        read({"r.json": [ITEM]})
    assert read({"r.json": [ITEM]}, first_category=1) == [CAR]
    assert read({"r.json": [ITEM]}, first_category=0)[0][0][2] == "bus"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no results"),
        ({"a.json": [], "b.json": []}, "has a.json and b.json; name one"),
        ({"b.txt": ROW}, r"none of its images, such as .*b\.txt, is in the split"),
        ({"a.txt": ROW + "1,2,3"}, r"a\.txt:2: a row needs 8 fields, and this has 3"),
        ({"a.txt": ROW + "1,2,3,4,high,1,-1,-1"}, r"a\.txt:2: expected numbers"),
        ({"a.txt": ROW + "\n1,2,3,4,nan,1,-1,-1"}, r"a\.txt:3: a number is not finite"),
        ({"a.txt": "9,9,-3,4,0.5,1,-1,-1"}, r"a\.txt:1: the box has a negative width"),
        ({"a.txt": "9,9,3,4,0.5,12,-1,-1"}, "class 12 is not one of 0 to 11"),
        ({"a.txt": "0 10 10 30 30 0.9"}, "class 0.9 is not one of"),
        ({"a.txt": "0 0.5 0.5 0.1 0.1"}, "has no confidence"),
        ({"a.txt": "2 0.5 0.5 0.1 0.1 0.9"}, "class 2 is not one of 0 to 1"),
        ({"r.jsonl": line("a.jpg") + line("b.jpg")[:20]}, r"r\.jsonl:2: is not valid JSON"),
        ({"r.jsonl": line("a.jpg") * 2}, "has two results for a.jpg"),
        (
            {"r.jsonl": line("a.jpg", width=200, height=150)},
            "made at 200x150, and the image is 400x300",
        ),
        ({"r.jsonl": "\n"}, "is empty"),
        ({"r.jsonl": line("a.jpg").replace('"car"', "null")}, "does not have the shape"),
        ({"r.jsonl": "[1]"}, "does not have the shape of a result"),
        ({"r.json": {"AP": 3}}, "is not a list of COCO results"),
        ({"r.json": [ITEM, {"image_id": 1}]}, "detection 2: 'category_id' is missing"),
        ({"r.json": [ITEM | {"bbox": [1, 2]}]}, "detection 1: expected 4 numbers"),
        ({"r.json": [ITEM | {"category_id": id} for id in (2, 7)]}, "7 is not one of 1, 2"),
        ({"r.json": [ITEM | {"image_id": 5, "category_id": 0}]}, "such as image_id 5"),
    ],
)
def test_a_fault_stops_the_scoring_and_says_where(read, files, message):
    with pytest.raises(SkyspeckError, match=message):
        read(files)


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["a", "0", "", "/"]),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=4,
)
KEYS = st.sampled_from([*ITEM, "file_name", "frame", "width", "source", "detections"])


@given(st.text("0123456789,.-e \n;naif", max_size=40), st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_damage_gives_detections_or_a_message(read, text, changes):
    for files in (
        {"a.txt": text},
        {"r.json": [ITEM | {"category_id": 0} | changes]},
        {"r.jsonl": json.dumps(json.loads(line("a.jpg")) | changes)},
    ):
        with suppress(SkyspeckError):
            assert len(read(files)) == 1
