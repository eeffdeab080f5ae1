"""`skyspeck import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from skyspeck.cli.options import Overwrite
from skyspeck.core.errors import require_torch


def command(
    checkpoint: Annotated[Path, Argument(help="A .pt detection checkpoint of Ultralytics.")],
    out: Annotated[Path, Option(help="The .safetensors file to write.")],
    size: Annotated[
        int | None, Option(help="The long side to resize pictures to. Default: that of training.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert weights trained with Ultralytics, without running code from the file."""
    require_torch("importing")
    from skyspeck.export.importer import import_model

    card = import_model(checkpoint, out, size=size, overwrite=overwrite)
    print(f"Wrote {out}: {card.arch}, {len(card.classes)} classes, at {card.view.size} px.")
    print(card.terms)
