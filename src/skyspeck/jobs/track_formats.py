"""The result files that `track` offers: those of `detect`, with track ids, and MOT."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from skyspeck.core.boxes import to_xywh
from skyspeck.core.detections import Detections
from skyspeck.jobs.folder import make_subfolder
from skyspeck.jobs.formats import FORMATS, Format, Write, detections_csv, open_text


@contextmanager
def _mot(folder: Path, names: Sequence[str]) -> Iterator[Write]:
    """MOTChallenge results, whose frames count from 1."""

    def write(found: Detections, name: str) -> None:
        assert found.tracks is not None
        if not files:
            files.append(stack.enter_context(open_text(home / f"{name}.txt")))
        table = np.column_stack([found.tracks, to_xywh(found.boxes), found.scores]).tolist()
        row = f"{(found.frame or 0) + 1}," + "{:.0f},{:.2f},{:.2f},{:.2f},{:.2f},{:.5f},-1,-1,-1\n"
        files[0].writelines(row.format(*each) for each in table)

    home = make_subfolder(folder, "mot")
    files: list[TextIO] = []
    with ExitStack() as stack:
        yield write


TRACK_FORMATS: dict[str, Format] = {
    **FORMATS,
    "csv": partial(detections_csv, extra=("track", "lat", "lon")),
    "mot": _mot,
}
