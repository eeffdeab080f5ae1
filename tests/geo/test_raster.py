import json
import os
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

from skyspeck import Detections, Detector, SkyspeckError, detect_files, detect_raster
from skyspeck.core.progress import log
from skyspeck.media.images import read_image

rasterio = pytest.importorskip("rasterio")
pyproj = pytest.importorskip("pyproj")
from rasterio.control import GroundControlPoint  # noqa: E402
from rasterio.enums import ColorInterp  # noqa: E402
from rasterio.transform import Affine  # noqa: E402

from skyspeck.geo.raster import open_raster  # noqa: E402
from skyspeck.geo.raster.reader import Raster  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

UTM = {"crs": "EPSG:32632", "transform": Affine(0.1, 0, 500_000, 0, -0.1, 5_200_000)}
TILED = {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"}
BOXES = [[10, 10, 20, 16], [160, 150, 260, 260], [300, 20, 690, 40], [680, 490, 700, 500]]
"""In one tile; on a corner of four; longer than a tile; at the raster's own corner."""


def scene(boxes=BOXES, size=(700, 500), ground=40, bright=250, dtype="uint8", bands=3):
    values = np.full((bands, size[1], size[0]), ground, dtype)
    for left, top, right, bottom in boxes:
        values[:, top:bottom, left:right] = bright
    return values


def save(path, values, edit=lambda dataset: None, **profile):
    count, height, width = values.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=values.dtype, **profile
    ) as f:
        edit(f)
        f.write(values)
    return path


def corners(found):
    return sorted(found.boxes.round().astype(int).tolist())


@pytest.mark.parametrize(
    ("values", "profile"),
    [
        ({}, TILED),
        ({}, {"compress": "lzw"}),
        ({}, {**TILED, "interleave": "band", "bigtiff": "yes", "endianness": "big"}),
        ({"bands": 1}, {}),
        ({"bands": 1, "dtype": "uint16", "ground": 7000, "bright": 7400}, TILED),
        ({"bands": 5, "dtype": "int16", "ground": -30, "bright": 900}, {}),
        ({"dtype": "float32", "ground": 0.02, "bright": 0.3}, TILED),
    ],
)
def test_each_object_gets_one_whole_box(tmp_path, detector, values, profile):
    path = save(tmp_path / "a b#é!?.tif", scene(**values), **UTM, **profile)
    assert corners(detect_raster(path, detector)) == BOXES


@pytest.mark.parametrize("overview", [False, True])
def test_one_tone_map_serves_every_tile_and_equals_that_of_a_picture(tmp_path, detector, overview):
    detector.view = detector.view.but(overview=overview)
    values = scene([BOXES[0]], ground=7000, bright=7400, dtype="uint16", bands=1)
    values[:, 400:420, 600:620] = 7100
    path = save(tmp_path / "a.tif", values, **UTM)
    assert corners(detect_raster(path, detector)) == corners(detector(path)) == [BOXES[0]]


@pytest.mark.parametrize("kind", ["value", "-9999", "nan", "alpha", "mask", "msk file"])
def test_no_data_is_not_searched(tmp_path, detector, network, kind):
    values, valid = scene([BOXES[0]], bands=4 if kind == "alpha" else 3), np.zeros((500, 700), bool)
    valid[:100, :100] = True
    profile = {"nodata": 255} if kind == "value" else {}
    if kind in ("-9999", "nan"):
        values, profile = np.where(valid, values, np.float32(kind)), {"nodata": float(kind)}
    elif kind == "value":
        values = np.where(valid & (values < 200), values, 255)  # The object is pure white too.
    else:
        values[:, 300:320, 300:320] = values[:, 120:130, 120:130] = 255
        values[3:] = valid * np.uint8(255)
    edit = (lambda f: f.write_mask(valid)) if "m" in kind else (lambda f: None)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=kind == "mask"):
        path = save(tmp_path / "a.tif", values, edit, **UTM, **TILED, **profile)
    assert corners(detect_raster(path, detector)) == [BOXES[0]] and network.calls == 1


def test_a_sparse_raster_of_40_000_px(tmp_path, network):
    path, profile = tmp_path / "a.tif", {**UTM, "tiled": True, "sparse_ok": True, "dtype": "uint8"}
    with rasterio.open(path, "w", "GTiff", 40_000, 40_000, 3, **profile) as dataset:
        dataset.write(scene([BOXES[0]]), window=((39_000, 39_500), (30_000, 30_700)))
    run = detect_files(path, Detector(network, tile=2048), tmp_path / "out")
    [found] = json.loads(run.detections.read_text())["detections"]
    assert found["box"] == pytest.approx([30_010, 39_010, 30_020, 39_016], abs=0.02)
    assert network.calls <= 4 + 1 and '"closeUps"' in run.report.read_text()
    assert read_image(run.pictures / "a.jpg").shape == (4096, 4096, 3)
    assert read_image(run.folder / "gallery/0-close.jpg")[48, 48, 0] > 200


@pytest.mark.parametrize("strip", [1, 7, 2100])
@pytest.mark.parametrize("scale", [1, 0.25])
def test_wide_striped_files(tmp_path, network, monkeypatch, strip, scale):
    monkeypatch.setattr("skyspeck.geo.raster.reader.PIECE", 200)
    monkeypatch.setattr("skyspeck.geo.raster.blocks.PIECE", 200)
    boxes = [[8, 8, 24, 24], [160, 160, 264, 264], [400, 1900, 440, 2100]]
    path = save(tmp_path / "a.tif", scene(boxes, (600, 2100)), blockysize=strip, compress="lzw")
    found = detect_raster(path, Detector(network), scale=scale)
    assert np.array(corners(found)) == pytest.approx(np.array(boxes), abs=1 / scale - 1)
    assert found.positions is None


def test_bands_are_chosen_by_name_by_role_or_by_the_user(tmp_path, detector):
    values = scene([], bands=5)
    values[2], values[4] = scene([BOXES[0]], bands=1), scene([BOXES[1]], bands=1)

    def name(dataset):
        dataset.descriptions = "Blue", "Green", "Red", "Red edge", "NIR"

    def assign(dataset):
        dataset.colorinterp = [ColorInterp[c] for c in ("blue", "green", "red", "gray", "gray")]

    for edit in name, assign:
        path = save(tmp_path / "a.tif", values, edit, **UTM)
        assert corners(detect_raster(path, detector)) == [BOXES[0]]
    assert corners(detect_raster(path, detector, bands=[5])) == [BOXES[1]]
    with pytest.raises(SkyspeckError, match="from 1 to 5"):
        detect_raster(path, detector, bands=[6, 2, 1])


def test_a_palette(tmp_path, detector):
    colours = {0: (9, 9, 9), 1: (255, 0, 0)}
    values = scene(ground=0, bright=1, bands=1)
    path = save(tmp_path / "a.tif", values, lambda f: f.write_colormap(1, colours), **UTM)
    assert corners(detect_raster(path, detector)) == BOXES


@pytest.mark.parametrize(
    ("crs", "terms"),
    [
        ("EPSG:32733", (0.1, 0, 400_000, 0, -0.1, 7_000_000)),
        ("EPSG:32632", (0.08, 0.06, 500_000, 0.06, -0.08, 5_200_000)),
        ("EPSG:2263", (0.5, 0, 980_000, 0, 0.5, 190_000)),
        ("EPSG:3035", (0.1, 0, 4_300_000, 0, -0.1, 3_200_000)),
        ("EPSG:4326", (1e-6, 0, 8, 0, -1e-6, 47)),
    ],
    ids=["south", "rotated", "feet, south up", "northing first", "degrees"],
)
def test_the_map_agrees_with_pyproj(tmp_path, detector, crs, terms):
    path = save(tmp_path / "a.tif", scene([BOXES[0]]), crs=crs, transform=Affine(*terms))
    run = detect_files(path, detector, tmp_path / "out", pictures=False)
    [feature] = json.loads(run.geojson.read_text())["features"]
    to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform

    def place(x, y):
        return to_degrees(*np.reshape(terms, (2, 3)) @ (x, y, 1))

    [ring] = np.array(feature["geometry"]["coordinates"])
    for corner in (10, 10), (20, 10), (20, 16), (10, 16):
        assert np.abs(ring - place(*corner)).max(1).min() < 2e-8
    (ax, ay), (bx, by) = ring[1:3] - ring[0]
    assert (ring[0] == ring[-1]).all() and ax * by > ay * bx
    centre = [feature["properties"][key] for key in ("lon", "lat")]
    assert centre == pytest.approx(place(15, 13), abs=2e-8)


def test_control_points_and_world_files_count(tmp_path, detector):
    values = scene([BOXES[0]])
    plain = detect_raster(save(tmp_path / "a.tif", values, **UTM), detector).positions
    points = [
        GroundControlPoint(y, x, 500_000 + x / 10, 5_200_000 - y / 10)
        for x, y in ((0, 0), (700, 0), (0, 500))
    ]
    save(tmp_path / "b.tif", values, gcps=points, crs=UTM["crs"])
    save(tmp_path / "c.tif", values, profile="baseline", tfw="yes", **UTM)
    run = detect_files([tmp_path / "b.tif", tmp_path / "c.tif"], detector, tmp_path / "out")
    places = [f["properties"] for f in json.loads(run.geojson.read_text())["features"]]
    assert [[p["lat"], p["lon"]] for p in places] == plain.round(8).tolist() * 2


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["site",UNIT["metre",1]]', "EPSG:4326"])
def test_coordinates_that_name_no_place_give_boxes_and_a_note(
    tmp_path, cli, detector, monkeypatch, crs
):
    monkeypatch.setattr("skyspeck.infer.detector.Detector", lambda *_, **__: detector)
    path = save(tmp_path / "a.tif", scene(), **UTM | {"crs": crs})
    done = cli("detect", path, "--out", tmp_path / "out", "--no-pictures")
    found = json.loads((tmp_path / "out/detections.jsonl").read_text())["detections"]
    assert done.code == 0 and "coordinate system" in done.err
    assert len(found) == 4 and not any("lat" in each for each in found)


def test_a_cut_file_keeps_what_could_be_read_and_is_an_error(tmp_path, detector):
    path = save(tmp_path / "a.tif", scene(), **UTM)
    path.write_bytes(path.read_bytes()[:700_000])
    run = detect_files(path, detector, tmp_path / "out", pictures=False)
    assert run.counts["thing"] == 3 and "part of it was not searched" in run.errors[0]
    assert run.geojson.read_text().count("Polygon") == 3
    for length in 700_000, 3000, 10:
        path.write_bytes(path.read_bytes()[:length])
        with pytest.raises(SkyspeckError, match=r"a\.tif: is damaged"):
            detect_raster(path, detector)


def test_ctrl_c_keeps_the_part_that_was_searched(tmp_path, detector, monkeypatch, caplog):
    def read(raster, window, *rest, **options):
        if window[1] > 200:
            raise KeyboardInterrupt
        return whole(raster, window, *rest, **options)

    whole = Raster.read
    monkeypatch.setattr(Raster, "read", read)
    monkeypatch.setattr("skyspeck.core.threads.usable_cores", lambda: 1)
    monkeypatch.setattr(log, "propagate", True)
    paths = [save(tmp_path / name, scene(), **UTM) for name in ("a.tif", "b.tif")]
    with pytest.raises(KeyboardInterrupt):
        detect_files(paths, detector, tmp_path / "out")
    [line] = (tmp_path / "out/detections.jsonl").read_text().splitlines()
    boxes = [each["box"] for each in json.loads(line)["detections"]]
    assert BOXES[0] in boxes and BOXES[3] not in boxes and "incomplete" in caplog.text
    assert len(json.loads((tmp_path / "out/detections.geojson").read_text())["features"]) > 0
    with pytest.raises(KeyboardInterrupt):
        detect_raster(paths[0], detector)


def test_without_the_extra_a_small_geotiff_is_a_picture(tmp_path, detector, monkeypatch, cli):
    monkeypatch.setattr("skyspeck.infer.detector.Detector", lambda *_, **__: detector)
    monkeypatch.setattr("skyspeck.jobs.rasters.has_rasterio", lambda: False)
    small = save(tmp_path / "a.tif", scene(), **UTM)
    deep = save(tmp_path / "b.tif", scene(dtype="float32"), **UTM)
    done = cli("detect", small, deep, "--out", tmp_path / "out", "--no-pictures")
    assert done.code == 1 and "4 detections" in done.out
    assert [".[geo]" in line for line in done.err.splitlines()] == [True, True]


@pytest.fixture
def listener():
    """An address on this machine, and the connections that were made to it."""
    calls = []

    def answer():
        try:
            while True:
                calls.append(server.accept()[0].close())
        except OSError:
            return

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}", calls
        server.shutdown(socket.SHUT_RDWR)


def test_references_in_and_beside_a_file_are_not_followed(tmp_path, detector, listener):
    address, calls = listener
    remote = f"/vsicurl/{address}/x.tif"
    vrt = (
        '<VRTDataset rasterXSize="700" rasterYSize="500"><Metadata>'
        '<MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
        '<VRTRasterBand dataType="Byte" band="1"><SimpleSource><SourceFilename>'
        f"{remote}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    path = save(tmp_path / "a.tif", scene(), **UTM)
    tagged = save(
        tmp_path / "b.tif", scene(), lambda f: f.update_tags(ns="OVERVIEWS", OVERVIEW_XXXX=remote)
    )
    tagged.write_bytes(tagged.read_bytes().replace(b"OVERVIEW_XXXX", b"OVERVIEW_FILE"))
    for name in "a.tif.ovr", "a.tif.msk", "vrt.tif":
        (tmp_path / name).write_text(vrt)
    (tmp_path / "a.tif.aux.xml").write_text(
        f'<PAMDataset><SRS>{address}/crs</SRS><Metadata domain="OVERVIEWS">'
        f'<MDI key="OVERVIEW_FILE">{remote}</MDI></Metadata></PAMDataset>'
    )
    assert len(detect_raster(path, detector, scale=0.5)) == 4
    with pytest.raises(SkyspeckError, match="points to another file"):
        detect_raster(tagged, detector)
    with pytest.raises(SkyspeckError, match="no TIFF"):
        detect_raster(tmp_path / "vrt.tif", detector)
    assert not calls


def test_no_datum_grid_is_fetched(tmp_path, listener):
    address, calls = listener
    british = {"crs": "EPSG:27700", "transform": Affine(1, 0, 530_000, 0, -1, 180_000)}
    script = (
        "import sys, numpy; from skyspeck.geo.raster import open_raster\n"
        "with open_raster(sys.argv[1]) as r: print(r.georeference._places(numpy.zeros((1, 2))))"
    )
    command = [sys.executable, "-c", script, save(tmp_path / "a.tif", scene(), **british)]
    settings = os.environ | {"PROJ_NETWORK": "ON", "PROJ_NETWORK_ENDPOINT": address}
    assert "51.50" in subprocess.check_output(command, env=settings, text=True) and not calls


def test_real_rasters_land_where_pyproj_puts_them(shared):
    for path in (shared / "data/formats/geotiff").glob("*.tif"):
        with open_raster(path) as raster:
            box = Detections(np.array([[10, 20, 50, 90]]), np.ones(1), np.zeros(1), (), 1, 1)
            found, size = raster.georeference.locate(box), (raster.width, raster.height)
            assert (
                np.abs(raster.read((0, 0, *size), size) - read_image(path).astype(int)).mean() < 1
            )
        with rasterio.open(path) as dataset:
            x, y = found.boxes[0].reshape(2, 2).mean(0)
            to_degrees = pyproj.Transformer.from_crs(dataset.crs.to_epsg(), 4326)
            place = to_degrees.transform(*dataset.xy(y, x, offset="ul"))
        assert found.positions[0] == pytest.approx(place, abs=1e-7)
