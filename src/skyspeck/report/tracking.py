"""The page of a tracking run: the video, a timeline of tracks and events, and the counts."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from skyspeck.core.card import ModelCard
from skyspeck.media.palette import css_colour
from skyspeck.report.page import write_page
from skyspeck.video import Track
from skyspeck.video.counts import Crossing


class Timeline(ExitStack):
    """Keeps tracks on disk until the page is written, so a long run's memory stays flat."""

    def __init__(self, card: ModelCard) -> None:
        super().__init__()
        self._card = card
        self._rows = self.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115

    def add(self, track: Track, confirmed_at: float | None, crossings: Sequence[Crossing]) -> None:
        """`confirmed_at` is the time of the track's first event, if it had events."""
        row = [
            *(track.id, self._card.classes.index(track.label), round(track.confidence, 3)),
            *(track.first_time, track.last_time, confirmed_at),
            [[each.time, each.place, each.direction] for each in crossings],
        ]
        self._rows.write(json.dumps(row) + "\n")

    def write_page(self, path: Path, **run: Any) -> Path:
        self._rows.seek(0)
        names = self._card.classes
        colours = [css_colour(index) for index in range(len(names))]
        tracks = map(json.loads, self._rows)
        return write_page(
            path, "tracking.html", card=self._card, colours=colours, tracks=tracks, **run
        )
