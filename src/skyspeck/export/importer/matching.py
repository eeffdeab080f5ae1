"""Finds the stock architecture that a checkpoint's layers make up, and fills it with their weights.

The file's own name for its architecture is not used: users edit descriptions and keep the name.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from skyspeck.core.card import Node
from skyspeck.export.importer.inert import Inert
from skyspeck.export.importer.layers import BLOCKS_FOR, Filter, Layer, NotStock, tensor
from skyspeck.models.blocks.context import SPPF, Attention
from skyspeck.models.blocks.conv import Conv
from skyspeck.models.blocks.csp import AreaStage
from skyspeck.models.blocks.units import Residual
from skyspeck.models.families import FAMILIES
from skyspeck.models.graph import HEAD, IMAGE, Graph, shapes, with_args
from skyspeck.models.network import Network


def matching_network(layers: Sequence[Layer], classes: int) -> tuple[str, Network]:
    """The architecture's name, and its network with the layers' weights."""
    fault, furthest = "its layers are not laid out as those of any supported family and size", -1
    for name, build in FAMILIES.items():
        if not _laid_out_alike(graph := build(), layers):
            continue
        network = Network(_with_own_settings(graph, layers), classes).eval()
        pairs = list(zip(layers, [*network.nodes.values(), network.heads], strict=True))
        odd = next((layer for layer, block in pairs if not _built_alike(layer, block)), None)
        if odd is None:
            for layer, block in pairs:
                _fill(block, layer)
            return name, network
        if odd.number > furthest:
            furthest = odd.number
            fault = f"it is nearest to {name}, but layer {odd.number} ({odd.module.kind}) differs"
    raise NotStock(fault)


def _laid_out_alike(graph: Graph, layers: Sequence[Layer]) -> bool:
    places = {name: place for place, name in enumerate([IMAGE, *graph], -1)}
    return (
        len(graph) == len(layers)
        and graph["stem"].args["channels"] == layers[0].filters[0].conv.state["out_channels"]
        and (graph[HEAD].block == "anchored") == (tensor(layers[-1].module, "anchors") is not None)
        and all(
            part.block in BLOCKS_FOR.get(layer.module.kind, ())
            and tuple(places[source] for source in part.inputs) == layer.inputs
            for part, layer in zip(graph.values(), layers, strict=True)
        )
    )


def _with_own_settings(graph: Graph, layers: Sequence[Layer]) -> dict[str, Node]:
    """Take over what differs between checkpoints of one architecture."""
    edited, by_name = dict(graph), dict(zip(graph, layers, strict=True))
    if "pool" in graph:
        # SPPF's first activation depends on the release that built the model.
        activates = by_name["pool"].filters[0].activates
        if activates != graph["pool"].args.get("activate", True):
            edited["pool"] = with_args(graph["pool"], activate=activates)
    if graph[HEAD].block == "anchored":
        strides = torch.tensor([shapes(graph)[name].stride for name in graph[HEAD].inputs])
        pixels = _needed(by_name[HEAD].module, "anchors").float() * strides[:, None, None]
        edited[HEAD] = with_args(graph[HEAD], anchors=pixels.tolist())
    return edited


def _built_alike(layer: Layer, block: nn.Module) -> bool:
    parts, ours = list(block.modules()), _convolutions(block)
    shortcuts = sum(isinstance(p, Residual) or (isinstance(p, SPPF) and p.shortcut) for p in parts)
    gated = isinstance(block, AreaStage) and block.gain is not None
    return (
        len(ours) == len(layer.filters)
        and all(map(_same_filter, ours, layer.filters))
        and shortcuts == layer.shortcuts
        and [(p.heads, p.areas) for p in parts if isinstance(p, Attention)] == layer.attentions
        and gated == (tensor(layer.module, "gamma") is not None)
    )


def _convolutions(block: nn.Module) -> list[Conv | nn.Conv2d]:
    if isinstance(block, Conv | nn.Conv2d):
        return [block]
    return [conv for child in block.children() for conv in _convolutions(child)]


def _same_filter(ours: Conv | nn.Conv2d, theirs: Filter) -> bool:
    conv = ours.conv if isinstance(ours, Conv) else ours
    settings = ("stride", "padding", "groups")
    return (
        conv.weight.shape == _needed(theirs.conv, "weight").shape
        and all(getattr(conv, name) == theirs.conv.state[name] for name in settings)
        and theirs.activates == (isinstance(ours, Conv) and isinstance(ours.activation, nn.SiLU))
        and (isinstance(ours, Conv) or theirs.norm is None)
    )


@torch.no_grad()
def _fill(block: nn.Module, layer: Layer) -> None:
    if isinstance(block, AreaStage) and block.gain is not None:
        block.gain.copy_(_needed(layer.module, "gamma"))
    for ours, theirs in zip(_convolutions(block), layer.filters, strict=True):
        conv = ours.conv if isinstance(ours, Conv) else ours
        conv.weight.copy_(_needed(theirs.conv, "weight"))
        if conv.bias is not None:
            conv.bias.copy_(_needed(theirs.conv, "bias"))
        if isinstance(ours, Conv):
            assert isinstance(ours.norm, nn.BatchNorm2d)
            _fill_norm(ours.norm, theirs)


def _fill_norm(norm: nn.BatchNorm2d, theirs: Filter) -> None:
    """Where the checkpoint is fused, the normalisation only adds the convolution's bias."""
    assert norm.running_mean is not None and norm.running_var is not None
    if theirs.norm:
        for name in ("weight", "bias", "running_mean", "running_var"):
            getattr(norm, name).copy_(_needed(theirs.norm, name))
    norm.running_var += (theirs.norm.state["eps"] if theirs.norm else 0) - norm.eps
    if (bias := tensor(theirs.conv, "bias")) is not None:
        norm.running_mean -= bias


def _needed(module: Inert, name: str) -> Tensor:
    if (found := tensor(module, name)) is None:
        raise NotStock(f"a {module.kind} has no {name}")
    return found
