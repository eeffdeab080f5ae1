"""Finds the image that a label file means, wherever the data set's makers put it."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from skyspeck.datasets.builder import NO_IMAGE, Picture, SplitBuilder
from skyspeck.datasets.layout import Layout, stem_key

_ROLES = {
    *("image", "images", "img", "imgs", "jpegimages"),
    *("annotation", "annotations", "label", "labels", "xml", "xmls"),
}


class ImageIndex:
    def __init__(self, layout: Layout) -> None:
        self._splits = {folder: layout.split_in(folder) for folder in layout.folders}
        self._named_splits = set(self._splits.values())
        self._by_place: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._by_name: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for folder in layout.folders:
            images = list(layout.images_in(folder))
            self._by_place[_place(folder)] += images
            for image in images:
                stem = stem_key(image.name)
                self._by_name[(stem,)].append(image)
                self._by_name[folder.name, stem].append(image)

    def beside(self, labels: Path) -> list[Path]:
        """The images in a folder of labels, or in its counterpart: `val/img` for `val/xml`."""
        return self._by_place.get(_place(labels), [])

    def matches(self, reference: str, labels: Path, split: str) -> list[Path]:
        """The images that fit a name or path given in the file `labels`. One, if all is well."""
        *folders, name = reference.replace("\\", "/").split("/")
        stem = stem_key(name)
        found = self._by_name.get((*folders[-1:], stem))
        if not (folders and found):
            found = self._by_name.get((stem,), [])
            if split in self._named_splits:  # Numbering may restart in each split.
                found = [image for image in found if self._splits[image.parent] in (split, None)]
        preferences: tuple[Callable[[Path], bool], ...] = (
            lambda image: image.as_posix().endswith("/".join(["", *folders, name])),
            lambda image: self._splits[image.parent] == split,
            lambda image: _place(image.parent) == _place(labels.parent),
            lambda image: image.name == name,
        )
        for prefer in preferences:
            if len(found) > 1:
                found = list(filter(prefer, found)) or found
        return found


def add_match(
    builder: SplitBuilder, reference: str, matches: list[Path], stated: tuple[int, int] | None
) -> Picture | None:
    """Add the one image that fits, or report why there is none."""
    if len(matches) == 1:
        return builder.add_image(matches[0], stated)
    if matches:
        builder.report(f"{reference} could be {matches[0]} or {matches[1]}; left out")
    else:
        builder.report(f"{NO_IMAGE}: {reference}")
    return None


def _place(folder: Path) -> tuple[str, ...]:
    return tuple(part for part in map(str.lower, folder.parts) if part not in _ROLES)
