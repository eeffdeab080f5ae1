"""The frames that a sequence's labels refer to: a video, or a folder of numbered images."""

import re
from pathlib import Path
from typing import Self

from skyspeck.datasets.builder import NO_IMAGE, Picture, Problem, SplitBuilder
from skyspeck.datasets.layout import Layout
from skyspeck.media.images import IMAGE_SUFFIXES
from skyspeck.media.samples import probe_video
from skyspeck.media.video import VIDEO_SUFFIXES

_LAST_NUMBER = re.compile(r"(\d+)\D*$")


def footage_by_name(layout: Layout) -> dict[str, Path]:
    """Each video by its stem, and each folder of images by its name."""
    videos = {video.stem: video for video in layout.files(*VIDEO_SUFFIXES)}
    folders = (folder for folder in layout.folders if layout.holds(folder, IMAGE_SUFFIXES))
    return videos | {folder.name: folder for folder in folders}


def frame_number(name: str) -> int | None:
    match = _LAST_NUMBER.search(name)
    return int(match[1]) if match else None


class Footage:
    """Adds each frame to the split when it is first asked for. Use it in a `with` block."""

    def __init__(
        self,
        builder: SplitBuilder,
        layout: Layout,
        labels: Path,
        source: Path | None,
        first: int | None = None,
    ) -> None:
        """`source` is a video, or a folder in which frame 0 has the number `first`."""
        self._builder = builder
        self._labels = labels
        self._source = source
        self._pictures: dict[int, Picture | None] = {}
        self._missing = 0
        images = layout.images_in(source)
        numbered = {n: image for image in images if (n := frame_number(image.stem)) is not None}
        if first is None:
            first = 0 if 0 in numbered else 1
        self.images = {number - first: numbered[number] for number in sorted(numbered)}
        self._video = builder.attempt(probe_video, source) if source and source.is_file() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._missing:
            cause = f"{NO_IMAGE} or video frame for {self._missing} of its {len(self._pictures)}"
            self._builder.problems.append(Problem(self._labels, None, f"{cause} frames"))
        if spare := len(self.images.keys() - self._pictures.keys()):
            cause = f"has no labels for {spare} frames in {self._source}; they were left out"
            self._builder.problems.append(Problem(self._labels, None, cause))

    def frame(self, index: int) -> Picture | None:
        """Counted from 0."""
        if index not in self._pictures:
            self._pictures[index] = self._add(index)
        return self._pictures[index]

    def _add(self, index: int) -> Picture | None:
        if index in self.images:
            return self._builder.add_image(self.images[index])
        if self._source and self._video:
            header, length = self._video
            if index >= 0 and (length is None or index < length):
                return self._builder.add_frame(self._source, header, index)
        self._missing += 1
        return None
