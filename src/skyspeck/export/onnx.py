"""Export to one ONNX file, which is kept only if it gives PyTorch's answers."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from skyspeck.core.bundled import EXPORTED, WEIGHTS, model_file
from skyspeck.core.card import CARD_KEY, Head, ModelCard, View
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import output_file, replacing
from skyspeck.infer.detector import check_side
from skyspeck.infer.openvino import OpenVinoBackend
from skyspeck.media.images import resize
from skyspeck.models.blocks.omnikernel import OmniKernel
from skyspeck.models.blocks.spectral import ByMatrices
from skyspeck.models.deployed import Deployed
from skyspeck.models.network import Network
from skyspeck.models.outputs import distances
from skyspeck.models.weights import load_weights

OPSET = 17
TOLERANCE, HALF_TOLERANCE = 2e-3, 2e-2
"""The largest error allowed in an output, as a share of that output's largest value."""
CHECK_SHAPE = (192, 320)
FREE_AXES = {
    "images": {0: "batch", 1: "height", 2: "width"},
    "logits": {0: "batch", 1: "anchors"},
    "distances": {0: "batch", 1: "anchors"},
}


def export_model(
    weights: str | Path,
    out: str | Path,
    *,
    size: int | tuple[int, int] | None = None,
    head: Head | None = None,
    half: bool = False,
    overwrite: bool = False,
) -> float:
    """Write `weights` to the ONNX file `out`, and return its relative error against PyTorch.

    `size` is the long side that pictures will be resized to, or a (height, width) that fixes the
    input's shape. `half` halves the file by storing its filters in float16.
    """
    return write_onnx(*prepare_export(weights, out, size, head, overwrite), half)


def prepare_export(
    weights: str | Path,
    out: str | Path,
    size: int | tuple[int, int] | None,
    head: Head | None,
    overwrite: bool,
) -> tuple[Path, Network, ModelCard]:
    if Path(out).suffix.lower() != EXPORTED:
        raise SkyspeckError(f"{out}: the exported file's name must end in {EXPORTED}")
    network, card = load_weights(model_file(weights, WEIGHTS))
    card = card.but(head=head or card.head, view=_view_at(card, size))
    return output_file(out, overwrite), network, card


def write_onnx(path: Path, network: Network, card: ModelCard, half: bool = False) -> float:
    model, limit = _trace(network, card), HALF_TOLERANCE if half else TOLERANCE
    if half:
        store_in_half(model.graph)
    onnx.helper.set_model_props(model, {CARD_KEY: card.model_dump_json()})
    with replacing(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
        error = _error_against_torch(scratch, network, card)
        if not error <= limit:
            raise SkyspeckError(
                f"{path}: not written, as its outputs differ from PyTorch's by {error:.2g} of "
                f"their range (the limit is {limit})"
            )
    return error


def _view_at(card: ModelCard, size: int | tuple[int, int] | None) -> View:
    if size is None:
        return card.view
    if isinstance(size, int):
        return card.view.at_size(check_side("size", size))
    step = max(card.strides)
    if any(check_side("size", side) % step for side in size):
        raise SkyspeckError(f"size {size[0]}x{size[1]}: both sides must be multiples of {step}")
    return View(size=None, shape=size)


def _trace(network: Network, card: ModelCard) -> onnx.ModelProto:
    deployed = Deployed(network, card.head)
    for block in deployed.modules():
        if isinstance(block, OmniKernel):
            block.spectral = ByMatrices
    step = max(card.strides)
    example = torch.zeros(1, *(card.view.shape or (2 * step, 3 * step)), 3, dtype=torch.uint8)
    file = io.BytesIO()
    # The tracing exporter is quick, and follows the arithmetic on shapes that windows need.
    # Its warnings are about values that it might freeze, which the check at another size rules out.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            deployed,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["logits", "distances"],
            dynamic_axes=None if card.view.shape else FREE_AXES,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def store_in_half(graph: onnx.GraphProto) -> None:
    """Each filter is cast back to float32, which runtimes do once, as they load the file."""
    for stored in graph.initializer:
        if stored.data_type == onnx.TensorProto.FLOAT and len(stored.dims) == 4:
            name, halved = stored.name, onnx.numpy_helper.to_array(stored).astype(np.float16)
            stored.CopyFrom(onnx.numpy_helper.from_array(halved, f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)


def _error_against_torch(path: Path, network: Network, card: ModelCard) -> float:
    """Compare the file in OpenVINO with the training form of the network: unfused, with FFTs."""
    height, width = card.view.shape or CHECK_SHAPE
    blotches = np.random.default_rng(0).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    pixels = resize(blotches, width, height)[None]
    with torch.inference_mode():
        head = network.eval()(torch.tensor(pixels).permute(0, 3, 1, 2) / 255).heads[card.head]
    expected = head.score_logits().numpy(), distances(head.sides).numpy()
    got = OpenVinoBackend(path, exact=True)(pixels, many=False)
    errors = [np.abs(a - b).max() / np.abs(a).max() for a, b in zip(expected, got, strict=True)]
    return float(np.max(errors))
