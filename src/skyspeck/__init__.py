"""Finds tiny objects in drone work. Each name is imported on first use, so start-up stays short."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skyspeck.core.card import ModelCard as ModelCard
    from skyspeck.core.detections import Detections as Detections
    from skyspeck.core.errors import SkyspeckError as SkyspeckError
    from skyspeck.datasets import Dataset as Dataset
    from skyspeck.datasets import open_dataset as open_dataset
    from skyspeck.datasets.synth import synthesize as synthesize
    from skyspeck.export.importer import import_model as import_model
    from skyspeck.export.int8 import export_int8 as export_int8
    from skyspeck.export.onnx import export_model as export_model
    from skyspeck.infer.detector import Detector as Detector
    from skyspeck.jobs.bench import bench_model as bench_model
    from skyspeck.jobs.check import check_dataset as check_dataset
    from skyspeck.jobs.convert import convert_dataset as convert_dataset
    from skyspeck.jobs.demo import run_demo as run_demo
    from skyspeck.jobs.detect import detect_files as detect_files
    from skyspeck.jobs.evaluate import score_dataset as score_dataset
    from skyspeck.jobs.rasters import detect_raster as detect_raster
    from skyspeck.jobs.track import track_video as track_video
    from skyspeck.media.streams import Connection as Connection
    from skyspeck.models.costs import arch_costs as arch_costs
    from skyspeck.prune.job import prune_model as prune_model
    from skyspeck.studies.runner import run_study as run_study
    from skyspeck.train.job import train_model as train_model
    from skyspeck.train.recipe import Recipe as Recipe
    from skyspeck.video import follow as follow

_HOMES = {
    "Detections": "core.detections",
    "Detector": "infer.detector",
    "ModelCard": "core.card",
    "SkyspeckError": "core.errors",
    "Dataset": "datasets",
    "open_dataset": "datasets",
    "check_dataset": "jobs.check",
    "convert_dataset": "jobs.convert",
    "synthesize": "datasets.synth",
    "detect_files": "jobs.detect",
    "detect_raster": "jobs.rasters",
    "track_video": "jobs.track",
    "Connection": "media.streams",
    "bench_model": "jobs.bench",
    "run_demo": "jobs.demo",
    "score_dataset": "jobs.evaluate",
    "import_model": "export.importer",
    "export_int8": "export.int8",
    "export_model": "export.onnx",
    "arch_costs": "models.costs",
    "prune_model": "prune.job",
    "run_study": "studies.runner",
    "train_model": "train.job",
    "Recipe": "train.recipe",
    "follow": "video",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'skyspeck' has no attribute {name!r}")
    return getattr(import_module(f"skyspeck.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
