import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, Base

from skyspeck.geo import Overrides, Pose, ground_positions, photo_pose

USUAL = Pose(47.5, -8.25, height=100, altitude=600, yaw=90, pitch=-90, focal=24)


@pytest.mark.parametrize("name", ["a.jpg", "a.webp"])
@pytest.mark.parametrize("as_elements", [False, True])
def test_the_gimbals_angles_are_read_and_not_the_aircrafts(photo, name, as_elements):
    path = photo(name, as_elements=as_elements, FlightYawDegree="10", FlightPitchDegree="-4")
    assert photo_pose(path) == USUAL


def test_hemispheres_and_heights_below_the_sea(photo):
    pose = photo_pose(photo(gps={1: "S", 3: "E", GPS.GPSAltitudeRef: b"\1"}))
    assert (pose.lat, pose.lon, pose.altitude) == (-47.5, 8.25, -600)


@pytest.mark.parametrize(
    "gps", [{2: (0.0, 0.0, 0.0), 4: (0.0, 0.0, 0.0)}, {GPS.GPSStatus: "V"}, {3: None}, {2: None}]
)
def test_no_fix_gives_no_pose(photo, gps):
    assert photo_pose(photo(gps=gps), Overrides(height=5)) is None


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_missing_or_damaged_tags_give_no_pose(tmp_path):
    for exif in b"", b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0junk":
        Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=exif)
        assert photo_pose(tmp_path / "a.jpg") is None


@pytest.mark.parametrize(
    ("changes", "missing"),
    [
        ({"RelativeAltitude": "", "AbsoluteAltitude": "600"}, ["height"]),
        ({"lens": {Base.DigitalZoomRatio: 2.0}}, ["fov"]),
        ({"lens": {Base.FocalLengthIn35mmFilm: 0, Base.FocalLength: 19.0}}, ["fov"]),
        ({"GimbalYawDegree": "+0.00", "GimbalPitchDegree": "+0.00"}, ["yaw", "pitch"]),
        ({"GimbalYawDegree": "+0.00", "FlightYawDegree": "120"}, ["yaw"]),
        ({"GimbalYawDegree": "+0.00", "FlightYawDegree": "-3"}, []),
        ({"size": (400, 200)}, ["fov", "yaw", "pitch"]),
        ({"size": (300, 400)}, ["fov", "yaw", "pitch"]),
        ({"size": (200, 150)}, []),
    ],
)
def test_what_the_tags_cannot_tell_is_missing(photo, changes, missing):
    assert photo_pose(photo(**changes)).missing == missing


def test_a_calibration_or_a_pixel_pitch_gives_the_view_of_a_shrunk_photo(photo):
    centre = {"CalibratedOpticalCenterX": 2000, "CalibratedOpticalCenterY": 1500}
    assert photo_pose(photo(CalibratedFocalLength=2000, **centre)).fov == pytest.approx(90)
    lens = {Base.FocalLengthIn35mmFilm: 0, Base.FocalLength: 4.0, Base.FocalPlaneXResolution: 50.0}
    path = photo(lens=lens | {Base.FocalPlaneResolutionUnit: 4}, size=(200, 150))
    assert photo_pose(path).fov == pytest.approx(90)


@pytest.mark.parametrize(
    ("orientation", "shown"), [(3, (100, 250)), (6, (250, 300)), (8, (50, 100))]
)
def test_a_photo_turned_by_its_tag_gives_the_same_place(photo, orientation, shown):
    stored = ground_positions(USUAL, np.array([[300, 50]]), 400, 300)
    pose = photo_pose(photo(main={Base.Orientation: orientation}))
    size = (400, 300) if orientation == 3 else (300, 400)
    assert ground_positions(pose, np.array([shown]), *size) == pytest.approx(stored, abs=1e-9)


def test_given_angles_are_those_of_the_upright_picture(photo):
    path = photo(main={Base.Orientation: 6}, GimbalYawDegree="", GimbalPitchDegree="")
    pose = photo_pose(path, Overrides(yaw=10, pitch=-30))
    assert (pose.yaw, pose.pitch, pose.roll) == (10, -30, None)


def test_real_photos(shared):
    folder = shared / "data/formats/dji_jpeg"
    down = photo_pose(folder / "rgb/DJI_0025.JPG")
    assert (down.lat, down.lon) == pytest.approx((46.842774, -91.993826))
    assert (down.height, down.yaw, down.pitch) == (40, -132, -89.9)
    # Its lens is 3.61 mm, and its pixels are 1.56 micrometres.
    assert down.focal_pixels(4000, 2250) == pytest.approx(3.61 / 1.56e-3, rel=0.01)
    oblique = photo_pose(folder / "thermal/DJI_H20T.jpg")
    sky, ground = ground_positions(oblique, np.array([[320, 10], [320, 256]]), 640, 512)
    # 16.508 m / tan(10.5) = 89.07 m, on a bearing of 32.5 degrees.
    assert np.isnan(sky).all() and ground == pytest.approx([40.564458, -79.764398], abs=2e-6)
    assert photo_pose(folder / "thermal/DJI_XT2.jpg").missing == ["fov"]
    assert photo_pose(folder / "thermal/M3T_DJI_0001_R.JPG") is None
