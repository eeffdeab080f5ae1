"""One picture that shows whether a data set's labels sit where they should."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from skyspeck.core.arrays import Pixels
from skyspeck.core.boxes import sizes
from skyspeck.core.sample import Sample
from skyspeck.media.draw import draw_boxes
from skyspeck.media.images import resize, write_image
from skyspeck.media.lettering import caption_plate
from skyspeck.media.palette import colour
from skyspeck.media.samples import read_sample
from skyspeck.report.page import crop_around

_WIDTH = 1920
_CELL = 480
_CROP = 120
_MOST_CLASSES = 20
_PAPER = (235, 235, 235)
_IGNORED_SHADE = 0.4


def write_contact_sheet(
    path: Path,
    splits: Mapping[str, Sequence[Sample]],
    names: Sequence[str],
    duplicates: Sequence[tuple[Sample, Sample]] = (),
) -> Path:
    """Whole images from each split, each class from its smallest box to its largest, and pairs."""
    bands: list[Pixels] = []
    for split, samples in splits.items():
        if samples:
            bands.append(_heading(f"{split} ({len(samples):,} images)"))
            bands += _whole_images([samples[index] for index in _spread(len(samples), 8)])
    samples = [sample for split in splits.values() for sample in split]
    bands += _classes(samples, names)
    if duplicates:
        bands.append(_heading("near-duplicates across splits, in pairs"))
        pairs = [duplicates[index] for index in _spread(len(duplicates), 4)]
        bands += _whole_images([sample for pair in pairs for sample in pair])
    write_image(path, np.vstack(bands), quality=92)
    return path


def _spread(length: int, count: int) -> list[int]:
    return np.linspace(0, length - 1, min(length, count)).round().astype(int).tolist()


def _band(tiles: Iterable[Pixels], pitch: int) -> Pixels:
    tiles = list(tiles)
    band = np.full((max(len(tile) for tile in tiles) + 4, _WIDTH, 3), _PAPER, np.uint8)
    for column, tile in enumerate(tiles):
        tile = tile[:, :pitch]
        band[: len(tile), column * pitch :][:, : tile.shape[1]] = tile
    return band


def _heading(text: str, background: tuple[int, int, int] = _PAPER) -> Pixels:
    return _band([caption_plate(text[:120], background, 2)], _WIDTH)


def _whole_images(samples: Sequence[Sample]) -> list[Pixels]:
    cells = list(map(_whole_image, samples))
    columns = _WIDTH // _CELL
    return [_band(cells[at : at + columns], _CELL) for at in range(0, len(cells), columns)]


def _whole_image(sample: Sample) -> Pixels:
    scale = (_CELL - 4) / max(sample.width, sample.height)
    width, height = (max(1, round(side * scale)) for side in (sample.width, sample.height))
    pixels = resize(read_sample(sample, scale), width, height)
    shade = np.ones((height, width, 1))
    for left, top, right, bottom in (sample.ignored * scale).clip(0).round().astype(int).tolist():
        shade[top:bottom, left:right] = _IGNORED_SHADE
    drawn = draw_boxes((pixels * shade).astype(np.uint8), sample.boxes * scale, sample.classes)
    name = sample.path.name if sample.frame is None else f"{sample.path.name} {sample.frame}"
    return _captioned(drawn, name.encode(errors="replace").decode())


def _captioned(pixels: Pixels, caption: str) -> Pixels:
    width = pixels.shape[1]
    return np.vstack([pixels, _band([caption_plate(caption, _PAPER)], width)[:, :width]])


def _classes(samples: Sequence[Sample], names: Sequence[str]) -> list[Pixels]:
    boxes = np.concatenate([sample.boxes for sample in samples])
    classes = np.concatenate([sample.classes for sample in samples])
    owners = np.repeat(np.arange(len(samples)), [len(sample.boxes) for sample in samples])
    object_sizes = sizes(boxes)
    counts = np.bincount(classes)
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CLASSES)]
    shown = {}
    for label in sorted(commonest.tolist()):
        own = np.flatnonzero(classes == label)
        own = own[np.argsort(object_sizes[own], kind="stable")]
        shown[label] = own[_spread(len(own), _WIDTH // _CROP)].tolist()

    crops = {}
    for row in sorted(row for rows in shown.values() for row in rows):  # Videos decode forwards.
        crop, box = crop_around(read_sample(samples[owners[row]]), boxes[row], _CROP - 4)
        drawn = draw_boxes(crop, box, classes[[row]])
        crops[row] = _captioned(drawn, f"{object_sizes[row]:.0f} px")
    bands = []
    for label, rows in shown.items():
        bands.append(_heading(f"{names[label]} ({counts[label]:,} boxes)", colour(label)))
        bands.append(_band((crops[row] for row in rows), _CROP))
    return bands
