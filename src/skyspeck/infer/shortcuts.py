"""Rewrites that make a model cheaper once OpenVINO has read it and its input's shape is known.

They stay out of the file, which other runtimes need plain. A graph in which a pattern is not found
is left as it is.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skyspeck.core.arrays import Ints
from skyspeck.infer.runtimes import import_openvino

openvino = import_openvino()
ops, Type = openvino.opset13, openvino.Type

Model: TypeAlias = Any
Value: TypeAlias = Any
"""One output of a node."""

LEAST_COST, LEAST_COST_OF_A_CELL = 150e6, 25e3
"""In multiply-adds. Lighter box towers cost less to run everywhere than choosing cells does."""
ROW_COUNTS = 32
"""Counts of cells are rounded up to so many steps, as a kernel is generated for each count."""
FOURTH_ROOT = (0.003302623, 0.04575369, 0.151045, 2**0.25)
"""A cubic in a >= 0, highest power first, whose fourth power stands in for 1 + e^a in SiLU."""
LARGE_MAP = 0.5
"""In values for each pixel. On smaller maps, a quicker SiLU does not repay its time to compile."""
_AFTER_TOWERS = {"Convert", "Gather", "ReduceSum", "Multiply", "Softmax", "Reshape"}


def cheaper(model: Model, at_any_size: bool = False) -> Model:
    """`at_any_size` lets a check on a small input cover what only larger ones would run."""
    convolve_before_enlarging(model)
    return boxes_where_scores_pass(model, 0 if at_any_size else LEAST_COST)


def _kind(value: Value) -> str:
    return value.get_node().get_type_name()


def _input(value: Value, index: int = 0) -> Value:
    return value.get_node().input_value(index)


def _ints(*values: int) -> Ints:
    return np.array(values, np.int32)


def _reshaped(value: Value, *shape: int) -> Value:
    return ops.reshape(value, _ints(*shape), False)


def _rows(table: Value, indices: Value) -> Value:
    """An index past the end gives zeros."""
    return ops.gather(table, indices, np.int32(0))


def _only_reader(value: Value, kind: str, apart_from: str = "") -> Value | None:
    nodes = (target.get_node() for target in value.get_target_inputs())
    readers = [node for node in nodes if node.get_type_name() != apart_from]
    return readers[0].output(0) if [node.get_type_name() for node in readers] == [kind] else None


def _is_silu(value: Value) -> bool:
    gate = _input(value, 1) if _kind(value) == "Multiply" else None
    return gate is not None and _kind(gate) == "Sigmoid" and _input(gate) == _input(value)


def silu_without_exponentials(model: Model) -> None:
    """SiLU is relu(x) - a / (1 + e^a), with a = |x|. A polynomial gives it to within 0.0007.

    That is about bfloat16's own rounding, and the exponentials are a fifth of a small YOLO's time.
    """
    least = LARGE_MAP * math.prod(list(model.input(0).shape)[:3])
    for silu in filter(_is_silu, [node.output(0) for node in model.get_ops()]):
        if math.prod((x := _input(silu)).shape) < least:
            continue
        size, (root, *lower) = ops.absolute(x), map(np.float32, FOURTH_ROOT)
        for coefficient in lower:
            root = ops.add(ops.multiply(size, root), coefficient)
        square = ops.multiply(root, root)
        dip = ops.divide(size, ops.multiply(square, square))
        _redirect(silu.get_target_inputs(), ops.subtract(ops.relu(x), dip))


def convolve_before_enlarging(model: Model) -> None:
    """In a 1x1 convolution of joined maps, do an enlarged map's share at its small size."""
    for resize in (node for node in model.get_ops() if node.get_type_name() == "Interpolate"):
        joined = _only_reader(resize.output(0), "Concat")
        conv = joined and _only_reader(joined, "Convolution")
        biased = conv and _only_reader(conv, "Add", "ShapeOf")
        if not (joined and conv and biased) or not _is_pointwise(conv):
            continue
        if _kind(_input(conv, 1)) == "Multiply":  # int8 filters, which would fall back to floats
            continue
        parts = joined.get_node().input_values()
        widths = _ints(*(part.shape[1] for part in parts))
        filters = ops.variadic_split(_input(conv, 1), np.int32(1), widths).outputs()
        place = parts.index(resize.output(0))
        del parts[place]
        small = _pointwise(resize.input_value(0), filters.pop(place))
        resize.input(0).replace_source_output(small.output(0))
        resize.validate_and_infer_types()
        rest = _pointwise(ops.concat(parts, 1), ops.concat(filters, 1))
        _redirect(conv.get_target_inputs(), rest)
        readers = biased.get_target_inputs()
        _redirect(readers, ops.add(biased, resize))


def _is_pointwise(conv: Value) -> bool:
    return [*list(_input(conv, 1).shape)[2:], *conv.get_node().get_attributes()["strides"]] == [
        1
    ] * 4


def _redirect(readers: Iterable[Any], node: Any) -> None:
    for reader in readers:
        reader.replace_source_output(node.output(0))


def _pointwise(x: Value, filters: Value) -> Any:
    return ops.convolution(x, filters, [1, 1], [0, 0], [0, 0], [1, 1])


class _Layer(NamedTuple):
    filters: Value
    bias: Value
    activation: Callable[[Value], Value] | None

    @property
    def side(self) -> int:
        return self.filters.shape[3]


class _Tower(NamedTuple):
    features: Value
    layers: list[_Layer]

    @property
    def grid(self) -> tuple[int, int, int]:
        batch, _, height, width = self.features.shape
        return batch, height, width

    @property
    def cost(self) -> int:
        return math.prod(self.grid) * sum(math.prod(each.filters.shape) for each in self.layers)


def boxes_where_scores_pass(model: Model, least_cost: float) -> Model:
    """The model with its box towers run only at cells that have a logit above a second input.

    Its outputs are then the logits, those cells' distances, and their places in the flattened
    (batch, anchors). Some places are fillers, and lie just past the end.
    """
    logits, distances = (result.input_value(0) for result in model.get_results())
    towers = _box_towers(distances, _sources(logits))
    batch, anchors, _ = logits.shape
    cost = sum(tower.cost for tower in towers)
    if cost < least_cost or cost < LEAST_COST_OF_A_CELL * batch * anchors:
        return model
    floor = ops.parameter([], Type.f32, "floor")
    passes = ops.convert(ops.greater_equal(ops.reduce_max(logits, _ints(2)), floor), Type.f32)
    counts = _ints(*(math.prod(tower.grid[1:]) for tower in towers))
    masks = ops.variadic_split(passes, np.int32(1), counts).outputs()
    numbers = np.arange(batch * anchors, dtype=np.int32).reshape(batch, anchors)
    levels = np.split(numbers, counts.cumsum()[:-1], 1)
    sides, places = [], []
    for tower, mask, level in zip(towers, masks, levels, strict=True):
        rows, cells = _run_at(tower, mask)
        sides.append(rows)
        fillers = np.full(_row_step(level.size), numbers.size, np.int32)
        places.append(_rows(np.append(level, fillers), cells))
    reach = ops.concat(sides, 0)
    if (bins := towers[0].layers[-1].filters.shape[0] // 4) > 1:
        shares = ops.softmax(_reshaped(reach, -1, 4, bins), 2)
        reach = ops.reduce_sum(ops.multiply(shares, np.arange(bins, dtype=np.float32)), _ints(2))
    outputs = [logits, reach.output(0), ops.concat(places, 0).output(0)]
    return openvino.Model(outputs, [*model.get_parameters(), floor])


def _sources(value: Value) -> set[int]:
    """The ids of the nodes that `value` depends on."""
    seen, waiting = set(), [value.get_node()]
    while waiting:
        if (node := waiting.pop()).get_instance_id() not in seen:
            seen.add(node.get_instance_id())
            waiting += (source.get_node() for source in node.input_values())
    return seen


def _box_towers(distances: Value, shared: set[int]) -> list[_Tower]:
    """One for each level, or none unless all are plain chains of convolutions."""

    def back_to(value: Value, kind: str) -> Value | None:
        while _kind(value) in _AFTER_TOWERS:
            value = _input(value)
        return value if _kind(value) == kind else None

    joined = back_to(distances, "Concat")
    towers = []
    for level in joined.get_node().input_values() if joined else ():
        turned = back_to(level, "Transpose")
        if not (tower := turned and _chain(_input(turned), shared)):
            return []
        towers.append(tower)
    return towers


def _chain(value: Value, shared: set[int]) -> _Tower | None:
    layers: list[_Layer] = []
    while value.get_node().get_instance_id() not in shared:
        activation = None
        if _kind(value) == "Relu":
            activation, value = ops.relu, _input(value)
        elif _is_silu(value):
            activation, value = ops.swish, _input(value)
        if _kind(value) != "Add" or _kind(conv := _input(value)) != "Convolution":
            return None
        layers.insert(0, _Layer(_input(conv, 1), _input(value, 1), activation))
        value = _input(conv)
    return _Tower(value, layers) if layers else None


def _run_at(tower: _Tower, mask: Value) -> tuple[Value, Value]:
    """A row of the tower's outputs for each cell in `mask`, and those cells."""
    batch, height, width = tower.grid
    total = batch * height * width
    # Each layer is needed as far around the chosen cells as the layers after it reach.
    masks = [mask]
    for layer in tower.layers[:0:-1]:
        if layer.side > 1:
            as_map, pads = _reshaped(mask, batch, 1, height, width), [layer.side // 2] * 2
            mask = ops.max_pool(as_map, [1, 1], [1, 1], pads, pads, [layer.side] * 2).output(0)
        masks.insert(0, mask)

    x = _reshaped(ops.transpose(tower.features, _ints(0, 2, 3, 1)), total, -1)
    cells = held = None
    for layer, needed in zip(tower.layers, masks, strict=True):
        outputs, inputs, side, _ = layer.filters.shape
        if cells is None or side > 1:
            flags = ops.convert(_reshaped(needed, total), Type.i32)
            cells = _chosen(flags, total)
            wanted = _rows(_neighbours(tower.grid, side), cells)
            if held is not None:
                earlier = ops.cum_sum(held, np.int32(0), exclusive=True)
                wanted = _rows(ops.concat([earlier, ops.constant(_ints(2 * total))], 0), wanted)
            x, held = _reshaped(_rows(x, wanted), -1, side * side * inputs), flags
        matrix = _reshaped(ops.transpose(layer.filters, _ints(0, 2, 3, 1)), outputs, -1)
        x = ops.add(ops.matmul(x, matrix, False, True), _reshaped(layer.bias, 1, outputs))
        x = layer.activation(x) if layer.activation else x
    return x, cells


def _row_step(total: int) -> int:
    return -(-total // ROW_COUNTS)


def _chosen(flags: Value, total: int) -> Value:
    """The indices of the flags that are set, then fillers up to the next step."""
    step = _row_step(total)
    spare = ops.floor_mod(ops.reduce_sum(flags, _ints(0)), np.int32(step))
    fillers = ops.convert(ops.greater_equal(np.arange(step, dtype=np.int32), spare), Type.i32)
    return _reshaped(ops.non_zero(ops.concat([flags, fillers], 0), "i32"), -1)


def _neighbours(grid: tuple[int, int, int], side: int) -> Ints:
    """(cells, taps) indices of the cells under a filter. Padding lies just past the end."""
    cells = np.arange(math.prod(grid), dtype=np.int32).reshape(grid)
    padded = np.pad(cells, [(0, 0), *[(side // 2,) * 2] * 2], constant_values=cells.size)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), (1, 2))
    return windows.reshape(cells.size, -1)
