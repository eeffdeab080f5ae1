"""Reading, resizing and writing pictures. All that leaves here is upright 8-bit RGB."""

import io
import math
import os
import struct
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from skyspeck.core.arrays import Pixels
from skyspeck.core.errors import SkyspeckError
from skyspeck.media.tones import Tones

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".avif", ".bmp", ".tif", ".tiff"}
)
MAX_PIXELS = 170_000_000

_FORMATS = ("JPEG", "PNG", "AVIF", "WEBP", "BMP", "TIFF")
# Pillow is faster for AVIF and TIFF. For PNG and BMP it is close, and prints nothing about a file's
# faults. Both libraries free the GIL while they decode.
_FASTER_IN_OPENCV = {"JPEG", "MPO", "WEBP"}
_AS_STORED = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
# These flags hold only the factor. `_AS_STORED` adds the colour.
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}
_CLUTTER = {"__MACOSX", "@eaDir", "__pycache__"}
# EXIF orientation: whether to transpose, then OpenCV's code for the flip that follows.
_TURNS: dict[int, tuple[bool, int | None]] = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}

# Pillow warns from 89 megapixels, which survey cameras exceed. MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Header(NamedTuple):
    """The upright size, and the EXIF orientation that turns the stored pixels to it."""

    width: int
    height: int
    orientation: int = 1


def read_image(source: str | Path | Image.Image | NDArray[Any], min_scale: float = 1) -> Pixels:
    """Upright, contiguous RGB. Alpha is dropped, and deeper pixels are mapped to 8 bits.

    With a `min_scale` of 1/2 or less, a JPEG file may come at 1/2, 1/4 or 1/8 size, and sooner.
    """
    if isinstance(source, np.ndarray):
        return _to_rgb(source)
    if isinstance(source, Image.Image):
        with _explained(getattr(source, "filename", None) or "the PIL image"):
            return _upright(_orientation(source), _to_rgb(_pillow_pixels(source)))
    with _explained(source), _open(source) as image:
        return _upright(_orientation(image), _to_rgb(_decode(source, image, min_scale)))


@contextmanager
def open_header(path: str | Path) -> Iterator[Image.Image]:
    """The file with its size and tags read, and its pixels not yet decoded."""
    with _explained(path), _open(path) as image:
        yield image


def read_header(path: str | Path) -> Header:
    with open_header(path) as image:
        orientation = _orientation(image)
        width, height = image.size[::-1] if orientation >= 5 else image.size
    return Header(width, height, orientation)


def image_size(path: str | Path) -> tuple[int, int]:
    """The upright width and height, without decoding."""
    return read_header(path)[:2]


def write_image(path: str | Path, pixels: Pixels, quality: int = 90) -> None:
    """Write in the format that the suffix names. `quality` is for JPEG, WebP and AVIF."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise SkyspeckError(f"{path}: the name must end in .jpg, .png, .webp, .avif, .bmp or .tif")
    try:
        path.write_bytes(_encode(pixels, suffix, quality))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SkyspeckError(f"{path}: cannot be written ({cause})") from error


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Every source pixel counts when shrinking, so that no speck falls between samples."""
    source: NDArray[Any] = pixels
    rows, columns = map(float, source.shape[:2])
    # OpenCV averages areas several times faster at exactly half size than at other ratios.
    while columns >= 2 * width and rows >= 2 * height:
        if 0 < max(columns / 2 - width, rows / 2 - height) < 1:
            break  # OpenCV would skip the last, slight step, and so shift the far edges.
        rows, columns = rows / 2, columns / 2
        if (odd := (source.shape[0] % 2, source.shape[1] % 2)) != (0, 0):
            source = cv2.copyMakeBorder(source, 0, odd[0], 0, odd[1], cv2.BORDER_REPLICATE)
        source = cv2.resize(source, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if (columns, rows) == (width, height):
        return source
    gentle = max(columns / width, rows / height) <= 1.5
    method = cv2.INTER_LINEAR if gentle else cv2.INTER_AREA
    # Scaling by factors, and not to a size, leaves out the rows and columns that were added.
    resized = cv2.resize(source, None, fx=width / columns, fy=height / rows, interpolation=method)
    return np.ascontiguousarray(resized[:height, :width])


def walk(folder: str | Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its sorted file names. Links are followed, and hidden things passed over."""

    def visit(here: Path, above: frozenset[Path]) -> Iterator[tuple[Path, list[str]]]:
        real = here.resolve()
        if real in above:
            return
        files: list[str] = []
        folders: list[str] = []
        with os.scandir(here) as entries:
            for entry in entries:
                if not entry.name.startswith(".") and entry.name not in _CLUTTER:
                    (folders if entry.is_dir() else files).append(entry.name)
        yield here, sorted(files)
        for name in sorted(folders):
            yield from visit(here / name, above | {real})

    return visit(Path(folder), frozenset())


def find_files(folder: str | Path, suffixes: Collection[str]) -> Iterator[Path]:
    """The files under `folder` that have one of these lower-case suffixes, in any letter case."""
    endings = tuple(suffixes)
    for parent, names in walk(folder):
        yield from (parent / name for name in names if name.lower().endswith(endings))


@contextmanager
def _explained(name: object) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 1_000_000
        cause = f"is past the limit of {limit} megapixels; `detect` takes a TIFF of any size"
        raise SkyspeckError(f"{name}: {cause}") from error
    except UnidentifiedImageError as error:
        kinds = "JPEG, PNG, WebP, AVIF, BMP or TIFF"
        raise SkyspeckError(f"{name}: is damaged, or is not a {kinds} image") from error
    except (OSError, ValueError, SyntaxError, RuntimeError, EOFError, cv2.error) as error:
        cause = getattr(error, "strerror", None) or f"the image is damaged ({error})"
        raise SkyspeckError(f"{name}: {cause}") from error


def _open(path: str | Path) -> Image.Image:
    image = Image.open(path, formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise Image.DecompressionBombError
    return image


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    try:
        # The PNG class's own method would decode the whole picture to look for late tags.
        tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # Viewers show these as stored, too.
        return 1
    return int(tag) if tag in _TURNS else 1


def _decode(path: str | Path, image: Image.Image, min_scale: float) -> NDArray[Any]:
    """The pixels as stored."""
    plain = image.format in _FASTER_IN_OPENCV and image.mode in ("RGB", "L")
    if not plain and not _is_deep_colour(image):
        return _pillow_pixels(image)
    flags = _AS_STORED
    if image.format in ("JPEG", "MPO"):
        # A factor that leaves a remainder would shift the picture by part of a pixel.
        fitting = (n for n in _REDUCTIONS if n * min_scale <= 1 and math.gcd(*image.size) % n == 0)
        flags |= _REDUCTIONS.get(next(fitting, 1), 0)
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if pixels is None:
        raise ValueError("it may be cut short")
    return pixels


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow would keep only the high bytes of these, and with them none of a thermal range."""
    return image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", ())[:1])


def _pillow_pixels(image: Image.Image) -> NDArray[Any]:
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "RGBA", "L", "F") and not image.mode.startswith("I"):
        image = image.convert("RGB")
    return np.array(image)


def _to_rgb(array: NDArray[Any]) -> Pixels:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or array.size == 0:
        raise SkyspeckError(f"an array of shape {array.shape}: give (height, width, 3) RGB")
    if array.dtype.kind not in "uif" or (channels > 1 and array.dtype not in (np.uint8, np.uint16)):
        raise SkyspeckError(f"an array of {array.dtype}: give uint8 pixels, from 0 to 255")
    if array.dtype != np.uint8:
        return _to_rgb(_to_eight_bits(array[..., :3] if channels == 4 else array))
    if channels == 3:
        return np.ascontiguousarray(array)
    code = cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB
    return cast(Pixels, cv2.cvtColor(array, code))


def _to_eight_bits(array: NDArray[Any]) -> NDArray[np.uint8]:
    tones = Tones()
    tones.include(array)
    return tones.eight_bits(array)


def _upright(orientation: int, pixels: Pixels) -> Pixels:
    transposed, flip = _TURNS.get(orientation, (False, None))
    turned = cv2.transpose(pixels) if transposed else pixels
    return cast(Pixels, turned if flip is None else cv2.flip(turned, flip))


def _encode(pixels: Pixels, suffix: str, quality: int) -> memoryview:
    if suffix in (".jpg", ".jpeg", ".jfif", ".mpo"):  # Unlike Pillow here, OpenCV frees the GIL.
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        done, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
        if not done:
            raise ValueError("JPEG cannot hold a picture of this size")
        return encoded.data
    kind = Image.registered_extensions()[suffix]
    options: dict[str, Any] = {"quality": quality} if kind in ("WEBP", "AVIF") else {}
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, compress_level=1, **options)
    return buffer.getbuffer()
