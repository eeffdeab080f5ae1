"""`skyspeck convert`."""

from typing import Annotated

from typer import Exit, Option

from skyspeck.cli.options import Data, OutFolder, Overwrite


def command(
    data: Data,
    format: Annotated[str, Option("--format", "--to", help="yolo or coco.")] = "yolo",
    out: OutFolder = None,
    make_val: Annotated[
        bool, Option("--make-val", help="If there is no val split, hold out whole clips as one.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a data set, or a mix of several, in YOLO or COCO form."""
    from skyspeck.jobs.convert import convert_dataset

    done = convert_dataset(data, out, format=format, make_val=make_val, overwrite=overwrite)
    for name, counts in done.splits.items():
        print(f"{name}: {counts.images:,} images, {counts.boxes:,} boxes")
    regions = sum(counts.ignored_regions for counts in done.splits.values())
    if regions and format.lower() == "yolo":
        print(f"{regions:,} ignored regions are under labels/*/ignored, which only skyspeck reads")
    print(f"Wrote {done.folder}")
    if any(problem.unreadable for problem in done.problems):
        raise Exit(1)
