"""Keeps blocks that see their whole input at the size that they were trained on."""

import torch
from torch import Tensor, nn


class Windowed(nn.Module):
    """A block whose result depends on the size of its input.

    Trained on crops, such a block goes wrong on a whole frame. So a larger map is cut into
    windows of the training size, which run as a batch, while the convolutions around the block
    still see the frame whole.
    """

    window: int | None = None
    """The side in cells. The network sets it."""

    def whole(self, x: Tensor) -> Tensor:
        """The block itself. It keeps the shape of `x`."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        # A traced graph must serve every size, so it cannot take the short way.
        if self.window is None or (
            not torch.jit.is_tracing() and max(height, width) <= self.window
        ):
            return self.whole(x)
        rows, row_places = _cover(height, self.window, x.device)
        columns, column_places = _cover(width, self.window, x.device)
        (down, tall), (across, wide) = rows.shape, columns.shape

        # Cells are moved whole, which is a plain copy of channels-last memory.
        cells = x.permute(0, 2, 3, 1).reshape(-1, height * width, channels)
        wanted = rows[:, None, :, None] * width + columns[None, :, None, :]
        windows = cells.index_select(1, wanted.flatten()).reshape(-1, tall, wide, channels)
        done = self.whole(windows.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        row_starts = (row_places // tall * across * tall + row_places % tall) * wide
        column_steps = column_places // wide * tall * wide + column_places % wide
        places = (row_starts[:, None] + column_steps).flatten()
        cells = done.reshape(-1, down * across * tall * wide, channels).index_select(1, places)
        return cells.reshape(-1, height, width, channels).permute(0, 3, 1, 2)


def _cover(length: int, window: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Cover an axis with windows, the last moved back to fit.

    Returns the (windows, side) positions covered, and where each position of the axis lies in
    that table when it is flattened.
    """
    side = (length + window - abs(length - window)) // 2  # min(), in a form that tracing records
    starts = torch.arange((length + side - 1) // side, device=device) * side
    starts = starts.clamp(max=length - side)
    positions = torch.arange(length, device=device)
    owner = positions // side
    places = owner * side + positions - starts.index_select(0, owner)
    return starts[:, None] + torch.arange(side, device=device), places
