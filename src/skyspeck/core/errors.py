"""The one exception that callers need to catch."""

import importlib.util


class SkyspeckError(Exception):
    """A mistake in the input, said in a line or two that name the file and the cause."""


def has_torch() -> bool:
    """Whether the `train` extra is installed."""
    return all(map(importlib.util.find_spec, ("torch", "safetensors", "onnx", "filelock")))


def require_torch(purpose: str) -> None:
    """Stop with the install command when the `train` extra is missing."""
    if not has_torch():
        raise SkyspeckError(
            f"{purpose} needs the 'train' extra: run pip install \".[train]\" in skyspeck's folder"
        )
