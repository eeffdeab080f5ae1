"""The layout of a detection run's folder, and telling its parts from the user's own files."""

from pathlib import Path

from skyspeck.core.errors import SkyspeckError

JSON_LINES = "detections.jsonl"
CSV = "detections.csv"
GEOJSON = "detections.geojson"
REPORT = "report.html"
PICTURES = "pictures"
GALLERY = "gallery"
SNAPSHOTS = "snapshots"
EVENTS = "events.jsonl"
TRACKS, COUNTS, CROSSINGS = "tracks.csv", "counts.csv", "crossings.csv"
TRACK_MAP = "tracks.geojson"
SUBFOLDERS = {
    PICTURES: (".jpg", ".mp4"),
    GALLERY: (".jpg",),
    SNAPSHOTS: (".jpg",),
    "mot": (".txt",),
    "coco": (".json",),
    "visdrone": (".txt",),
    "yolo": (".txt",),
}
"""With the kinds of file that a run writes there."""
MARKER = ".skyspeck"
"""Lies in each subfolder that a run made. Only such are passed over as sources, or ever cleared."""


def holds_results(folder: Path) -> bool:
    return (folder / MARKER).exists() and not folder.is_symlink()


def _check_ours(subfolder: Path) -> None:
    if subfolder.exists() and not holds_results(subfolder):
        raise SkyspeckError(f"{subfolder}: is not skyspeck's to replace; choose another --out")


def make_subfolder(folder: Path, name: str) -> Path:
    subfolder = folder / name
    _check_ours(subfolder)
    subfolder.mkdir(exist_ok=True)
    (subfolder / MARKER).touch()
    return subfolder


def clear_results(folder: Path, needed: set[str]) -> None:
    """Remove an earlier run's results, so that none is taken for the new run's."""
    for name in needed.intersection(SUBFOLDERS):
        _check_ours(folder / name)
    if (folder / JSON_LINES).exists() and (folder / EVENTS).exists():
        for name in (TRACKS, COUNTS, CROSSINGS, TRACK_MAP, EVENTS):
            (folder / name).unlink(missing_ok=True)
    if holds_results(folder / GALLERY) or holds_results(folder / SNAPSHOTS):
        (folder / REPORT).unlink(missing_ok=True)
    if (folder / JSON_LINES).exists():
        (folder / CSV).unlink(missing_ok=True)
        (folder / GEOJSON).unlink(missing_ok=True)
    for name, suffixes in SUBFOLDERS.items():
        if holds_results(folder / name):
            _clear(folder / name, suffixes)


def _clear(folder: Path, suffixes: tuple[str, ...]) -> None:
    """Other kinds of file stay: images put beside their labels, say, or a zipped submission."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            _clear(path, suffixes)
        elif path.suffix in suffixes:
            path.unlink()
    if all(path.name == MARKER for path in folder.iterdir()):
        (folder / MARKER).unlink(missing_ok=True)
        folder.rmdir()
