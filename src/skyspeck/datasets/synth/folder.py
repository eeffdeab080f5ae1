"""Writes scenes as a YOLO data set, and clips as videos with a label file each."""

import csv
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from skyspeck.core.arrays import Pixels
from skyspeck.core.boxes import clip, to_xywh
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder
from skyspeck.core.progress import log, tracked
from skyspeck.core.threads import threaded_map
from skyspeck.datasets.synth.flyers import NAMES
from skyspeck.datasets.synth.scenes import (
    FRAME_RATE,
    OBJECT_SIZES,
    Scene,
    check_sizes,
    make_clip,
    make_scene,
)
from skyspeck.datasets.writers import yolo_text
from skyspeck.media.images import IMAGE_SUFFIXES, find_files, image_size, read_image, write_image
from skyspeck.media.video import VideoWriter

_PARTS = ("train", "val", "clip")
_OUR_FILE = re.compile(rf"synth_({'|'.join(_PARTS)})_\d{{6,}}\.(jpg|txt|mp4|csv)")
_VAL_SHARE = 0.15
_MOST_IMAGES = 10_000_000


def synthesize(
    out: str | Path | None,
    *,
    images: int = 1000,
    size: tuple[int, int] = (640, 512),
    videos: int = 0,
    frames: int = 90,
    backgrounds: str | Path | None = None,
    object_sizes: tuple[float, float] = OBJECT_SIZES,
    margin: float = 0,
    seed: int = 0,
    overwrite: bool = False,
) -> Path:
    """Write a labelled data set into `out` (None: a new folder under runs/), and return the folder.

    `images` counts train and val together. `size` is width and height. `backgrounds` is a picture,
    or a folder of pictures, with nothing flying in them. `margin` widens each box by that many
    pixels a side, to match data whose boxes are loose.
    """
    check_sizes(size, object_sizes)
    _check_counts(images, videos, frames, margin, seed)
    pictures = _find_backgrounds(Path(backgrounds)) if backgrounds is not None else []
    folder = output_folder(out, "synth", overwrite)

    counts = dict(
        zip(_PARTS, (images - _val_count(images), _val_count(images), videos), strict=True)
    )
    background_for = _dealer(pictures, counts)

    def widened(scene: Scene) -> Scene:
        boxes = clip(scene.boxes + margin * np.array([-1, -1, 1, 1], np.float32), *size)
        return Scene(scene.pixels, boxes, scene.classes, scene.tracks)

    # Earlier results are touched only once the new ones are whole.
    with TemporaryDirectory(prefix=".synth-", dir=folder) as scratch:

        def write(job: tuple[str, int]) -> None:
            part, index = job
            key, name = (seed, _PARTS.index(part), index), f"synth_{part}_{index:06d}"
            background = background_for(part, index)
            if part == "clip":
                scenes = make_clip(
                    key, size, frames, background=background, object_sizes=object_sizes
                )
                _write_clip(Path(scratch), name, map(widened, scenes))
            else:
                scene = make_scene(key, size, background=background, object_sizes=object_sizes)
                _write_scene(Path(scratch), part, name, widened(scene))

        jobs = ((part, index) for part, count in counts.items() for index in range(count))
        for _ in tracked(threaded_map(write, jobs), "Drawing", images + videos):
            pass
        if images:
            layout = {"train": "images/train", "val": "images/val", "names": dict(enumerate(NAMES))}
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
    for name, (value, least, most) in limits.items():
        if not least <= value <= most:
            raise SkyspeckError(f"{name} {value}: must be from {least} to {most:,}")


def _val_count(total: int) -> int:
    return min(max(round(total * _VAL_SHARE), 1), total)


def _find_backgrounds(path: Path) -> list[Path]:
    if not path.exists():
        raise SkyspeckError(f"{path}: no such file or folder")
    found = find_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    # Our own earlier output holds objects, which would now go unlabelled.
    pictures = [picture for picture in found if not _OUR_FILE.fullmatch(picture.name)]
    if not pictures:
        raise SkyspeckError(f"{path}: holds no pictures to use as backgrounds")
    for picture in pictures:
        image_size(picture)  # Refuses a wrong file before any work is done.
    if len(pictures) == 1:
        log.warning(f"{path}: train and val share this one picture, so val scores will flatter")
    return pictures


def _dealer(pictures: list[Path], counts: dict[str, int]) -> Callable[[str, int], Pixels | None]:
    """Deals each part its pictures in runs, so that each is decoded about once."""
    # Neighbours by name tend to look alike, so val takes a block and not a scatter.
    first_val = len(pictures) - _val_count(len(pictures))
    train, val = pictures[:first_val] or pictures, pictures[first_val:]
    read = lru_cache(maxsize=4)(read_image)

    def background_for(part: str, index: int) -> Pixels | None:
        own = train if part == "train" else val
        return read(own[index * len(own) // counts[part]]) if own else None

    return background_for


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
            if _OUR_FILE.fullmatch(old.name):
                old.unlink()
    for new in list(scratch.rglob("*.*")):
        new.replace(_new_file(folder / new.parent.relative_to(scratch), new.name))
