import numpy as np
import pytest
from openpyxl import Workbook
from PIL import Image

from skyspeck import SkyspeckError, open_dataset
from skyspeck.media.samples import read_sample

SIZE = (100, 50)


def voc(*objects, size=SIZE, name="a.jpg", database=""):
    rows = [
        f"<object><name>{label}</name><difficult>{int(label == 'hard')}</difficult><bndbox>"
        f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for label, x1, y1, x2, y2 in objects
    ]
    head = (
        f"<annotation><filename>{name}</filename><source><database>{database}</database></source>"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    )
    return "\n".join([head, *rows, "</annotation>"])


def coco(names, annotations, categories=({"id": 3, "name": "drone"},)):
    return {
        "images": [{"id": id, "file_name": name} for id, name in enumerate(names, 1)],
        "annotations": [{"image_id": 1, "category_id": 3, **each} for each in annotations],
        "categories": categories,
    }


def causes(dataset):
    return [f"{problem.file.name}:{problem.line}: {problem.cause}" for problem in dataset.problems]


def test_visdrone(tree, contents):
    rows = "1,2,3,4,1,1,0,0,\n10,10,200,5,0,0,0,0\n"
    rows += "5,5,5,5,0,11,0,0\n5,5,5,5,1,10,0,0\n5,5,5,5,1,12,0,0"
    files = {"VisDrone2019-DET-test-challenge/images/c.jpg": SIZE}
    for split in ("val", "test-dev"):
        files[f"VisDrone2019-DET-{split}/images/a.jpg"] = SIZE
        files[f"VisDrone2019-DET-{split}/annotations/a.txt"] = rows
    folder = tree(files)
    dataset = open_dataset(folder)
    assert (dataset.format, dataset.splits) == ("visdrone", ("val", "test"))
    assert contents(dataset, "val") == [[["pedestrian", 1, 2, 4, 6], ["motor", 5, 5, 10, 10]]]
    assert dataset.split("val")[0].ignored.tolist() == [[10, 10, 210, 15]]
    assert dataset.read("val").notes.total() == 1
    assert causes(dataset) == ["a.txt:5: category 12 is not one of 0 to 11; skipped"]
    assert open_dataset(folder / "VisDrone2019-DET-val").splits == ("val",)


def test_uavdt_keeps_empty_frames_and_boxes_as_drawn(tree, contents):
    files = {f"UAV-benchmark-M/M0101/img00000{number}.jpg": SIZE for number in (1, 2, 3)}
    files["toolkit/GT/M0101_gt_whole.txt"] = "3,1,90,2,11,4,1,1,3\n1,1,1,2,3,4,1,1,1\n"
    files["toolkit/GT/M0101_gt_ignore.txt"] = "2,9,5,5,10,10,1,-1,-1\n"
    dataset = open_dataset(tree(files))
    assert contents(dataset) == [[["car", 1, 2, 4, 6]], [], [["bus", 90, 2, 101, 6]]]
    assert [len(sample.ignored) for sample in dataset.split("train")] == [0, 1, 0]
    assert not dataset.problems


def test_uavdt_without_frames_has_the_official_test_length(tree):
    files = {"GT/M0208_gt_whole.txt": "2,1,1,2,3,4,1,1,1", "GT/M0208_gt_ignore.txt": ""}
    samples = open_dataset(tree(files)).split("test")
    assert len(samples) == 265 and len(samples[1].boxes) == 1
    assert samples[1].path.parts[-2:] == ("M0208", "img000002.jpg")


def test_coco_as_its_makers_ship_it(tree, contents):
    annotations = [
        {"bbox": [1, 2, 3, 4]},
        {"bbox": [5, 5, 9, 9], "iscrowd": 1},
        {"id": 70, "bbox": [1, 2, 3]},
        {"id": 71, "bbox": [1, 2, 3, 4], "category_id": 9},
    ]
    files = {
        **{"train2017/a.jpg": (20, 20), "val2017/a.jpg": SIZE},
        "annotations/instances_train2017.json": coco(["a.jpg"], []),
        "annotations/instances_val2017.json": coco(["a.jpg", "gone.jpg"], annotations),
        "annotations/captions_val2017.json": {"images": [], "annotations": []},
        "annotations/all.json": coco(["val2017/a.jpg"], []),
    }
    dataset = open_dataset(tree(files))
    assert contents(dataset, "val") == [[["drone", 1, 2, 4, 6]]]
    assert dataset.split("val")[0].ignored.tolist() == [[5, 5, 14, 14]]
    assert [sample.width for sample in dataset.split("train")] == [20]
    assert dataset.category_ids == {"3": "drone"}
    said = "\n".join(causes(dataset))
    assert all(part in said for part in ("all.json", "gone.jpg", "annotation 70", "annotation 71"))


def test_coco_from_roboflow_loses_its_heading_category(tree, contents):
    categories = [
        {"id": 0, "name": "drone", "supercategory": "none"},
        {"id": 3, "name": "drone", "supercategory": "drone"},
        {"id": 10, "name": "bird", "supercategory": "drone"},
    ]
    document = coco(["a.jpg"], [{"bbox": [1, 2, 3, 4]}], categories)
    dataset = open_dataset(tree({"valid/a.jpg": SIZE, "valid/_annotations.coco.json": document}))
    assert dataset.names == ("drone", "bird")
    assert contents(dataset, "val") == [[["drone", 1, 2, 4, 6]]]


def test_coco_never_guesses_between_two_images(tree):
    document = coco(["C:\\shots\\y\\1.jpg", "1.jpg"], [])
    dataset = open_dataset(tree({"x/1.jpg": SIZE, "y/1.jpg": SIZE, "labels.json": document}))
    assert [sample.path.parent.name for sample in dataset.split("train")] == ["y"]
    assert "could be" in causes(dataset)[0]


def test_a_damaged_coco_file_is_named(tree):
    with pytest.raises(SkyspeckError, match=r"a.json:2: is not valid JSON"):
        open_dataset(tree({"a.json": '{"images": [\n'}))


def test_voc_with_image_sets(tree, contents):
    files = {f"VOC2007/JPEGImages/{name}.jpg": SIZE for name in "abcd"}
    files |= {
        "VOC2007/Annotations/a.xml": voc(("drone", 1, 2, 4, 6), ("hard", 5, 5, 9, 9), name="b.jpg"),
        "VOC2007/Annotations/b.xml": voc(("bird", 1, 2, 4, 6), ("bird", 1, 2, "x", 6)),
        "VOC2007/Annotations/c.xml": "<annotation>\n<object>",
        "VOC2007/ImageSets/Main/trainval.txt": "a\nb\nc\n",
        "VOC2007/ImageSets/Main/val.txt": "b\n",
    }
    dataset = open_dataset(tree(files))
    assert (dataset.format, dataset.names) == ("voc", ("bird", "drone", "hard"))
    assert contents(dataset) == [[["drone", 1, 2, 4, 6]]]
    assert dataset.split("train")[0].path.name == "a.jpg" and len(dataset.split("train")[0].ignored)
    assert contents(dataset, "val") == [[["bird", 1, 2, 4, 6]]]
    assert [(p.file.name, p.line) for p in dataset.problems] == [
        ("c.xml", 2),
        ("d.jpg", None),
        ("b.xml", 3),
    ]


def test_dut_numbering_restarts_in_each_split(tree, contents):
    label = voc(("UAV", 1, 2, 4, 6), name="00001.jpg", database="DUT Anti-UAV Detection")
    files = {"train/img/00001.jpg": SIZE, "train/xml/00001.xml": label, "val/xml/00001.xml": label}
    dataset = open_dataset(tree(files))
    assert dataset.format == "dut-anti-uav" and "Zhao" in dataset.terms
    assert contents(dataset) == [[["UAV", 1, 2, 4, 6]]]
    with pytest.raises(SkyspeckError, match=r"no usable images .*has no image: 00001.jpg"):
        dataset.split("val")


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_on_the_stored_pixels_follow_the_rotation(tree, orientation):
    folder = tree({"a.xml": voc(("drone", 10, 5, 30, 15), name="a.png")})
    stored = Image.new("RGB", SIZE)
    stored.paste("white", (10, 5, 30, 15))
    stored.getexif()[0x0112] = orientation
    stored.save(folder / "a.png", exif=stored.getexif())
    (sample,) = open_dataset(folder).split("train")
    assert sample.boxes.tolist() == [list(Image.fromarray(read_sample(sample)).getbbox())]


def test_a_stated_size_that_differs(tree, contents):
    files = {"a.jpg": (50, 25), "b.jpg": (50, 100), "c.jpg": SIZE}
    files |= {"a.xml": voc(("x", 2, 4, 6, 8)), "b.xml": voc(("x", 2, 4, 6, 8))}
    dataset = open_dataset(tree({**files, "c.xml": voc(("x", 2, 4, 6, 8), size=(0, 0))}))
    assert contents(dataset) == [[["x", 1, 2, 3, 4]], [["x", 2, 4, 6, 8]]]
    assert "scaled" in causes(dataset)[0] and "left out" in causes(dataset)[1]


def test_cvat_for_images(tree, contents):
    text = """<annotations><meta><task><labels><label><name>b</name></label></labels></task></meta>
    <image name="a.jpg" subset="Validation" width="100" height="50">
    <box label="a" xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"/>
    <polygon label="b" points="1,2;5,3;2,9"/>
    <ellipse label="b" cx="10" cy="10" rx="4" ry="2"/>
    <points label="b" points="1,2"/>
    </image><image name="a.jpg" subset="Train"/></annotations>"""
    files = {"annotations.xml": text, "images/Train/a.jpg": (9, 9), "images/Validation/a.jpg": SIZE}
    dataset = open_dataset(tree(files))
    assert dataset.names == ("b", "a") and dataset.split("train")[0].width == 9
    expected = [["a", 18, 12, 22, 32], ["b", 1, 2, 5, 9], ["b", 6, 8, 14, 12]]
    assert contents(dataset, "val") == [expected]
    assert [problem.line for problem in dataset.problems] == [6]


@pytest.mark.parametrize(
    "body",
    [
        """<track label="a"><box frame="2" outside="0" xtl="1" ytl="2" xbr="4" ybr="6"/>
        <box frame="4" outside="1" xtl="1" ytl="2" xbr="4" ybr="6"/></track>""",
        '<image name="frame_000002"><box label="a" xtl="1" ytl="2" xbr="4" ybr="6"/></image>',
    ],
)
def test_cvat_labels_on_a_video(tree, contents, body):
    meta = "<task><stop_frame>4</stop_frame><frame_filter>step=2</frame_filter></task>"
    text = f"<annotations><meta>{meta}</meta>{body}</annotations>"
    dataset = open_dataset(tree({"annotations.xml": text, "v.mp4": 6}))
    assert contents(dataset) == [[], [["a", 1, 2, 4, 6]], []]
    assert [sample.frame for sample in dataset.split("train")] == [0, 2, 4]


@pytest.mark.parametrize(
    ("labels", "footage"),
    [
        ("infrared.json", {"infrared.mp4": 4}),
        ("RGB_label.json", {"RGB.mp4": 4}),
        ("IR_label.json", {f"00000{number}.jpg": SIZE for number in (1, 2, 3, 4)}),
    ],
)
def test_anti_uav(tree, contents, labels, footage):
    box = [1, 2, 3, 4]
    files = {labels: {"exist": [1, 0, 0, 1, 1], "gt_rect": [box, [], box, None, box], "LR": []}}
    dataset = open_dataset(tree({**files, **footage}, "data/val/seq").parents[1])
    assert contents(dataset, "val") == [[["drone", 1, 2, 4, 6]], [], [], []]
    assert "frame 3" in causes(dataset)[0] and "1 of its 5 frames" in causes(dataset)[1]


@pytest.mark.parametrize("top", ["1 2 3 4\n", "x y w h\n1 2 3 4\n", "1 2 #REF! 4\n"])
def test_dut_tracking_rows_stay_with_their_frames(tree, contents, top):
    files = {f"V0/V0/video01/0000{number}.jpg": SIZE for number in (1, 2, 3)}
    files["V0GT/video01_gt.txt"] = top + "-100 -100 -100 -100\n5 5 5 5\n"
    dataset = open_dataset(tree(files))
    assert dataset.format == "dut-anti-uav"
    assert contents(dataset)[-2:] == [[], [["UAV", 5, 5, 10, 10]]]
    assert dataset.split("train")[-1].path.name == "00003.jpg"


def test_drone_vs_bird(tree, contents):
    rows = "0 0\n1 2 0 -3 13 12 drone 20 20 5 5 drone\n2 2 1 1 1 1 drone\n"
    dataset = open_dataset(tree({"annotations/v.txt": rows, "videos/v.mp4": 3}))
    assert contents(dataset) == [[], [["drone", 0, 0, 13, 9], ["drone", 20, 20, 25, 25]]]
    assert [problem.line for problem in dataset.problems] == [2, 3]
    assert read_sample(dataset.split("train")[1]).shape == (50, 100, 3)


@pytest.mark.parametrize("table", ["csv.csv", "csv.xlsx"])
def test_visiodect_prefers_its_table_and_falls_back_on_the_copies(tree, contents, table):
    rows = [["Mavic_Sunny", 1, 2, 3, 4, f"m ({number}).jpg", 100, 50] for number in (1, 9)]
    files = {f"Mavic/images/Sunny/m ({number}).jpg": SIZE for number in (1, 2, 3, 4)}
    files |= {f"Mavic/labels/sunny/txt/m ({n}).txt": "5 0.5 0.5 0.2 0.4" for n in (1, 2)}
    files["Mavic/labels/sunny/voc/m (3).xml"] = voc(("Mavic", 5, 5, 9, 9))
    folder = tree(files)
    if table == "csv.csv":
        tree({f"Mavic/labels/sunny/{table}": "\r\n".join(";".join(map(str, r)) for r in rows)})
    else:
        book = Workbook()
        for row in rows:
            book.active.append(row)
        book.save(folder / "Mavic/labels/sunny" / table)
    dataset = open_dataset(folder)
    boxes = [[1, 2, 4, 6], [40, 15, 60, 35], [5, 5, 9, 9]]
    assert contents(dataset) == [[["drone", *box]] for box in boxes]
    assert [(p.file.name, p.line) for p in dataset.problems] == [("m (4).jpg", None), (table, 2)]


def test_lrdd(tree, contents):
    files = {
        **{"03-01-2025/DJI_1/images/a.png": SIZE, "03-01-2025/DJI_1/labels/a.txt": ""},
        **{"03-01-2025/PXL_2/images/a.png": SIZE, "03-01-2025/IMG_3/images/a.png": SIZE},
        "03-01-2025/PXL_2/final_labels/a.txt": "0 0.5 0.5 0.2 0.4",
    }
    dataset = open_dataset(tree(files))
    assert dataset.format == "lrdd"
    assert contents(dataset) == [[], [["drone", 40, 15, 60, 35]]]
    assert causes(dataset) == ["images:None: has no labels; left out"]


@pytest.mark.parametrize(
    ("folder", "format", "split", "images", "boxes"),
    [
        ("sky", "yolo", "val", 796, 864),
        ("visdrone", "visdrone", "val", 140, 10441),
        ("uavdt", "uavdt", "test", 265 + 514, 32193),
        ("formats/anti-uav/2020-challenge", "anti-uav", "train", 936, 885),
        ("formats/coco/real", "coco", "train", 2, 6),
        ("formats/coco/datumaro", "coco", "val", 1, 1),
        ("formats/voc/real", "voc", "train", 2, 98),
        ("formats/cvat/for_video", "cvat", "train", 3, 1),
        ("formats/cvat/for_images/export_project", "cvat", "val", 2, 2),
        ("formats/roboflow/real_yolo", "yolo", "val", 2, 4),
        ("formats/roboflow/datumaro/yolo", "yolo", "val", 1, 2),
        ("formats/roboflow/datumaro/voc", "voc", "val", 1, 2),
        ("formats/dut-anti-uav", "dut-anti-uav", "val", 0, 0),
        ("formats/drone-vs-bird", "drone-vs-bird", "train", 0, 0),
        ("formats/anti-uav/410-annos", "anti-uav", "test", 0, 0),
    ],
)
def test_real_files(shared, folder, format, split, images, boxes):
    dataset = open_dataset(shared / "data" / folder)
    counts = [len(sample.boxes) for sample in dataset.read(split).samples]
    assert (dataset.format, len(counts), np.sum(counts)) == (format, images, boxes)


def test_real_labels_on_stand_in_footage(shared, tree):
    formats = shared / "data/formats"
    names = ("train/xml/00155.xml", "train/xml/00579.xml", "val/xml/00991.xml")
    files = {name: (formats / "dut-anti-uav" / name).read_bytes() for name in names}
    files |= {name.replace("xml/", "img/").replace(".xml", ".jpg"): (1920, 1080) for name in names}
    dut = open_dataset(tree(files))
    assert [len(sample.boxes) for sample in dut.split("train") + dut.split("val")][1:] == [0, 1]
    assert any("no height" in cause for cause in causes(dut))

    rows = (formats / "drone-vs-bird/00_01_52_to_00_01_58.txt").read_bytes()
    birds = open_dataset(tree({"v.txt": rows, "v.mp4": 175}, "birds"))
    assert len(birds.split("train")) == 175
    assert not any("row" in cause or "expected" in cause for cause in causes(birds))
