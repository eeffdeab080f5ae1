"""The blocks that a graph's nodes can name. Each is built as `block(inputs, **node.args)`."""

from collections.abc import Callable

from torch import nn

from skyspeck.models.blocks.context import PSA, SPPF
from skyspeck.models.blocks.conv import Conv, SCDown, SPDConv
from skyspeck.models.blocks.csp import C2f
from skyspeck.models.blocks.omnikernel import CSPOmniKernel
from skyspeck.models.blocks.rfcbam import RFCBAMConv

BLOCKS: dict[str, Callable[..., nn.Module]] = {
    "c2f": C2f,
    "conv": Conv,
    "csp_omnikernel": CSPOmniKernel,
    "psa": PSA,
    "rfcbam": RFCBAMConv,
    "scdown": SCDown,
    "spdconv": SPDConv,
    "sppf": SPPF,
    "upsample": lambda inputs: nn.Upsample(scale_factor=2.0),
}
