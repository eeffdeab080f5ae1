"""Turns a detection checkpoint of Ultralytics, or of its YOLOv5 repository, into our weights."""

from pathlib import Path
from typing import Any

from skyspeck.core.bundled import WEIGHTS
from skyspeck.core.card import ModelCard, View
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_file
from skyspeck.export.importer.inert import Inert, read_checkpoint
from skyspeck.export.importer.layers import NotStock, children, read_layers
from skyspeck.export.importer.matching import matching_network
from skyspeck.infer.detector import check_side
from skyspeck.models.network import Network
from skyspeck.models.weights import save_weights

DETECTORS = ("DetectionModel", "YOLOv10DetectionModel", "Model")
USUAL_SIZE = 640
MOST_CLASSES = 100_000
NMS_IOU, YOLOV5_NMS_IOU = 0.7, 0.45
"""The defaults of the programs that wrote the checkpoints."""
UNSTATED_LICENCE = "not stated in the file; Ultralytics' releases are under AGPL-3.0 or GPL-3.0"


def import_model(
    checkpoint: str | Path, out: str | Path, *, size: int | None = None, overwrite: bool = False
) -> ModelCard:
    """Write the `.pt` file `checkpoint` as the `.safetensors` file `out`, and return its card.

    Nothing in the checkpoint is run. `size` is the long side that pictures will be resized to; it
    defaults to the one that the model was trained at.
    """
    path = Path(checkpoint)
    if Path(out).suffix.lower() != WEIGHTS:
        raise SkyspeckError(f"{out}: the imported file's name must end in {WEIGHTS}")
    if size is not None:
        check_side("size", size)
    stored = read_checkpoint(path)
    try:
        network, card = _convert(stored, path.name, size)
    except NotStock as error:
        raise SkyspeckError(f"{path}: cannot be imported: {error}") from error
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise SkyspeckError(f"{path}: is damaged, or its model is not a stock YOLO") from error
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise SkyspeckError(f"{path}: some of its weights are not finite numbers")
    save_weights(output_file(out, overwrite), network, card)
    return card


def _convert(stored: Any, file: str, size: int | None) -> tuple[Network, ModelCard]:
    model = _detector(stored)
    layers = read_layers(model)
    classes = _class_names(model, layers[-1].module.state["nc"])
    try:
        arch, network = matching_network(layers, len(classes))
    except NotStock as error:
        if layers[0].filters[0].norm:
            raise
        raise NotStock(f"{error}. It was saved after fusing; try the one from training") from error
    licence = _text(stored, "license") or UNSTATED_LICENCE
    origin = {"file": file, "version": _text(stored, "version"), "date": _text(stored, "date")}
    card = ModelCard(
        arch=arch,
        graph=dict(network.graph),
        classes=classes,
        strides=network.strides,
        view=View(size=size or _trained_size(stored)),
        nms_iou=YOLOV5_NMS_IOU if network.heads.kind == "anchored" else NMS_IOU,
        terms=f"Weights imported from {file}. Licence: {licence}",
        training={"imported": origin | {"licence": licence}},
    )
    return network, card


def _detector(stored: Any) -> Inert:
    """The weight average where there is one, since that is what was validated."""
    model = (stored.get("ema") or stored.get("model")) if isinstance(stored, dict) else None
    if not isinstance(model, Inert):
        raise NotStock("it holds no Ultralytics model (bare weights do not say what they are for)")
    if model.kind == "DistillationModel":
        model = children(model)["student_model"]
    if model.kind not in DETECTORS:
        raise NotStock(f"it holds a {model.kind[:40]!r}, and only YOLO box detectors are supported")
    return model


def _class_names(model: Inert, count: int) -> tuple[str, ...]:
    if not 0 < count <= MOST_CLASSES:
        raise NotStock(f"it has {count} classes, and the limit is {MOST_CLASSES}")
    names = model.state.get("names") or {}
    by_number = dict(names.items() if isinstance(names, dict) else enumerate(names))
    by_number = {int(number): name for number, name in by_number.items()}
    found = (by_number.get(number) for number in range(count))
    # A name that NumPy made is a stand-in here, with no text to show.
    return tuple(
        str(name if isinstance(name, str | int | float) else number)
        for number, name in enumerate(found)
    )


def _trained_size(stored: dict[str, Any]) -> int:
    settings = stored.get("train_args") or stored.get("opt") or {}
    size = (settings.state if isinstance(settings, Inert) else settings).get("imgsz") or USUAL_SIZE
    return int(max(size) if isinstance(size, list | tuple) else size)


def _text(stored: dict[str, Any], key: str) -> str:
    value = stored.get(key)
    return "".join(filter(str.isprintable, value)) if isinstance(value, str) else ""
