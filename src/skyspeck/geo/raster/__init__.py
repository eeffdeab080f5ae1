"""GeoTIFFs of any size, read by windows. Importing this needs the `geo` extra."""

from skyspeck.geo.raster.reader import Raster, open_raster

__all__ = ["Raster", "open_raster"]
