"""Tells a raster from an ordinary picture, without the `geo` extra."""

import importlib.util
from contextlib import suppress
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.media.images import open_header

INSTALL = "the 'geo' extra: run pip install \".[geo]\" in skyspeck's folder"
_GEO_TAGS = {33550, 33922, 34264, 34735}
"""Pixel scale, tie points, transformation, key directory."""
_WORLD_FILES = (".tfw", ".TFW", ".tifw", ".tiffw", ".wld")
_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def has_rasterio() -> bool:
    return importlib.util.find_spec("rasterio") is not None


def is_tiff(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(4) in _SIGNATURES
    return False


def is_georeferenced(path: Path) -> bool | None:
    """Of a TIFF file. None if it cannot be opened as a picture: it is too large, say."""
    try:
        with open_header(path) as image:
            tagged = not _GEO_TAGS.isdisjoint(getattr(image, "tag_v2", ()))
    except SkyspeckError:
        return None
    if tagged or any(path.with_suffix(suffix).is_file() for suffix in _WORLD_FILES):
        return True
    with suppress(OSError):  # QGIS leaves such a file, with only statistics, beside all it opens.
        return b"SRS" in path.with_name(f"{path.name}.aux.xml").read_bytes()
    return False
