"""UAVDT: a folder of frames for each sequence, and its `_gt_whole` and `_gt_ignore` files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from skyspeck.datasets.builder import IGNORED, NO_IMAGE, Picture, Problem, SplitBuilder
from skyspeck.datasets.dataset import Dataset, readers_for
from skyspeck.datasets.footage import Footage, footage_by_name
from skyspeck.datasets.layout import Layout
from skyspeck.datasets.text import pixel_numbers, read_rows, whole_number
from skyspeck.media.images import Header

NAMES = ("car", "truck", "bus")
TERMS = "UAVDT, by Du et al. (ECCV 2018). For research only."
TEST_FRAMES = {
    **{"M0203": 1007, "M0205": 646, "M0208": 265, "M0209": 1576, "M0403": 514},
    **{"M0601": 372, "M0602": 480, "M0606": 1374, "M0701": 1308, "M0801": 298},
    **{"M0802": 1101, "M1001": 1859, "M1004": 269, "M1007": 659, "M1009": 604},
    **{"M1101": 864, "M1301": 1182, "M1302": 719, "M1303": 445, "M1401": 1050},
}
"""The official test sequences and their lengths. All others are for training."""
_USUAL_SIZE = Header(1024, 540)
_ENDING = "_gt_whole.txt"


def find(layout: Layout) -> Dataset | None:
    files = {file.name[: -len(_ENDING)]: file for file in layout.files(_ENDING)}
    if not files:
        return None
    sources = footage_by_name(layout)
    has_frames = any(sequence in sources for sequence in files)

    def read(builder: SplitBuilder, sequence: str) -> None:
        builder.clips_boxes = False  # The official protocol scores boxes as drawn.
        if not has_frames:
            _read_without_frames(builder, sequence, files[sequence])
            return
        with Footage(builder, layout, files[sequence], sources.get(sequence), 1) as footage:
            for index in footage.images:
                footage.frame(index)
            _read_boxes(builder, sequence, files[sequence], footage.frame)

    groups: dict[str, list[str]] = {}
    for sequence in sorted(files):
        groups.setdefault("test" if sequence in TEST_FRAMES else "train", []).append(sequence)
    return Dataset(layout.root, "uavdt", NAMES, readers_for(groups, read), TERMS)


def _read_without_frames(builder: SplitBuilder, sequence: str, file: Path) -> None:
    """Saved results can be scored from the labels alone, so frames get their usual names."""
    cause = f"{NO_IMAGE} folder {sequence}, so it serves only to score saved results"
    builder.problems.append(Problem(file, None, cause))
    pictures: list[Picture] = []

    def frame(index: int) -> Picture:
        if not 0 <= index < 100_000:
            raise ValueError(f"there is no frame {index + 1}")
        for number in range(len(pictures) + 1, index + 2):
            path = file.parent / sequence / f"img{number:06d}.jpg"
            pictures.append(builder.add_frame(path, _USUAL_SIZE))
        return pictures[index]

    frame(TEST_FRAMES.get(sequence, 1) - 1)
    _read_boxes(builder, sequence, file, frame)


def _read_boxes(
    builder: SplitBuilder, sequence: str, file: Path, frame: Callable[[int], Picture | None]
) -> None:
    def take(is_region: bool, fields: list[str]) -> None:
        if len(fields) != 9 and not (is_region and len(fields) >= 6):
            raise ValueError(f"a row needs 9 fields, and this has {len(fields)}")
        label = IGNORED if is_region else whole_number(fields[8]) - 1
        if not is_region and not 0 <= label < len(NAMES):
            raise ValueError(f"category {fields[8]} is not 1, 2 or 3")
        if picture := frame(whole_number(fields[0]) - 1):
            builder.add_xywh(picture, label, pixel_numbers(fields[2:6]))

    # Unlike one image's labels, a whole sequence's cannot be left out without changing scores.
    builder.take_rows(file, read_rows(file), partial(take, False))
    regions = file.with_name(f"{sequence}_gt_ignore.txt")
    builder.take_rows(regions, builder.attempt(read_rows, regions) or (), partial(take, True))
