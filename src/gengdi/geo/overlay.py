"""A map on another grid, read at the cells of the land maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.geo.align import source_cells_per_cell
from gengdi.geo.grid import Grid, extent_on, is_georeferenced, shape_of, to_grid

MAX_POINTS_PER_SIDE = 5


def grids_overlap(one: Grid, other: Grid) -> bool:
    """Whether the grids overlap. They do not if only one of them has a CRS."""
    if (one.crs is None) != (other.crs is None):
        return False
    if not (is_georeferenced(one) and is_georeferenced(other)):
        return one.shape == other.shape and one.affine == other.affine
    return not extent_on(one, other).clipped(shape_of(other)).is_empty


@dataclass(frozen=True)
class Overlay:
    source: Grid
    cells: Any
    """The map on `source`, which is indexed with arrays of rows and columns."""
    missing: float
    grid: Grid

    @cached_property
    def _offsets(self) -> Floats:
        """A finer map is read at several points of a cell, as its mode would lose small fields."""
        steps = np.ceil(source_cells_per_cell(self.source, self.grid) ** 0.5 - 0.05)
        count = int(np.clip(steps, 1, MAX_POINTS_PER_SIDE))
        return (np.indices((count, count)).reshape(2, -1, 1) + 0.5) / count

    def at(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[Any]:
        """The map's values, with a row for each point of a cell and a column for each cell."""
        down, across = self._offsets
        row, column = np.floor(to_grid(self.grid, rows + down, columns + across, self.source))
        height, width = shape_of(self.source)
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        known = self.cells[row[inside].astype(np.intp), column[inside].astype(np.intp)]
        values = np.full(inside.shape, self.missing, known.dtype)
        values[inside] = known
        return values
