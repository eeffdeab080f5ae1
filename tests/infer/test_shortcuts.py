import numpy as np
import pytest

from skyspeck.infer import shortcuts
from skyspeck.infer.runtimes import openvino_core
from skyspeck.infer.shortcuts import openvino, ops

X = np.float32([*np.linspace(-30, 30, 6001), -3e4, 3e4, -1e30])


@pytest.mark.parametrize(("gain", "sigmoids"), [(1, 0), (2, 1)])
def test_silu_keeps_its_values_and_other_gates_are_left(gain, sigmoids):
    x = ops.parameter(X.shape, np.float32)
    gate = ops.sigmoid(x if gain == 1 else ops.multiply(x, np.float32(gain)))
    model = openvino.Model([ops.multiply(x, gate)], [x])
    shortcuts.silu_without_exponentials(model)
    assert sum(node.get_type_name() == "Sigmoid" for node in model.get_ops()) == sigmoids
    run = openvino_core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    np.testing.assert_allclose(run([X])[0], X * (1 + np.tanh(gain * X / 2)) / 2, atol=7e-4)
