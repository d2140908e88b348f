"""A map of classes that is read a tile at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import Grid, shape_of
from gengdi.geo.legend import NO_CLASS, Legend
from gengdi.runtime.tiles import Cells, Tile, map_jobs


@dataclass(frozen=True)
class CropMap:
    grid: Grid
    legend: Legend
    cells: Cells
    """Positions in the legend."""

    @cached_property
    def metrics(self) -> CellMetrics:
        return CellMetrics(self.grid)

    @property
    def shape(self) -> tuple[int, int]:
        return shape_of(self.grid)

    def pixels_at(self, rows: NDArray[np.float64], columns: NDArray[np.float64]) -> list[Tile]:
        """Empty tiles for the positions that lie off the map."""
        corners = np.floor(np.clip(np.nan_to_num([rows, columns], nan=-1), -1, 2**31)).astype(int)
        return [Tile(r, c, r + 1, c + 1).clipped(self.shape) for r, c in corners.T.tolist()]

    def classes_at(self, pixels: list[Tile]) -> NDArray[np.intp]:
        def read(tile: Tile) -> int:
            return NO_CLASS if tile.is_empty else self.cells[tile.window].item()

        return np.array(map_jobs(read, pixels), np.intp)
