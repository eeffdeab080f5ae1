"""The page of a detection run: a gallery that draws the boxes itself, over clean pictures."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from skyspeck.core.arrays import Pixels
from skyspeck.core.card import ModelCard
from skyspeck.core.detections import Detections
from skyspeck.media.images import resize, write_image
from skyspeck.media.jpeg import bare_jpeg
from skyspeck.media.palette import css_colour
from skyspeck.report.page import write_page

THUMBNAIL_SIDE = 320
QUALITY = 85
MOST_PICTURES = 20_000
"""More would make the page slow to open, and a run's memory grow with its length."""


@dataclass(frozen=True, slots=True)
class _Entry:
    found: Detections
    annotated: str
    close_ups: list[list[int]] = field(default_factory=list)

    def to_json(self, common_folder: str) -> dict[str, Any]:
        found = self.found
        corners, scores = found.boxes.astype(float).round(1), found.scores.astype(float).round(5)
        return {
            "name": str(found.source).removeprefix(common_folder),
            "annotated": self.annotated,
            "frame": found.frame,
            "time": found.time,
            "width": found.width,
            "height": found.height,
            "boxes": corners.ravel().tolist(),
            "scores": scores.tolist(),
            "classes": found.classes.tolist(),
            **({"closeUps": self.close_ups} if self.close_ups else {}),
        }


@dataclass
class Gallery:
    """Keeps pictures in `folder`, for a page beside it that links to them by relative paths."""

    folder: Path
    entries: list[_Entry] = field(default_factory=list, init=False)
    left_out: int = 0
    """How many more pictures the run had."""

    def add(self, found: Detections, annotated: Path) -> int:
        """Returns the number under which to `save` the picture. `annotated` is linked to."""
        self.entries.append(_Entry(found, annotated.relative_to(self.folder.parent).as_posix()))
        return len(self.entries) - 1

    def save(self, number: int, pixels: Pixels, original: Path | None = None) -> None:
        """Thread-safe. The copy has none of the tags of `original`, the file that held `pixels`."""
        sides = np.array([pixels.shape[1], pixels.shape[0]])
        small = np.ceil(sides * min(THUMBNAIL_SIDE / sides.max(), 1)).astype(int).tolist()
        if original and (encoded := bare_jpeg(original)):
            (self.folder / f"{number}.jpg").write_bytes(encoded)
        else:
            write_image(self.folder / f"{number}.jpg", pixels, quality=QUALITY)
        thumbnail = resize(pixels, *small)
        write_image(self.folder / f"{number}-small.jpg", thumbnail, quality=QUALITY)

    def save_close_ups(self, number: int, sheet: Pixels, windows: list[list[int]]) -> None:
        """For a picture that is saved reduced. `sheet` shows `windows`, 32 squares to a row."""
        write_image(self.folder / f"{number}-close.jpg", sheet, quality=QUALITY)
        self.entries[number].close_ups.extend(windows)

    def write_page(self, path: Path, card: ModelCard, conf: float, summary: str) -> Path:
        sources = [str(entry.found.source) for entry in self.entries]
        common = os.path.commonprefix(sources)  # noqa: RUF071 (cut back to a whole folder below)
        common_folder = common[: common.rfind(os.sep) + 1]
        return write_page(
            path,
            "detection.html",
            card=card,
            summary=summary,
            left_out=self.left_out,
            has_video=any(entry.found.frame is not None for entry in self.entries),
            settings={
                "names": card.classes,
                "colours": [css_colour(index) for index in range(len(card.classes))],
                "conf": conf,
                "folder": self.folder.name,
            },
            pictures=(entry.to_json(common_folder) for entry in self.entries),
        )
