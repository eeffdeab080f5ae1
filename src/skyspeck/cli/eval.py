"""`skyspeck eval`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from skyspeck.cli import options


def command(
    data: options.Data,
    model: Annotated[str | None, Option(help=f"{options.MODEL_HELP} Default: aerial.")] = None,
    results: Annotated[
        Path | None,
        Option(help="Score saved detections: VisDrone, UAVDT or YOLO text, COCO or JSON Lines."),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="MODEL|RESULTS", help="A second one to compare with.")
    ] = None,
    split: Annotated[
        str | None, Option(help="train, val or test. Default: val, or else test.")
    ] = None,
    protocol: options.Protocol = "coco",
    out: Annotated[
        Path | None, Option(help="Write report.html and scores.json to this folder.")
    ] = None,
    size: options.Size = None,
    tile: options.Tile = None,
    head: options.HeadChoice = None,
    device: options.Device = None,
    first_category: Annotated[
        int | None,
        Option(min=0, help="The category_id of the data's first class, in bare COCO results."),
    ] = None,
    as_json: options.AsJson = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model, or saved detections, against a data set's labels."""
    from skyspeck.jobs.evaluate import score_dataset
    from skyspeck.report.evaluation_tables import as_text

    evaluation = score_dataset(
        data,
        model,
        results=results,
        against=against,
        split=split,
        protocol=protocol,
        size=size,
        tile=options.parse_tile(tile),
        head=head,
        device=device,
        first_category=first_category,
        out=out,
        overwrite=overwrite,
    )
    print(json.dumps(evaluation.to_json(), indent=2) if as_json else as_text(evaluation))
    if evaluation.errors:
        raise Exit(1)
