"""What was found in one image or video frame."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from skyspeck.core.arrays import Boxes, Floats, Ints, Mask


@dataclass(frozen=True, eq=False, slots=True)
class Detections:
    """Parallel arrays, best score first. Index with a mask or a slice to filter them all."""

    boxes: Boxes
    """(n, 4) corners in pixels of the upright source."""
    scores: Floats
    classes: Ints
    """Indices into `names`."""
    names: tuple[str, ...]
    width: int
    height: int
    source: str | None = None
    frame: int | None = None
    time: float | None = None
    """Seconds into the video."""
    tracks: Ints | None = None
    """Each object's identity through a video, counted from 1."""
    camera: dict[str, float] | None = None
    """The aircraft's `lat` and `lon`, with what else is known of its pose."""
    positions: Floats | None = None
    """(n, 2) WGS 84 latitude and longitude of each box's centre. NaN where it is unknown."""
    outlines: Floats | None = None
    """(n, 4, 2) the same for each box's corners, on a georeferenced raster."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Mask | Ints | slice) -> Self:
        return replace(
            self,
            boxes=self.boxes[which],
            scores=self.scores[which],
            classes=self.classes[which],
            tracks=None if self.tracks is None else self.tracks[which],
            positions=None if self.positions is None else self.positions[which],
            outlines=None if self.outlines is None else self.outlines[which],
        )

    @property
    def labels(self) -> list[str]:
        return [self.names[index] for index in self.classes.tolist()]

    def to_json(self) -> dict[str, Any]:
        """One line of `detections.jsonl`."""
        when = {} if self.frame is None else {"frame": self.frame, "time": self.time}
        boxes = self.boxes.astype(float).round(2).tolist()
        scores = self.scores.astype(float).round(5).tolist()
        objects = [
            {"box": box, "score": score, "label": label}
            for box, score, label in zip(boxes, scores, self.labels, strict=True)
        ]
        if self.tracks is not None:
            for found, track in zip(objects, self.tracks.tolist(), strict=True):
                found["track"] = track
        if self.positions is not None:
            for found, (lat, lon) in zip(objects, self.positions.round(8).tolist(), strict=True):
                if not math.isnan(lat):
                    found.update(lat=lat, lon=lon)
        return {
            "source": self.source,
            **when,
            "width": self.width,
            "height": self.height,
            **({"camera": self.camera} if self.camera else {}),
            "detections": objects,
        }
