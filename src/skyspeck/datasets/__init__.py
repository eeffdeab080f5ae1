"""Labelled data in the formats that its makers ship."""

from skyspeck.datasets.builder import Problem
from skyspeck.datasets.dataset import Dataset
from skyspeck.datasets.recognise import open_dataset

__all__ = ["Dataset", "Problem", "open_dataset"]
