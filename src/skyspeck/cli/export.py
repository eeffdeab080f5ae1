"""`skyspeck export`."""

import json
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from skyspeck.cli.options import AsJson, HeadChoice, Overwrite
from skyspeck.core.errors import SkyspeckError, require_torch


def command(
    weights: Annotated[str, Argument(help="A .safetensors file, or aerial or sky.")],
    out: Annotated[Path, Option(help="The .onnx file to write.")],
    size: Annotated[
        str | None,
        Option(metavar="N|HxW", help="The long side to resize pictures to, or one fixed shape."),
    ] = None,
    head: HeadChoice = None,
    half: Annotated[bool, Option("--half", help="Store the weights in float16.")] = False,
    int8: Annotated[
        bool, Option("--int8", help="Compute in 8-bit integers. Needs --data.")
    ] = False,
    data: Annotated[
        Path | None, Option(help="Calibrate int8 on its train split, and score it on val.")
    ] = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as one ONNX file, checked against PyTorch."""
    if int8 != (data is not None):
        raise SkyspeckError("--int8 and --data go together: the data set calibrates and scores it")
    shape = _parse_size(size)
    require_torch("exporting")
    if data:
        from skyspeck.export.int8 import export_int8

        steps = export_int8(weights, out, data, size=shape, head=head, overwrite=overwrite)
        figures, text = steps.to_json(), f"{steps}\n\nWrote {out}"
    else:
        from skyspeck.export.onnx import export_model

        error = export_model(weights, out, size=shape, head=head, half=half, overwrite=overwrite)
        figures = {"error": error}
        text = f"Wrote {out}. Its outputs match PyTorch's to {error:.1g} of their range."
    print(json.dumps(figures, indent=2) if as_json else text)


def _parse_size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    if not (parts := re.fullmatch(r"\s*(\d+)\s*(?:[xX\u00d7,]\s*(\d+)\s*)?", text)):
        raise SkyspeckError(f"--size {text}: give a long side such as 640, or HxW such as 384x640")
    return (int(parts[1]), int(parts[2])) if parts[2] else int(parts[1])
