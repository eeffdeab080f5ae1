"""From a raster's pixels to latitude and longitude."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import rasterio.transform
import rasterio.warp

from skyspeck.core.arrays import Floats
from skyspeck.core.boxes import centres
from skyspeck.core.detections import Detections
from skyspeck.core.progress import log
from skyspeck.geo.raster.gdal import FAULTS, cause, opened

_GRID_PATH = re.compile(r"(grids|PARAMETERFILE|\+init)[^\]]*[/\\]", re.IGNORECASE)


@dataclass(frozen=True)
class Georeference:
    path: Path
    crs: Any
    transform: Any
    """An affine transform, or ground control points."""

    @classmethod
    def of(cls, path: Path) -> Self | None:
        """As GDAL and QGIS see it. None, with a note, where that gives no place on Earth."""
        with opened(path, sidecars=True) as dataset:
            transform, crs = dataset.transform, dataset.crs
            if transform.is_identity or transform.is_degenerate:
                transform, crs = dataset.gcps
        if not transform:
            lack = "has no map coordinates"
        elif not crs or not (crs.is_projected or crs.is_geographic):
            lack = "has no coordinate system on Earth (assign one with gdal_edit -a_srs)"
        elif _GRID_PATH.search(crs.to_wkt()):
            lack = "has a coordinate system that points to another file, which is not followed"
        else:
            return cls(path, crs, transform)
        log.warning("note: %s: %s, so its objects get no position", path, lack)
        return None

    def locate(self, found: Detections) -> Detections:
        boxes = found.boxes.astype(float)
        corners = boxes[:, [0, 1, 0, 3, 2, 3, 2, 1]].reshape(-1, 4, 2)
        points = np.concatenate([centres(boxes)[:, None], corners], 1)
        try:
            places = self._places(points.reshape(-1, 2)).reshape(-1, 5, 2)
        except FAULTS as error:
            why = f"its coordinates cannot be turned into latitude and longitude ({cause(error)})"
            log.warning("note: %s: %s", self.path, why)
            return found
        known = np.isfinite(places).all((1, 2)) & (np.abs(places[..., 0]) <= 90).all(1)
        if not known.all():
            log.warning("note: %s: its coordinates do not fit its coordinate system", self.path)
        places[~known] = np.nan
        places[..., 1] = (places[..., 1] + 180) % 360 - 180
        return replace(found, positions=places[:, 0], outlines=places[:, 1:])

    def _places(self, points: Floats) -> Floats:
        if not len(points):
            return points
        xs, ys = rasterio.transform.xy(self.transform, points[:, 1], points[:, 0], offset="ul")
        lons, lats = rasterio.warp.transform(self.crs, "EPSG:4326", xs, ys)
        return np.column_stack([lats, lons])
