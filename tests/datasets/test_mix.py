import re
from pathlib import Path

import pytest

from skyspeck import SkyspeckError, open_dataset

SIZE = (100, 50)
BOX = [40, 15, 60, 35]


@pytest.fixture
def mix(tree):
    """Opens a mix that lies beside `a` (train and val), `b` (ten clips) and `empty`."""
    rows = "".join(f"{label} 0.5 0.5 0.2 0.4\n" for label in range(3))
    files = {"a/data.yaml": "train: train\nval: val\nnames: [UAV, no, kite]\nterms: CC0"}
    for split in ("train", "val"):
        files |= {f"a/{split}/1.jpg": SIZE, f"a/{split}/1.txt": rows}
    for name in (f"b/c{clip}_{frame}" for clip in range(10) for frame in range(2)):
        files |= {f"{name}.jpg": SIZE, f"{name}.txt": "0 0.5 0.5 0.2 0.4"}
    tree({**files, "b/classes.txt": "uav", "empty/sky.png": SIZE})
    return lambda text: open_dataset(tree({"mix.yaml": text}) / "mix.yaml")


def test_classes_of_one_name_merge_and_each_part_gives_a_val(mix):
    dataset = mix("mix: [{data: a}, {data: b}]")
    assert (dataset.names, dataset.terms) == (("UAV", "no", "kite"), "CC0")
    assert list(map(len, dataset.train_val())) == [1 + 16, 1 + 4]


def test_rename_drop_ignore_and_backgrounds(mix, contents):
    dataset = mix("""
        names: [bird, drone]
        mix:
          - {data: a, rename: {UAV: drone}, drop: no, ignore: [kite]}
          - {backgrounds: empty}
    """)
    assert contents(dataset) == [[["drone", *BOX]], []]
    assert dataset.split("train")[0].ignored.tolist() == [BOX]


def test_each_part_chooses_its_splits(mix):
    dataset = mix("mix: [{data: a}, {data: b, splits: [train], every: 2}]")
    assert list(map(len, dataset.train_val())) == [1 + 10, 1]
    dataset = mix("mix: [{data: a, splits: {train: train, val: train}}, {data: b, splits: val}]")
    assert list(map(len, dataset.train_val())) == [2, 4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mix: [{data: a, renames: {}}]", "renames: unknown setting"),
        ("mix: [{data: a, drop: [uav]}]", "has no class 'uav'; it has UAV, no, kite"),
        ("mix: [{data: a}]\nnames: [UAV]", "'no', which is not in `names`"),
        ("mix: [{data: a, splits: [test]}]", "has no test split"),
        ("mix: [{data: c}]", "c was not found"),
        ("mix: [{every: 2}]", "either `data` or `backgrounds`"),
        ("mix: [{data: mix.yaml}]", "includes itself"),
    ],
)
def test_mistakes(mix, text, cause):
    with pytest.raises(SkyspeckError, match=re.escape(cause)):
        mix(text)


def test_the_documented_flying_object_set(tree, contents):
    page = (Path(__file__).parents[2] / "docs/data.md").read_text(encoding="utf-8")
    files = {"flying.yaml": re.search(r"```yaml\n(# flying.yaml.*?)```", page, re.DOTALL)[1]}
    for model in range(10):
        home = f"VisioDECT Dataset Upload/M{model}"
        files[f"{home}/images/Sunny/m (1).jpg"] = SIZE
        files[f"{home}/labels/sunny/csv.csv"] = "M_Sunny,1,2,3,4,m (1).jpg,100,50"
    for split in ("train2017", "val2017"):
        files |= {f"coco/{split}/{id}.jpg": SIZE for id in range(3)}
        files[f"coco/annotations/instances_{split}.json"] = {
            "images": [{"id": id, "file_name": f"{id}.jpg"} for id in range(3)],
            "annotations": [
                {"image_id": n, "category_id": n, "bbox": [1, 2, 3, 4]} for n in range(3)
            ],
            "categories": [
                {"id": n, "name": s} for n, s in enumerate(["person", "airplane", "bird"])
            ],
        }
    dataset = open_dataset(tree({**files, "my-site/sky.jpg": SIZE}) / "flying.yaml")
    train, val = (
        [[box[0] for box in boxes] for boxes in contents(dataset, s)] for s in dataset.splits
    )
    assert train == [["drone"]] * 9 + [["airplane"], ["bird"], []]
    assert val == [["drone"], ["airplane"], ["bird"]]
