import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from skyspeck.media.jpeg import bare_jpeg

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8))


def encoded(image=PICTURE, kind="JPEG", orientation=1, **options):
    tags = Image.Exif()
    tags.update({ExifTags.Base.Artist: "secret", ExifTags.Base.Orientation: orientation})
    image.save(file := io.BytesIO(), kind, exif=tags, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    path = tmp_path_factory.mktemp("jpeg") / "a.jpg"
    return lambda data: (path.write_bytes(data), bare_jpeg(path))[1]


@pytest.mark.parametrize(
    "options", [{}, {"restart_marker_blocks": 1}, {"kind": "MPO", "append_images": [PICTURE]}]
)
def test_the_picture_stays_and_all_else_goes(bare, options):
    data = encoded(comment="secret", xmp=b"secret", **options) + b"secret"
    copy = bare(data)
    assert b"secret" not in copy
    assert Image.open(io.BytesIO(copy)).tobytes() == Image.open(io.BytesIO(data)).tobytes()


@pytest.mark.parametrize(
    "options",
    [
        {"orientation": 6},
        {"progressive": True},
        {"image": PICTURE.convert("CMYK")},
        {"kind": "PNG"},
    ],
)
def test_a_file_that_would_look_different_is_not_copied(bare, options):
    assert bare(encoded(**options)) is None


@given(st.integers(0, len(encoded()) - 1))
def test_a_cut_file_is_not_copied(bare, length):
    assert bare(encoded()[:length]) is None
