"""A model as one safetensors file: its weights, with its card in the header."""

from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from skyspeck.core.card import CARD_KEY, ModelCard
from skyspeck.core.errors import SkyspeckError
from skyspeck.core.files import replacing
from skyspeck.models.network import Network


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(plain, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    if not path.is_file():
        raise SkyspeckError(f"{path}: no such file")
    try:
        with safetensors.safe_open(path, "pt") as stored:
            names = stored.keys()
            return {name: stored.get_tensor(name) for name in names}, stored.metadata() or {}
    except safetensors.SafetensorError as error:
        raise SkyspeckError(f"{path}: is truncated, or not a safetensors file ({error})") from error


def save_weights(path: Path, network: Network, card: ModelCard, half: bool = False) -> None:
    """`half` stores the filters in float16. They are float32 again when loaded."""
    state = network.state_dict().items()
    tensors = {name: value.half() if half and value.ndim == 4 else value for name, value in state}
    write_tensors(path, tensors, {CARD_KEY: card.model_dump_json()})


def load_weights(path: Path) -> tuple[Network, ModelCard]:
    if path.suffix.lower() == ".onnx":
        raise SkyspeckError(f"{path}: is an exported model; this needs its .safetensors weights")
    tensors, metadata = read_tensors(path)
    card = ModelCard.from_stored(metadata.get(CARD_KEY), path)
    try:
        network = Network(card.graph, len(card.classes), card.window)
        network.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError) as error:
        raise SkyspeckError(f"{path}: its weights do not fit the graph in its card") from error
    return network.eval(), card
