"""Positions through `detect_files`, and the GeoJSON that holds them."""

import json
import logging

import numpy as np
import pytest

from skyspeck import Detections, detect_files
from skyspeck.geo import GeoJson, Overrides
from skyspeck.geo.geojson import MAX_PATH_POINTS
from skyspeck.media.images import read_image, write_image
from skyspeck.media.video import VideoWriter


@pytest.fixture
def notes(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("skyspeck"), "propagate", True)
    return lambda: [record.getMessage() for record in caplog.records]


def lines(run):
    return [json.loads(line) for line in run.detections.read_text().splitlines()]


def features(path):
    return json.loads(path.read_text(encoding="utf-8"))["features"]


def test_photos_get_positions_and_each_gap_is_said_once(photo, detector, tmp_path, notes):
    files = [photo("é.jpg"), *(photo(f"{n}.jpg", RelativeAltitude="") for n in range(2))]
    run = detect_files(files, detector, tmp_path / "out", camera=Overrides(fov=90), pictures=False)
    placed, *others = lines(run)
    # Facing east, a quarter of the width to the right is 50 m south.
    [found], [feature] = placed["detections"], features(run.geojson)
    assert (found["lat"], found["lon"]) == pytest.approx((47.5 - 50 / 111_181, -8.25), abs=1e-7)
    assert feature["geometry"] == {"type": "Point", "coordinates": [found["lon"], found["lat"]]}
    assert feature["properties"]["source"].endswith("é.jpg")
    assert all("lat" in line["camera"] and "lat" not in line["detections"][0] for line in others)
    flat, no_height = run.notes
    assert notes() == [f"note: {flat}", f"note: {no_height}"]
    assert "flat ground" in flat and "0.jpg" in no_height and "--height" in no_height


def test_a_run_without_positions_says_nothing_and_leaves_no_old_map(
    photo, detector, tmp_path, notes
):
    old = detect_files(photo(), detector, tmp_path / "out", pictures=False).geojson
    write_image(tmp_path / "b.png", read_image(photo()))
    run = detect_files(tmp_path / "b.png", detector, old.parent, pictures=False, overwrite=True)
    assert run.geojson is None and not old.exists()
    assert "camera" not in lines(run)[0] and len(notes()) == 1


def test_a_video_is_placed_by_time_through_the_command(photo, detector, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("skyspeck.infer.detector.Detector", lambda *_, **__: detector)
    with VideoWriter(tmp_path / "a.mp4") as video:
        for time in 0, 1.5, 2.5, 3.5:
            video.write(read_image(photo()), time)
    cue = "{0}\n00:00:0{0},000 --> 00:00:0{1},000\nGPS({2},16) BAROMETER:100.0\n\n".format
    (tmp_path / "a.SRT").write_text(cue(0, 1, "0,0") + cue(1, 2, "1,8") + cue(2, 3, "1.0002,8"))
    camera = ("--fov", 90, "--pitch", -90, "--yaw", 180, "--gps-order", "lat-lon")
    done = cli("detect", tmp_path / "a.mp4", "--out", tmp_path / "out", "--no-pictures", *camera)
    assert done.code == 0 and done.err.count("no GPS fix") == 1 and "geojson" in done.out
    first, second = features(tmp_path / "out/detections.geojson")
    assert first["geometry"]["coordinates"] == pytest.approx([8 - 50 / 111_302, 1.0001], abs=1e-5)
    assert (second["properties"]["frame"], second["properties"]["lat"]) == (
        2,
        pytest.approx(1.0002),
    )
    assert "must be" in cli("detect", tmp_path / "a.mp4", "--pitch", 100).err


def test_tracks_become_lines_of_bounded_length_and_an_error_leaves_a_valid_file(tmp_path):
    def step(lat):
        places = np.array([[lat, 8], [1, 2], [np.nan, np.nan], [3, 4]])
        boxes, tracks = np.zeros((4, 4)), np.array([1, 2, 3, 4])
        return Detections(boxes, tracks, tracks, (), 9, 9, tracks=tracks, positions=places)

    with pytest.raises(KeyboardInterrupt), GeoJson(tmp_path / "t.geojson") as tracks:
        for lat in np.linspace(40, 41, 3000):
            tracks.extend_tracks(step(lat))
        for track in 1, 2, 3:
            tracks.end_track(track, {"label": "car"})
        tracks.end_track(4, None)
        raise KeyboardInterrupt
    moving, parked = features(tracks.path)
    path = moving["geometry"]["coordinates"]
    assert (path[0], path[-1]) == ([8, 40], [8, 41]) and 500 < len(path) <= MAX_PATH_POINTS + 1
    assert parked["geometry"] == {"type": "Point", "coordinates": [2, 1]}
    assert parked["properties"] == {"track": 2, "label": "car"}
