"""Runs the float graph on training crops, for the range of each site and the harm of rounding."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_node, make_tensor_value_info

from skyspeck.core.arrays import Floats, Pixels
from skyspeck.core.progress import tracked
from skyspeck.export.int8.qdq import Grid, store, with_steps_at
from skyspeck.export.int8.sites import Site
from skyspeck.infer.runtimes import openvino_core

FLOAT = onnx.TensorProto.FLOAT
UNCLIPPED_CROPS = 99
"""Percent. A tiny object is a map's outlier, so the usual clipping of outliers would erase it."""
SWITCHES = "switches"


def choose_grids(
    model: onnx.ModelProto, sites: Sequence[Site], crops: Sequence[Pixels]
) -> dict[Site, Grid]:
    model = copy.deepcopy(model)
    graph, maps = model.graph, [name for site in sites for name in site.maps]
    del graph.output[:]
    for name in maps:
        for reduce in ("ReduceMin", "ReduceMax"):
            graph.node.append(make_node(reduce, [name], [f"{name}.{reduce}"], keepdims=0))
            graph.output.append(make_tensor_value_info(f"{name}.{reduce}", FLOAT, []))
    run = _runner(model, crops[0])
    extremes = np.array([run(crop) for crop in tracked(crops, "Calibrating", len(crops))])
    reach = dict(zip(maps, extremes.reshape(len(crops), -1, 2).swapaxes(0, 1), strict=True))
    grids = {}
    for site in sites:
        widest = np.max([reach[name] * (-1, 1) for name in site.maps], 0)
        below, above = (0, 1) if site.pixels else np.percentile(widest, UNCLIPPED_CROPS, 0)
        grids[site] = Grid.over(-below, above)
    return grids


class Sensitivity:
    """One graph in which rounding can be switched on site by site."""

    def __init__(
        self, model: onnx.ModelProto, grids: Mapping[Site, Grid], crops: Sequence[Pixels]
    ) -> None:
        def switched(index: int, exact: str, result: str) -> list[onnx.NodeProto]:
            steps, whole, rounded, error, added = (f"{result}.{part}" for part in range(5))
            return [
                make_node("Div", [exact, f"step{index}"], [steps]),
                make_node("Round", [steps], [whole]),
                make_node("Mul", [whole, f"step{index}"], [rounded]),
                make_node("Sub", [rounded, exact], [error]),
                make_node("Mul", [error, f"switch{index}"], [added]),
                make_node("Add", [exact, added], [result]),
            ]

        model = with_steps_at(model, grids, switched)
        for index, grid in enumerate(grids.values()):
            store(model.graph, f"step{index}", np.float32(grid.step))
        each = [f"switch{index}" for index in range(len(grids))]
        model.graph.node.insert(0, make_node("Split", [SWITCHES], each))
        model.graph.input.append(make_tensor_value_info(SWITCHES, FLOAT, [len(grids)]))
        self._sites, self._crops, self._run = list(grids), crops, _runner(model, crops[0])
        self.exact = self._logits(np.zeros(len(grids)))
        self._together = score_error(self.exact, self._logits(np.ones(len(grids))))

    def worst(self, allowed: float) -> set[Site]:
        """The fewest sites to keep in float, for the others to leave at most this `score_error`."""
        if self._together <= allowed:
            return set()
        # Independent errors add in squares.
        order = np.argsort(self._alone)
        over = np.cumsum(self._alone[order] ** 2) > allowed**2
        return {self._sites[index] for index in order[over]}

    @cached_property
    def _alone(self) -> Floats:
        switches = tracked(np.eye(len(self._sites)), "Finding sensitive layers", len(self._sites))
        return np.array([score_error(self.exact, self._logits(on)) for on in switches])

    def _logits(self, switches: Floats) -> Floats:
        return np.array([self._run(crop, switches.astype(np.float32))[0] for crop in self._crops])


def score_error(exact: Floats, logits: Iterable[Floats]) -> float:
    """The error in all anchors' scores, as a share of those scores. The few high ones dominate."""
    right, got = ((1 + np.tanh(np.array(each, float) / 2)) / 2 for each in (exact, logits))
    return float(np.linalg.norm(got - right) / (np.linalg.norm(right) + 1e-12))


def _runner(model: onnx.ModelProto, like: Pixels) -> Callable[..., tuple[Any, ...]]:
    """In float32, for one crop at a time."""
    core = openvino_core()
    read = core.read_model(model.SerializeToString())
    read.reshape({"images": [1, *like.shape]})
    compiled = core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda crop, *others: compiled([crop[None], *others]).to_tuple()
