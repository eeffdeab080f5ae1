"""`skyspeck detect`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from skyspeck.cli.options import (
    MODEL_HELP,
    AsJson,
    Conf,
    Device,
    Fov,
    GpsOrder,
    HeadChoice,
    Height,
    OutFolder,
    Overwrite,
    Pitch,
    Roll,
    Size,
    Tile,
    Yaw,
    parse_bands,
    parse_tile,
)

if TYPE_CHECKING:
    from skyspeck.jobs.detect import DetectionRun


def print_outcome(run: "DetectionRun") -> None:
    counts = ", ".join(f"{name} {count:,}" for name, count in run.counts.most_common())
    print(f"{run.summary}: {counts}" if counts else run.summary)
    print(f"Results: {run.detections}")
    if run.geojson:
        print(f"Map: {run.geojson}")
    if run.pictures:
        print(f"Pictures: {run.pictures}")
        print(f"Open in a browser: {run.report}")


def command(
    sources: Annotated[list[Path], Argument(help="Images, videos, GeoTIFFs, or folders.")],
    model: Annotated[str, Option(help=MODEL_HELP)] = "aerial",
    out: OutFolder = None,
    conf: Conf = None,
    size: Size = None,
    tile: Tile = None,
    formats: Annotated[
        list[str] | None,
        Option("--format", help="Also write csv, yolo, coco or visdrone. May be repeated."),
    ] = None,
    no_pictures: Annotated[
        bool, Option("--no-pictures", help="Write no pictures, videos or report.")
    ] = False,
    device: Device = None,
    head: HeadChoice = None,
    height: Height = None,
    fov: Fov = None,
    yaw: Yaw = None,
    pitch: Pitch = None,
    roll: Roll = None,
    gps_order: GpsOrder = None,
    bands: Annotated[
        str | None,
        Option(metavar="R,G,B", help="A raster's bands to look at, or one. Default: its colours."),
    ] = None,
    raster_scale: Annotated[
        float | None,
        Option(min=0.001, max=16, help="Resize rasters by this factor for the model."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find objects in images, videos and GeoTIFFs."""
    from skyspeck.geo import Overrides
    from skyspeck.infer.detector import Detector
    from skyspeck.jobs.detect import detect_files
    from skyspeck.jobs.formats import choose_formats
    from skyspeck.jobs.sources import find_sources

    # Mistakes in these are refused before the model loads.
    files, chosen = find_sources(sources, out), choose_formats(formats or ())
    camera, chosen_bands = Overrides(height, fov, yaw, pitch, roll, gps_order), parse_bands(bands)
    detector = Detector(
        model, conf=conf, size=size, tile=parse_tile(tile), device=device, head=head
    )
    run = detect_files(
        files,
        detector,
        out,
        formats=chosen,
        pictures=not no_pictures,
        overwrite=overwrite,
        camera=camera,
        bands=chosen_bands,
        raster_scale=raster_scale,
    )
    if as_json:
        print(json.dumps(run.to_json()))
    else:
        print_outcome(run)
    if run.errors:
        raise Exit(1)
