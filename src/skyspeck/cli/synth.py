"""`skyspeck synth`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from skyspeck.cli.options import OutFolder, Overwrite, Seed, parse_pair


def command(
    out: OutFolder = None,
    images: Annotated[int, Option(help="How many images, train and val together.")] = 1000,
    size: Annotated[str, Option(metavar="WxH", help="Width and height.")] = "640x512",
    videos: Annotated[int, Option(help="How many videos.")] = 0,
    frames: Annotated[int, Option(help="Frames in each video, at 30 a second.")] = 90,
    backgrounds: Annotated[
        Path | None,
        Option(
            help="A picture or folder with nothing flying in it, or a labelled data set, "
            "whose objects are painted over."
        ),
    ] = None,
    objects: Annotated[
        Path | None, Option(metavar="DATA", help="A labelled data set to cut real objects from.")
    ] = None,
    real_share: Annotated[
        float, Option(help="With --objects, the share of objects that are real.")
    ] = 0.5,
    object_sizes: Annotated[
        str, Option(metavar="MIN-MAX", help="The range of an object's long side, in pixels.")
    ] = "6-80",
    most_objects: Annotated[int, Option(help="The most objects in one image.")] = 5,
    in_front: Annotated[
        float | None,
        Option(
            help="The share of objects put in front of the busiest background.",
            show_default="by class",
        ),
    ] = None,
    clutter: Annotated[
        float, Option(help="The share of images filled with dense clutter and decoys.")
    ] = 0,
    camera: Annotated[str, Option(help="ordinary, soft or varied.")] = "ordinary",
    margin: Annotated[
        float, Option(help="Widen boxes by this many pixels a side, to match loose labels.")
    ] = 0,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Make labelled images and videos of drones, birds, airplanes and helicopters."""
    from skyspeck.datasets.synth import synthesize

    folder = synthesize(
        out,
        images=images,
        size=parse_pair("--size", size, "640x512"),
        videos=videos,
        frames=frames,
        backgrounds=backgrounds,
        object_sizes=parse_pair("--object-sizes", object_sizes, "6-80"),
        objects=objects,
        real_share=real_share,
        most_objects=most_objects,
        in_front=in_front,
        clutter=clutter,
        camera=camera,
        margin=margin,
        seed=seed,
        overwrite=overwrite,
    )
    print(f"Wrote {images} images and {videos} videos to {folder}")
