"""Copies a JPEG's picture without decoding it, and without anything else that the file holds."""

import re
from pathlib import Path

from skyspeck.core.errors import SkyspeckError
from skyspeck.media.images import read_header

START, END = b"\xff\xd8", b"\xff\xd9"
BASELINE, SCAN, ADOBE, COMMENT = 0xC0, 0xDA, 0xEE, 0xFE
TABLES = {0xC4, 0xDB, 0xDD}
"""Huffman codes, quantisation, and the restart interval."""
_MARKER_IN_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7]")


def bare_jpeg(path: Path) -> bytes | None:
    """The file without tags, previews, comments or appended data.

    None unless it is an upright baseline JPEG, whose look depends on none of those.
    """
    try:
        with path.open("rb") as file:
            if file.read(len(START)) != START or read_header(path).orientation != 1:
                return None
            data = file.read()
    except (OSError, SkyspeckError):  # It was moved after it was decoded.
        return None
    kept, at = [START], 0
    while len(head := data[at : at + 4]) == 4 and head[0] == 0xFF:
        kind, end = head[1], at + 2 + int.from_bytes(head[2:])
        if kind == SCAN:
            after = _MARKER_IN_SCAN.search(data, end)
            return b"".join([*kept, data[at : after.end()]]) if after and after[0] == END else None
        if kind == BASELINE or kind in TABLES:
            kept.append(data[at:end])
        elif kind == ADOBE or not (kind >> 4 == 0xE or kind == COMMENT):
            break
        at = end
    return None
