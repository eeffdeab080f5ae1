"""`skyspeck track`."""

import json
import os
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from skyspeck.cli import options
from skyspeck.core.errors import SkyspeckError

if TYPE_CHECKING:
    from skyspeck.jobs.track_run import TrackingRun

POLYGON = "[NAME=]X1,Y1,X2,Y2[,...]"


def _print_outcome(run: "TrackingRun") -> None:
    counts = ", ".join(f"{name} {count:,}" for name, count in run.counts.most_common())
    print(f"{run.summary}: {counts}" if counts else run.summary)
    for place, direction, label, count in run.crossings:
        if count:
            print(f"{place}, {direction}: {label} {count:,}")
    paths = {"Results": run.folder, "Map": run.geojson, "Open in a browser": run.report}
    for title, path in paths.items():
        if path:
            print(f"{title}: {path}")


def command(
    # A list, or the parser's complaint about a second word would print its password.
    source: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE",
            help="A video file, a webcam's number, or an rtsp:// or http:// address. "
            "Default: $SKYSPECK_SOURCE.",
        ),
    ] = None,
    model: Annotated[str, Option(help=options.MODEL_HELP)] = "aerial",
    out: options.OutFolder = None,
    conf: Annotated[
        float | None,
        Option(help="The score that starts a track, from 0 to 1. Default: the model's own."),
    ] = None,
    duration: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop after this much video.")
    ] = None,
    event_class: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Raise events only for this class. May be repeated."),
    ] = None,
    mask: Annotated[
        list[str] | None,
        Option(metavar=POLYGON, help="Ignore what is in this rectangle or polygon, in pixels."),
    ] = None,
    line: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]X1,Y1,X2,Y2", help="Count the crossings of this line."),
    ] = None,
    zone: Annotated[
        list[str] | None,
        Option(metavar=POLYGON, help="Count what enters and leaves this rectangle or polygon."),
    ] = None,
    webhook: Annotated[
        str | None,
        Option(metavar="URL", envvar="SKYSPECK_WEBHOOK", help="POST each event there, as JSON."),
    ] = None,
    formats: Annotated[
        list[str] | None,
        Option("--format", help="Also write mot, csv, yolo, coco or visdrone. May be repeated."),
    ] = None,
    no_pictures: Annotated[
        bool, Option("--no-pictures", help="Write no video, snapshots or report.")
    ] = False,
    no_video: Annotated[
        bool, Option("--no-video", help="Write no video, but snapshots and the report.")
    ] = False,
    look_everywhere: Annotated[
        bool, Option("--look-everywhere", help="Search every frame whole, moving or not.")
    ] = False,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="Reconnect to a stream that is silent this long.")
    ] = 5,
    any_certificate: Annotated[
        bool, Option("--any-certificate", help="Accept a stream's unverified TLS certificate.")
    ] = False,
    webcam_size: Annotated[
        str | None, Option(metavar="WxH", help="Ask a webcam for this size.")
    ] = None,
    height: options.Height = None,
    fov: options.Fov = None,
    yaw: options.Yaw = None,
    pitch: options.Pitch = None,
    roll: options.Roll = None,
    gps_order: options.GpsOrder = None,
    size: options.Size = None,
    tile: options.Tile = None,
    device: options.Device = None,
    head: options.HeadChoice = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Follow objects in a video, webcam or stream, with events, counts and map positions."""
    from skyspeck.core.stopping import stop_on_signals
    from skyspeck.geo import Overrides
    from skyspeck.infer.detector import Detector
    from skyspeck.jobs.track import track_video
    from skyspeck.media.streams import Connection

    source = source or [os.environ.get("SKYSPECK_SOURCE", "")]
    if len(source) > 1 or not source[0]:
        raise SkyspeckError("give one video, webcam or address; put one with spaces in quotes")
    connection = Connection(timeout, any_certificate, webcam_size)
    camera = Overrides(height, fov, yaw, pitch, roll, gps_order)
    detector = Detector(
        model, conf=conf, size=size, tile=options.parse_tile(tile), device=device, head=head
    )
    with stop_on_signals() as stop:
        run = track_video(
            source[0],
            detector,
            out,
            duration=duration,
            event_classes=event_class or (),
            masks=mask or (),
            lines=line or (),
            zones=zone or (),
            webhook=webhook,
            camera=camera,
            connection=connection,
            formats=formats or (),
            pictures=not no_pictures,
            video=not no_video,
            gate=not look_everywhere,
            overwrite=overwrite,
            stop=stop,
        )
    if as_json:
        print(json.dumps(run.to_json()))
    else:
        _print_outcome(run)
    if run.errors:
        raise Exit(1)
    # A signal is how a live run normally ends, but it leaves a recording unfinished.
    if stop.signal and not run.live:
        raise Exit(128 + stop.signal)
