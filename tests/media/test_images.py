import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from skyspeck import SkyspeckError
from skyspeck.media.images import (
    IMAGE_SUFFIXES,
    find_files,
    image_size,
    read_image,
    resize,
    write_image,
)


@pytest.fixture
def picture():
    """Smooth, and unlike itself under any turn, mirror or swap of channels."""
    y, x = np.mgrid[:48, :64]
    return np.dstack([x * 4, y * 5, np.full_like(x, 60)]).astype(np.uint8)


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES))
def test_every_format_survives_a_round_trip_under_any_name(tmp_path, picture, suffix):
    path = tmp_path / f"vol d'été 无人机{suffix.upper()}"
    write_image(path, picture)
    pixels = read_image(path)
    assert difference(pixels, picture) < 3
    assert pixels.dtype == np.uint8 and pixels.flags.c_contiguous and pixels.flags.writeable
    assert image_size(path) == (64, 48)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, picture, suffix, orientation):
    stored = Image.fromarray(picture)
    stored.getexif()[0x0112] = orientation
    path = tmp_path / f"a{suffix}"
    stored.save(path, exif=stored.getexif().tobytes())
    expected = np.array(ImageOps.exif_transpose(stored))
    assert difference(read_image(path), expected) < 4
    assert image_size(path) == expected.shape[1::-1]
    with Image.open(path) as opened:
        assert np.array_equal(read_image(opened), read_image(path))


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("RGB", "a.jpg", {"progressive": True}),
        ("CMYK", "a.jpg", {}),
        ("RGB", "a.jpg", {"format": "MPO", "save_all": True}),
        ("RGB", "really-a-png.jpg", {"format": "PNG"}),
        ("L", "a.jpg", {}),
        ("LA", "a.png", {}),
        ("RGBA", "a.png", {}),
        ("RGBA", "a.webp", {}),
        ("RGBA", "a.tif", {}),
        ("P", "a.png", {"transparency": b"\x80\x40"}),
        ("1", "a.bmp", {}),
    ],
)
def test_colour_modes(tmp_path, picture, mode, name, options):
    image = Image.fromarray(picture).convert(mode)
    if "save_all" in options:
        options = {**options, "append_images": [Image.new("RGB", (16, 12))]}
    image.save(tmp_path / name, **options)
    assert difference(read_image(tmp_path / name), np.array(image.convert("RGB"))) < 3


def test_all_forms_of_one_picture_give_the_same_pixels(picture):
    with_alpha = np.dstack([picture, np.full((48, 64), 255, np.uint8)])
    strided = picture[..., ::-1].copy()[..., ::-1]
    for source in (
        picture,
        with_alpha,
        strided,
        Image.fromarray(with_alpha),
        picture * np.uint16(257),
    ):
        pixels = read_image(source)
        assert np.array_equal(pixels, picture) and pixels.flags.c_contiguous


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("channels", [1, 3])
def test_thermal_contrast_survives_stuck_pixels_and_keeps_a_tiny_hot_object(
    tmp_path, name, channels
):
    heat = np.tile(np.linspace(7000, 7200, 64), (48, 1)).astype(np.uint16)
    heat[20:22, 30:32] = 7400
    heat[5, 5], heat[40, 9], heat[:4, 50:] = 65535, 12, 0
    cv2.imwrite(str(tmp_path / name), np.dstack([heat] * channels))
    grey = read_image(tmp_path / name)[..., 0].astype(int)
    assert grey[20, 30] == 255
    assert grey[30, 0] < 3 and abs(grey[30, -1] - 128) < 3


def test_float_rasters_with_no_data_and_flat_ones():
    heat = np.tile(np.linspace(-5, 30, 64, dtype=np.float32), (48, 1))
    heat[:9, :9] = np.nan
    assert np.ptp(read_image(heat)[20]) == 255
    assert np.ptp(read_image(np.full((4, 4), 7000, np.uint16))) == 0


@pytest.mark.parametrize(
    "array", [np.zeros((3, 48, 64), np.uint8), np.zeros((0, 4, 3), np.uint8), np.zeros((4, 4, 3))]
)
def test_ambiguous_arrays_are_refused(array):
    with pytest.raises(SkyspeckError, match="an array of"):
        read_image(array)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".bmp", ".tif"])
def test_a_file_cut_short_is_an_error_that_names_it(tmp_path, suffix):
    path = tmp_path / f"cut{suffix}"
    write_image(path, np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SkyspeckError, match=f"cut{suffix}: "):
        read_image(path)


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"", "is not a JPEG")])
def test_missing_and_empty_files(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(SkyspeckError, match=cause):
        read_image(tmp_path / "a.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_200, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    buffer = io.BytesIO()
    Image.new("L", (1, 1)).save(buffer, "PNG")
    data = buffer.getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(
        data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    )
    with pytest.raises(SkyspeckError, match="limit of 170 megapixels"):
        read_image(tmp_path / "a.png")


def test_a_jpeg_may_come_reduced_but_never_below_the_scale(tmp_path, picture):
    write_image(tmp_path / "a.jpg", picture)
    assert difference(read_image(tmp_path / "a.jpg", 0.2), resize(picture, 16, 12)) < 6
    assert read_image(tmp_path / "a.jpg", 0.51).shape == picture.shape
    write_image(tmp_path / "odd.jpg", picture[:47])
    assert read_image(tmp_path / "odd.jpg", 0.2).shape == (47, 64, 3)


def test_a_failed_write_is_an_error(tmp_path, picture):
    with pytest.raises(SkyspeckError, match="cannot be written"):
        write_image(tmp_path / "nowhere" / "a.jpg", picture)


@given(st.integers(8, 119), st.integers(12, 107), st.integers(12, 107))
def test_shrinking_never_loses_a_speck(side, x, y):
    pixels = np.zeros((120, 120, 3), np.uint8)
    pixels[y : y + 2, x : x + 2] = 255
    small = resize(pixels, side, side)
    assert small.shape == (side, side, 3)
    assert 0.4 < small[..., 0].sum() / (4 * 255 * (side / 120) ** 2) < 2


def test_find_files_passes_over_hidden_ones_and_survives_a_link_loop(tmp_path):
    for name in (
        "b.JPG",
        "a.png",
        "._a.png",
        "notes.txt",
        ".git/c.jpg",
        "__MACOSX/d.jpg",
        "e/f.tif",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "e" / "loop").symlink_to(tmp_path)
    assert [path.name for path in find_files(tmp_path, IMAGE_SUFFIXES)] == [
        "a.png",
        "b.JPG",
        "f.tif",
    ]


def test_real_camera_files(shared):
    exif = [read_image(path, 1 / 8) for path in find_files(shared / "data/formats/exif", [".jpg"])]
    assert len(exif) == 5 and all(difference(each, exif[0]) < 4 for each in exif)
    mpo = shared / "data/formats/dji_jpeg/rgb/DJI_0025.JPG"
    assert read_image(mpo).shape[1::-1] == image_size(mpo)


@pytest.mark.parametrize("source", [(765, 1361), (1023, 2047), (721, 1281), (735, 1335)])
def test_halving_an_odd_side_moves_nothing(source):
    ramps = np.dstack([*(np.indices(source) + 0.5), np.zeros(source)]).astype(np.float32)
    small = resize(ramps, 320, 180)
    expected = (np.indices((180, 320)) + 0.5) * np.divide(source, (180, 320))[:, None, None]
    np.testing.assert_allclose(small[:-1, :-1, :2], np.dstack(expected)[:-1, :-1], atol=0.8)
    assert small.shape == (180, 320, 3)
