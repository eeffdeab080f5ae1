"""Writes scenes as a YOLO data set, and clips as videos with a label file each."""

import csv
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from skyspeck.core.boxes import clip, to_xywh
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder
from skyspeck.core.progress import tracked
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.datasets.synth.cutouts import Cutout
from skyspeck.datasets.synth.flyers import NAMES
from skyspeck.datasets.synth.scenes import (
    FRAME_RATE,
    OBJECT_SIZES,
    Scene,
    check_sizes,
    make_clip,
    make_scene,
)
from skyspeck.datasets.synth.sources import (
    OUR_FILE,
    Dealer,
    find_backgrounds,
    find_cutouts,
    find_textures,
    train_and_val,
    val_count,
)
from skyspeck.datasets.synth.style import Style, check_ranges
from skyspeck.datasets.writers import yolo_text
from skyspeck.media.images import write_image
from skyspeck.media.video import VideoWriter

_PARTS = ("train", "val", "clip")
_MOST_IMAGES = 10_000_000


def synthesize(
    out: str | Path | None,
    *,
    images: int = 1000,
    size: tuple[int, int] = (640, 512),
    videos: int = 0,
    frames: int = 90,
    backgrounds: str | Path | None = None,
    objects: str | Path | None = None,
    real_share: float = 0.5,
    object_sizes: tuple[float, float] = OBJECT_SIZES,
    most_objects: int = 5,
    in_front: float | None = None,
    clutter: float = 0,
    camera: str = "ordinary",
    margin: float = 0,
    seed: int = 0,
    overwrite: bool = False,
) -> Path:
    """Write a labelled data set into `out` (None: a new folder under runs/), and return the folder.

    `images` counts train and val together. `size` is width and height. `backgrounds` is a picture,
    or a folder of pictures, with nothing flying in them, or a data set, whose objects are painted
    over. `objects` is a data set to cut `real_share` of the objects from. Of a data set, only the
    train split is used. `in_front` is the share of objects put before the busiest background (None:
    by class), and `clutter` the share of images filled with dense clutter. `camera` is "ordinary",
    "soft" or "varied". `margin` widens each box by that many pixels a side, to match loose labels.
    """
    check_sizes(size, object_sizes)
    _check_counts(images, videos, frames, margin, seed)
    style = Style(most_objects, in_front, clutter, camera, real_share)
    pictures, credit = ([], "") if backgrounds is None else find_backgrounds(Path(backgrounds))
    cutouts, more = ({}, "") if objects is None else find_cutouts(Path(objects), object_sizes)
    terms = "\n".join(dict.fromkeys(filter(None, [credit, more])))
    folder = output_folder(out, "synth", overwrite)

    counts = dict(zip(_PARTS, (images - val_count(images), val_count(images), videos), strict=True))
    shares = _shared_out(style, pictures, cutouts, counts)

    def widened(scene: Scene) -> Scene:
        boxes = clip(scene.boxes + margin * np.array([-1, -1, 1, 1], np.float32), *size)
        return Scene(scene.pixels, boxes, scene.classes, scene.tracks)

    # Earlier results are touched only once the new ones are whole.
    with TemporaryDirectory(prefix=".synth-", dir=folder) as scratch:

        def write(job: tuple[str, int]) -> None:
            part, index = job
            key, name = (seed, _PARTS.index(part), index), f"synth_{part}_{index:06d}"
            own, dealer = shares[part]
            background = dealer.background(index)
            if part == "clip":
                scenes = make_clip(
                    key, size, frames, background=background, object_sizes=object_sizes, style=own
                )
                _write_clip(Path(scratch), name, map(widened, scenes))
            else:
                scene = make_scene(
                    key, size, background=background, object_sizes=object_sizes, style=own
                )
                _write_scene(Path(scratch), part, name, widened(scene))

        jobs = ((part, index) for part, count in counts.items() for index in range(count))
        for _ in tracked(threaded_map(write, jobs), "Drawing", images + videos):
            pass
        if images:
            layout = {"train": "images/train", "val": "images/val", "names": dict(enumerate(NAMES))}
            layout |= {"terms": terms} if terms else {}
            Path(scratch, "data.yaml").write_text(yaml.safe_dump(layout, sort_keys=False))
        _move_in(Path(scratch), folder)
    return folder


def _check_counts(images: int, videos: int, frames: int, margin: float, seed: int) -> None:
    if not (2 <= images <= _MOST_IMAGES or (images == 0 and videos > 0)):
        raise SkyspeckError(
            f"images {images}: ask for 2 (one each for train and val) to {_MOST_IMAGES:,}, "
            "or for 0 and some videos"
        )
    limits = {
        "videos": (videos, 0, 100_000),
        "frames": (frames, 1, 100_000),
        "margin": (margin, 0, 100),
        "seed": (seed, 0, 2**64),
    }
    check_ranges(limits)


def _shared_out(
    style: Style, pictures: list[Sample], cutouts: dict[int, list[Cutout]], counts: dict[str, int]
) -> dict[str, tuple[Style, Dealer]]:
    """For each part that has scenes, its own real objects and backgrounds. Videos use val's."""
    shares = {}
    for part, count in counts.items():
        if count:
            side = part != "train"
            own = train_and_val(pictures)[side]
            real = {kind: train_and_val(found)[side] for kind, found in cutouts.items()}
            textures = find_textures(own) if style.clutter else []
            shares[part] = replace(style, cutouts=real, textures=textures), Dealer(own, count)
    return shares


def _new_file(folder: Path, name: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def _write_scene(root: Path, split: str, name: str, scene: Scene) -> None:
    write_image(_new_file(root / "images" / split, f"{name}.jpg"), scene.pixels, quality=95)
    height, width = scene.pixels.shape[:2]
    rows = yolo_text(scene.boxes, scene.classes, width, height)
    _new_file(root / "labels" / split, f"{name}.txt").write_text(rows)


def _write_clip(root: Path, name: str, scenes: Iterable[Scene]) -> None:
    path = _new_file(root / "videos", f"{name}.mp4")
    with VideoWriter(path) as video, path.with_suffix(".csv").open("w", newline="") as file:
        labels = csv.writer(file, lineterminator="\n")
        labels.writerow(["frame", "class", "x", "y", "w", "h", "track"])
        for index, scene in enumerate(scenes):
            video.write(scene.pixels, index / FRAME_RATE)
            # In this label format the first pixel is (1, 1).
            boxes = (to_xywh(scene.boxes) + np.array([1.0, 1, 0, 0])).round(2).tolist()
            for kind, box, track in zip(scene.classes, boxes, scene.tracks, strict=True):
                labels.writerow([index, NAMES[kind], *box, track])


def _move_in(scratch: Path, folder: Path) -> None:
    """Replace the files of an earlier run, and leave every other file alone."""
    for pattern in ("images/*/synth_*", "labels/*/synth_*", "videos/synth_*"):
        for old in list(folder.glob(pattern)):
            if OUR_FILE.fullmatch(old.name):
                old.unlink()
    for new in list(scratch.rglob("*.*")):
        new.replace(_new_file(folder / new.parent.relative_to(scratch), new.name))
