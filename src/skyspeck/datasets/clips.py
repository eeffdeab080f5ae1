"""Makes a validation split in which no clip has frames on both sides."""

import os
import re
import zlib
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample

VAL_SHARE = 0.2
_LEAST_PART = 0.125
"""Of the wanted share. Fewer images than this make no val split."""
_ENOUGH_FOLDERS = 5
_ROBOFLOW_TAIL = re.compile(r"(_[a-z]{3,4})?\.rf\.\w+$", re.IGNORECASE)
_VISDRONE_NAME = re.compile(r"(\d{7})_(\d{5})_d_\d{7}")
_LAST_NUMBER = re.compile(r"(.*?)(\d*)\D*")
_CAMERAS_OF_ONE_SCENE = {"ir", "rgb", "infrared", "visible"}


def hold_out(
    samples: Sequence[Sample], source: Path, share: float = VAL_SHARE
) -> tuple[list[Sample], list[Sample]]:
    """Train and val. The choice rests on names alone, so every command makes the same one."""
    if len(samples) < 2:
        raise SkyspeckError(f"{source}: has no val split, and too few images to make one")
    clips = _clips(samples)
    by_class: dict[int, list[list[Sample]]] = {}
    for clip in clips:
        classes = np.concatenate([sample.classes for sample in clip])
        by_class.setdefault(int(np.bincount(classes + 1, minlength=1).argmax()), []).append(clip)
    # Choosing within each class keeps a class that has few clips on both sides.
    held = {sample for group in by_class.values() for sample in _choose(group, share)}
    if len(held) < _LEAST_PART * share * len(samples) or not _any_labelled(held, samples):
        return _cut(samples, [max(group, key=len) for group in by_class.values()], source, share)
    log.info("%s: has no val split; holding out %d images, as whole clips", source, len(held))
    return [s for s in samples if s not in held], [s for s in samples if s in held]


def place_in_clip(sample: Sample) -> tuple[str, int]:
    """The name of the sample's clip within its folder, and its position in that clip."""
    stem = _ROBOFLOW_TAIL.sub("", sample.path.stem)
    if sample.frame is not None:
        return "" if stem.lower() in _CAMERAS_OF_ONE_SCENE else stem, sample.frame
    match = _VISDRONE_NAME.fullmatch(stem) or _LAST_NUMBER.fullmatch(stem)
    return (match[1], int(match[2])) if match and match[2] else (stem, 0)


def _clips(samples: Sequence[Sample]) -> list[list[Sample]]:
    """In an order that is shuffled, and the same wherever the data set lies."""
    # A folder for each flight or sequence is the surest sign of a clip.
    folders = {sample.path.parent for sample in samples}
    by_folder = len(folders) >= _ENOUGH_FOLDERS
    levels = zip(*(folder.parts for folder in folders), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    clips: dict[str, list[Sample]] = {}
    for sample in samples:
        name = "" if by_folder else place_in_clip(sample)[0]
        clips.setdefault("/".join([*sample.path.parts[shared:-1], name]), []).append(sample)
    return [clips[key] for key in sorted(clips, key=lambda key: zlib.crc32(os.fsencode(key)))]


def _choose(clips: list[list[Sample]], share: float) -> Iterable[Sample]:
    if len(clips) < 2:
        return []
    wanted = share * sum(map(len, clips))
    chosen: list[Sample] = []
    for clip in clips:
        if len(chosen) + len(clip) / 2 <= wanted:
            chosen += clip
    others = [clip for clip in clips if clip[0] not in chosen]
    if len(chosen) < _LEAST_PART * wanted and len(others) > 1:
        return chosen + min(others, key=len)
    return chosen


def _any_labelled(held: Iterable[Sample], samples: Sequence[Sample]) -> bool:
    """Whether `held` has objects to score, or the set has none to give it."""
    return any(len(s.boxes) for s in held) or not any(len(s.boxes) for s in samples)


def _cut(
    samples: Sequence[Sample], sequences: list[list[Sample]], source: Path, share: float
) -> tuple[list[Sample], list[Sample]]:
    """Hold out the end of each sequence. A gap keeps neighbouring frames from straddling it."""
    val: list[Sample] = []
    withheld: set[Sample] = set()
    for sequence in (sequence for sequence in sequences if len(sequence) > 1):
        ordered = sorted(sequence, key=place_in_clip)
        count = max(1, round(share * len(ordered)))
        val += ordered[-count:]
        withheld.update(ordered[-count - min(len(ordered) // 50, 50) :])
    if not val:
        raise SkyspeckError(f"{source}: has no val split, and too few images to make one")
    log.warning(
        f"{source}: has no val split, and each class is numbered as one sequence; holding out "
        f"{len(val)} images from the ends. If they show the same scenes as the rest, scores will "
        "be too high"
    )
    train = (sample for sample in samples if sample not in withheld)
    return sorted(train, key=lambda sample: (sample.path.parent, place_in_clip(sample))), val
