"""From weights and a data set to one int8 file, which is kept only if it still detects."""

import tempfile
from pathlib import Path

import onnx

from skyspeck.core.card import CARD_KEY, Head, ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import replacing
from skyspeck.core.progress import log
from skyspeck.datasets import open_dataset
from skyspeck.evaluate.protocols import protocol_for
from skyspeck.evaluate.tables import class_map
from skyspeck.export.int8.calibration import Sensitivity, choose_grids, score_error
from skyspeck.export.int8.crops import training_crops
from skyspeck.export.int8.qdq import quantised
from skyspeck.export.int8.sites import Site, find_sites
from skyspeck.export.measure import Comparison, measure, to_score
from skyspeck.export.onnx import prepare_export, store_in_half, write_onnx
from skyspeck.infer.openvino import OpenVinoBackend

ALLOWED_SCORE_ERRORS = (0.08, 0.04, 0.02)
"""Each keeps more layers in float. The next is tried while more than `AP_TO_SPARE` is lost."""
AP_TO_SPARE = 1
COLLAPSED_AP_SHARE, COLLAPSED_SCORE_ERROR = 0.2, 0.5
"""The second catches a model whose AP is too low to fall far."""


def export_int8(
    weights: str | Path,
    out: str | Path,
    data: str | Path,
    *,
    size: int | tuple[int, int] | None = None,
    head: Head | None = None,
    overwrite: bool = False,
) -> Comparison:
    """As `export_model`, in int8. Returns the figures of the `float` and the `int8` model.

    The training split of `data` calibrates it, and the validation split scores it.
    """
    dataset = open_dataset(data)
    path, network, card = prepare_export(weights, out, size, head, overwrite)
    train, val = dataset.train_val()
    val = to_score(val, card, data)
    try:
        class_map(card.classes, dataset.names, protocol_for("coco", val))
    except SkyspeckError as error:
        raise SkyspeckError(f"{data}: cannot score {weights} ({error})") from error
    wide, close = training_crops(train, card)

    with tempfile.TemporaryDirectory() as folder:
        write_onnx(trial := Path(folder, "trial.onnx"), network, card)
        model, steps = onnx.load(trial), Comparison(float=measure(trial, val, dataset.names))
        grids = choose_grids(model, find_sites(model), wide)
        sensitivity, tried = Sensitivity(model, grids, close), None
        for allowed in ALLOWED_SCORE_ERRORS:
            if (in_float := sensitivity.worst(allowed)) == tried:
                continue
            tried = in_float
            small = quantised(model, {site: grids[site] for site in grids if site not in in_float})
            store_in_half(small.graph)
            onnx.save(small, trial)
            steps["int8"] = measure(trial, val, dataset.names)
            if (lost := steps["float"].scores.ap - steps["int8"].scores.ap) <= AP_TO_SPARE:
                break
        run = OpenVinoBackend(trial, exact=True)
        off = score_error(sensitivity.exact, [run(crop[None], False)[0] for crop in close])

    _refuse_collapse(path, steps, off)
    if lost > AP_TO_SPARE:
        log.warning(f"warning: int8 loses {lost:.1f} AP")
    if tried:
        log.info(f"Kept in float, as sensitive: {_blocks_of(tried, card)}")
    record = {"data": dataset.path.resolve().name, "images": steps["int8"].scores.tables.images}
    record |= {f"AP in {name}": round(step.scores.ap, 2) for name, step in steps.items()}
    card = card.but(training=card.training | {"int8": record})
    onnx.helper.set_model_props(small, {CARD_KEY: card.model_dump_json()})
    with replacing(path) as scratch:
        scratch.write_bytes(small.SerializeToString())
    return steps


def _refuse_collapse(path: Path, steps: Comparison, error: float) -> None:
    before, after = (step.scores.ap for step in steps.values())
    fallen = before - after > max(COLLAPSED_AP_SHARE * before, AP_TO_SPARE)
    if fallen or not error <= COLLAPSED_SCORE_ERROR:
        sign = (
            f"AP fell from {before:.1f} to {after:.1f}" if fallen else f"{error:.0%} off in scores"
        )
        raise SkyspeckError(
            f"{path}: not written, as the model collapses in int8 ({sign}). Check that the "
            "training split is like the validation split, or export with --half"
        )


def _blocks_of(sites: set[Site], card: ModelCard) -> str:
    """An exported tensor is named for the modules that make it."""
    parts = {part for site in sites for name in site.convs or site.maps for part in name.split("/")}
    return "parts of " + ", ".join(name for name in card.graph if parts & {name, f"{name}s"})
