"""Units laid out on their grid, from which the network's square crops are cut."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gengdi.reserve.models.base import UnitFeatures
from gengdi.reserve.models.safe.columns import Indices, InputColumns


class UnitGrid:
    def __init__(self, units: UnitFeatures, columns: InputColumns) -> None:
        self.positions = positions = units.positions
        self._rows = torch.from_numpy(columns.rows(units.features))
        self._origin = positions.min(axis=1, keepdims=True) - 1
        self._index = np.full(np.ptp(positions, axis=1) + 3, positions.shape[1], np.int32)
        self._index[*(positions - self._origin)] = np.arange(positions.shape[1])

    def units(self, corners: Indices, side: int, halo: int) -> NDArray[np.int32]:
        """The units of the squares at these periods, rows and columns, with `halo` around them."""
        periods, *starts = corners - self._origin
        rows, columns = (
            np.clip(start[:, None] + np.arange(-halo, side + halo), 0, size - 1)
            for start, size in zip(starts, self._index.shape[1:], strict=True)
        )
        return self._index[periods[:, None, None], rows[:, :, None], columns[:, None]]

    def crops(self, units: NDArray[np.int32], device: torch.device) -> Tensor:
        flat = torch.from_numpy(units.flatten())
        return self._rows.index_select(0, flat).view(*units.shape, -1).to(device)


def without_halo(units: NDArray[np.int32], halo: int) -> NDArray[np.int32]:
    return units[:, halo : units.shape[1] - halo, halo : units.shape[2] - halo]
