"""Finds a model's file from a path or from the name of a bundled model."""

from pathlib import Path

from skyspeck.core.errors import SkyspeckError

FOLDER = Path(__file__).parents[1] / "bundled"
NAMES = ("aerial", "sky")
WEIGHTS, EXPORTED = ".safetensors", ".onnx"


def model_file(model: str | Path, bundled_suffix: str) -> Path:
    """Each bundled model comes as weights and as an export; `bundled_suffix` picks one."""
    bundled = isinstance(model, str) and model.lower() in NAMES
    path = FOLDER / f"{model}{bundled_suffix}".lower() if bundled else Path(model)
    if path.suffix.lower() == ".pt":
        raise SkyspeckError(
            f"{path}: convert an Ultralytics checkpoint with `skyspeck import` first"
        )
    if path.suffix.lower() not in (WEIGHTS, EXPORTED):
        raise SkyspeckError(
            f"unknown model '{model}'; give {', '.join(NAMES)}, or a {WEIGHTS} or {EXPORTED} file"
        )
    if not path.is_file():
        raise SkyspeckError(f"{path}: no such file")
    return path
