"""The outcome of a tracking run."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

from skyspeck.core.words import counted
from skyspeck.jobs.folder import EVENTS, JSON_LINES
from skyspeck.media.live import Gap


@dataclass
class TrackingRun:
    """What a run did, and where it left its results."""

    folder: Path
    source: str
    """Without credentials."""
    live: bool
    frames: int = 0
    skipped: int = 0
    """Frames of a live source that gave way to newer ones."""
    moved: int = 0
    """Frames in which the camera moved."""
    seconds: float = 0
    """The time of the last frame."""
    counts: Counter[str] = field(default_factory=Counter)
    """Distinct objects by class name."""
    crossings: list[tuple[str, str, str, int]] = field(default_factory=list)
    """For lines and zones: place, direction, class name and count."""
    gaps: list[Gap] = field(default_factory=list)
    undelivered: int = 0
    """Events that the webhook did not take."""
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stopped: bool = False
    """By Ctrl-C, SIGTERM or `stop`."""
    video: Path | None = None
    report: Path | None = None
    geojson: Path | None = None

    @property
    def detections(self) -> Path:
        return self.folder / JSON_LINES

    @property
    def events(self) -> Path:
        return self.folder / EVENTS

    @property
    def summary(self) -> str:
        """As in "3 objects in 300 frames (10.0 s)"."""
        about = [f"{self.seconds:,.1f} s"]
        about += [f"{self.skipped:,} more skipped"] if self.skipped else []
        about += [counted(len(self.gaps), "gap")] if self.gaps else []
        frames = counted(self.frames, "frame")
        return f"{counted(self.counts.total(), 'object')} in {frames} ({', '.join(about)})"

    def to_json(self) -> dict[str, object]:
        fields = vars(self) | {"detections": self.detections, "events": self.events}
        paths = {name: str(value) for name, value in fields.items() if isinstance(value, Path)}
        columns = "place", "direction", "label", "count"
        return {
            **fields,
            **paths,
            "counts": dict(self.counts.most_common()),
            "crossings": [dict(zip(columns, row, strict=True)) for row in self.crossings],
            "gaps": [asdict(gap) for gap in self.gaps],
        }
