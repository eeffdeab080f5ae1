"""A trial is one training run of a study. Its folder remembers how far it has come."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_folder, replacing
from skyspeck.core.progress import log
from skyspeck.datasets.text import read_json
from skyspeck.models.weights import load_weights
from skyspeck.studies.definition import Row
from skyspeck.train.folder import Run
from skyspeck.train.job import train_model
from skyspeck.train.recipe import Recipe, changed, stated

CONDITIONS = "study.json"
TRIALS = "trials"


@dataclass(frozen=True)
class Trials:
    """The runs in one folder. They share data and recipe, so several studies can share them."""

    folder: Path
    data: Path
    recipe: Recipe
    device: str | None

    @classmethod
    def open(
        cls,
        out: str | Path | None,
        data: Path,
        recipe: Recipe,
        device: str | None,
        resume: bool,
        overwrite: bool,
    ) -> Self:
        if resume and out is None:
            raise SkyspeckError("resuming needs the study's folder: give --out")
        begun = out is not None and Path(out, CONDITIONS).is_file()
        if begun and not (resume or overwrite):
            raise SkyspeckError(f"{out}: holds a study; pass --resume to go on, or --overwrite")
        folder = output_folder(out, "study", overwrite or begun)
        if begun and resume:
            recipe = _resumed_recipe(folder, data, recipe)
        else:
            if (folder / TRIALS).exists():
                if not begun:
                    raise SkyspeckError(f"{folder / TRIALS}: is no study's; choose another --out")
                shutil.rmtree(folder / TRIALS)
            conditions = {"data": str(data.resolve()), **recipe.model_dump(mode="json")}
            write_json(folder / CONDITIONS, conditions)
        return cls(folder, data, recipe, device)

    def run_of(self, row: Row, seed: int) -> Run:
        """Rows that train the same thing have the same run."""
        name = f"{row.arch}"
        if row.teacher:
            method = row.distill
            if isinstance(method, dict):
                method = "+".join(f"{term}={weight}" for term, weight in sorted(method.items()))
            name += f"_from_{row.teacher}_by_{method}{'' if row.one_to_one else '_one-to-many'}"
        return Run(self.folder / TRIALS / re.sub(r"\s", "", name.lower()) / f"seed-{seed}")

    def finished(self, row: Row, seed: int) -> bool:
        """The export is the last thing that training writes."""
        return self.run_of(row, seed).onnx.exists()

    def train(self, row: Row, seed: int) -> Run:
        """Do whatever is left of the row's run, and before that of its teacher's."""
        if self.finished(row, seed):
            return self.run_of(row, seed)
        teacher = row.teacher and self.train(Row(label="teacher", arch=row.teacher), seed).best
        run = self.run_of(row, seed)
        recipe = self.recipe.but(seed=seed, distill=row.distill, distill_one_to_one=row.one_to_one)
        train_model(
            self.data,
            row.arch,
            run.folder,
            recipe=None if run.state.exists() else recipe,
            teacher=teacher,
            device=self.device,
            resume=True,
            overwrite=True,
        )
        # It is most of the folder's size, and a finished trial never resumes.
        run.state.unlink(missing_ok=True)
        return run


def _resumed_recipe(folder: Path, data: Path, asked: Recipe) -> Recipe:
    """The one that the study began with, since its rows must all train alike."""
    conditions = dict(read_json(folder / CONDITIONS))
    began_on = conditions.pop("data", None)
    recipe = changed(asked, conditions, f"{folder / CONDITIONS}: ")
    compared = {"data": (began_on, str(data.resolve())), **dict(stated(asked, recipe))}
    compared |= {name: (getattr(recipe, name), getattr(asked, name)) for name in ("size", "batch")}
    for name, (before, now) in compared.items():
        if before != now:
            raise SkyspeckError(
                f"{folder}: cannot resume with {name} {now}; the study had {before}"
            )
    if recipe == asked:
        return recipe
    log.info(f"{folder}: the study keeps the recipe in its {CONDITIONS}")
    # A version with other defaults may also choose other sizes from the data.
    if first := min(folder.glob(f"{TRIALS}/*/*/{Run(Path()).last}"), default=None):
        card = load_weights(first)[1]
        crop = card.window if recipe.augmentation.crops else None
        return recipe.but(batch=card.training["recipe"]["batch"], crop=crop)
    return recipe


def write_json(path: Path, document: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, indent=2) + "\n")
