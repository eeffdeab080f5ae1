"""The blocks that a graph's nodes can name. Each is built as `block(inputs, **node.args)`."""

from collections.abc import Callable

from torch import nn

from skyspeck.models.blocks.cbam import CBAM
from skyspeck.models.blocks.context import PSA, SPPF
from skyspeck.models.blocks.conv import Conv, ReluConv, SCDown, SmoothDown, SPDConv, SplitDown
from skyspeck.models.blocks.csp import C3, ELAN, AreaStage, C2f
from skyspeck.models.blocks.omnikernel import CSPOmniKernel
from skyspeck.models.blocks.rfcbam import RFCBAMConv
from skyspeck.models.blocks.units import Stack

BLOCKS: dict[str, Callable[..., nn.Module]] = {
    "area_stage": AreaStage,
    "c2f": C2f,
    "c3": C3,
    "cbam": CBAM,
    "conv": Conv,
    "csp_omnikernel": CSPOmniKernel,
    "elan": ELAN,
    "psa": PSA,
    "relu_conv": ReluConv,
    "rfcbam": RFCBAMConv,
    "scdown": SCDown,
    "smooth_down": SmoothDown,
    "spdconv": SPDConv,
    "split_down": SplitDown,
    "sppf": SPPF,
    "stack": Stack,
    "upsample": lambda inputs: nn.Upsample(scale_factor=2.0),
}
