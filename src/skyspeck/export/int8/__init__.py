"""Export in 8-bit integers, calibrated and scored on the user's data."""

from skyspeck.export.int8.job import export_int8

__all__ = ["export_int8"]
