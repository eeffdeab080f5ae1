"""Opens a TIFF so that GDAL reads that file and nothing that the file points to."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from skyspeck.core.errors import SkyspeckError

# PROJ would fetch datum grids where its environment says so, as conda's does. rasterio reaches no
# other switch.
os.environ["PROJ_NETWORK"] = "OFF"

FAULTS = (RasterioError, CRSError, CPLE_BaseError, UnicodeError)
CACHE_BYTES = 64 << 20
"""GDAL's own default is a twentieth of the machine's memory, which it fills."""


@contextmanager
def opened(path: Path, sidecars: bool = False) -> Iterator[rasterio.DatasetReader]:
    """With `sidecars`, world files and `.aux.xml` count. Then read no pixels or masks: for those,
    GDAL would open `.ovr` and `.msk` files in any format, and a VRT may name any address.
    """
    listing = "TRUE" if sidecars else "EMPTY_DIR"
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=listing, GDAL_CACHEMAX=CACHE_BYTES):
        try:
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                # An absolute path cannot be taken for a URL or for a driver's prefix.
                dataset = rasterio.open(path.absolute(), driver="GTiff")
        except FAULTS as error:
            raise SkyspeckError(f"{path}: is damaged, or is no TIFF ({cause(error)})") from error
        with dataset:
            if not sidecars and dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS") is not None:
                raise SkyspeckError(
                    f"{path}: its OVERVIEW_FILE tag points to another file, which skyspeck does "
                    "not follow; make a plain copy with gdal_translate"
                )
            yield dataset


def cause(error: BaseException) -> str:
    """GDAL's first complaint, which is the specific one, on one line."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split())[-160:]
