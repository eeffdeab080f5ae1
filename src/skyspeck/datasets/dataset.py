"""A data set of any format, as the rest of skyspeck sees it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.progress import log
from skyspeck.core.sample import Sample
from skyspeck.datasets.builder import Problem, Split, SplitBuilder
from skyspeck.datasets.clips import hold_out
from skyspeck.datasets.layout import SPLITS, split_named
from skyspeck.datasets.text import class_name

Item = TypeVar("Item")


class Dataset:
    """Each split is read when it is first asked for, and only once."""

    def __init__(
        self,
        path: Path,
        format: str,
        names: Iterable[str],
        readers: Mapping[str, Callable[[], Split]],
        terms: str = "",
        problems: Sequence[Problem] = (),
    ) -> None:
        self.path = path
        self.format = format
        self.names = tuple(map(class_name, names))
        self.terms = terms
        """Credit and terms of use, where the format or the YAML file gives them."""
        self.splits = tuple(name for name in SPLITS if name in readers)
        self.layout_problems = list(problems)
        """Those that belong to no one split."""
        self.category_ids: dict[str, str] = {}
        """The class name for each category id of a COCO set."""
        self._readers = readers
        self._read: dict[str, Split] = {}
        self._announced: set[str] = set()
        for name, count in Counter(self.names).items():
            if count > 1:
                raise SkyspeckError(f"{path}: two classes are named {name!r}; rename one")

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}, {self.format}, splits={self.splits})"

    @property
    def problems(self) -> list[Problem]:
        """What was wrong in the splits read so far."""
        found = (problem for split in self._read.values() for problem in split.problems)
        return list(dict.fromkeys([*self.layout_problems, *found]))

    def read(self, name: str) -> Split:
        """A split's samples together with its problems. Nothing is logged."""
        split = split_named(name) or name
        if split not in self.splits:
            known = ", ".join(self.splits) or "none"
            raise SkyspeckError(f"{self.path}: has no split named {name!r}; it has {known}")
        if split not in self._read:
            self._read[split] = self._readers[split]()
        return self._read[split]

    def split(self, name: str) -> list[Sample]:
        """A split's samples. Its problems are summed up in the log, the first time."""
        split = self.read(name)
        problems = split.problems if self._announced else self.layout_problems + split.problems
        if not split.samples:
            reason = f" ({problems[0]})" if problems else ""
            raise SkyspeckError(f"{self.path}: its {name} split has no usable images{reason}")
        if problems and name not in self._announced:
            for problem in problems[:3]:
                log.warning("warning: %s", problem)
            if len(problems) > 3:
                log.warning("warning: and %d more; `skyspeck check` lists them", len(problems) - 3)
        self._announced.add(name)
        return split.samples

    def train_val(self) -> tuple[list[Sample], list[Sample]]:
        """The two splits. With no val split, whole clips are held out of train to make one."""
        if "val" not in self.splits:
            return hold_out(self.split("train"), self.path)
        train, val = self.split("train"), self.split("val")
        held = {(sample.path, sample.frame) for sample in val}
        unseen = [sample for sample in train if (sample.path, sample.frame) not in held]
        if not unseen:
            log.warning(f"warning: {self.path}: val is train, so its scores are on seen images")
        elif shared := len(train) - len(unseen):
            log.warning(f"warning: {self.path}: {shared} images are in val, and left out of train")
        return unseen or train, val


def readers_for(
    groups: Mapping[str, Iterable[Item]], read: Callable[[SplitBuilder, Item], None]
) -> dict[str, Callable[[], Split]]:
    """For each split, a function that gives its items (folders, files) to `read` in turn."""

    def build(items: Iterable[Item]) -> Split:
        builder = SplitBuilder()
        for item in items:
            read(builder, item)
        return builder.finish()

    return {split: partial(build, items) for split, items in groups.items()}
