"""Time and peak memory of `detect` on a 40,000 px GeoTIFF, and on one with a tenth of its area.

Each is no-data but for a square of aerial photos, side by side, that covers about 6% of it.
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
import rasterio
from measure import SKYSPECK, measure, print_header, print_row
from rasterio.transform import from_origin

from skyspeck.media.images import IMAGE_SUFFIXES, find_files, read_image

CELL = 512
CASES = {
    "small": (12_650, 6, {"tiled": True}),
    "large": (40_000, 20, {"tiled": True}),
    "striped": (40_000, 20, {"tiled": False}),
}
"""The side in pixels, the content's side in cells, and the layout."""


def build(path: Path, photos: Path, side: int, cells: int, layout: dict) -> None:
    pictures = map(read_image, itertools.cycle(sorted(find_files(photos, IMAGE_SUFFIXES))))
    crops = (
        pixels[-CELL:, left : left + CELL]
        for pixels in pictures
        for left in range(0, pixels.shape[1] - CELL, CELL)
    )
    start = side // 3 // CELL * CELL
    place = {"crs": "EPSG:32632", "transform": from_origin(500_000, 5_200_000, 0.05, 0.05)}
    storage = {"dtype": "uint8", "nodata": 0, "compress": "deflate", "zlevel": 1, **layout}
    with rasterio.open(path, "w", "GTiff", side, side, 3, **place, **storage) as raster:
        for top in range(start, start + cells * CELL, CELL):
            row = np.hstack(list(itertools.islice(crops, cells))).transpose(2, 0, 1)
            raster.write(row, window=((top, top + CELL), (start, start + cells * CELL)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of aerial photos")
    parser.add_argument("folder", type=Path, help="keeps the rasters and results")
    parser.add_argument("--model", default="aerial")
    parser.add_argument("--cases", nargs="*", default=list(CASES), choices=CASES)
    parser.add_argument("--build-only", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.cases:
        if not (path := options.folder / f"{name}.tif").exists():
            with rasterio.Env(GDAL_CACHEMAX=128 << 20):
                build(path, options.photos, *CASES[name])
    if options.build_only:
        return
    print_header("Side, px", "Layout", "Content, MP", "Objects", "Seconds", "Peak MB")
    for name in options.cases:
        side, cells, layout = CASES[name]
        command = *SKYSPECK, "detect", options.folder / f"{name}.tif", "--model", options.model
        command += "--out", options.folder / name, "--overwrite", "--json"
        run = measure(*command)
        print_row(
            f"{side:,}",
            "tiles" if layout["tiled"] else "strips",
            round((cells * CELL) ** 2 / 1e6),
            f"{sum(json.loads(run.output)['counts'].values()):,}",
            f"{run.seconds:.1f}",
            round(run.peak_mb),
        )


if __name__ == "__main__":
    main()
