"""Names for the array shapes that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
"""(height, width, 3) RGB, or a batch of those."""

Boxes: TypeAlias = NDArray[np.floating[Any]]
"""(n, 4) corners x1, y1, x2, y2 in pixels."""

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

PADDING = 114
"""The grey that fills a network's input beyond the picture, in training and in detection."""
