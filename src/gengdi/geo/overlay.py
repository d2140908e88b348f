"""A map on another grid, read at the cells of the land maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.align import source_cells_per_cell
from gengdi.geo.grid import Grid, extent_on, is_georeferenced, shape_of, to_grid

MAX_STEPS = 5


def grids_meet(one: Grid, other: Grid) -> bool:
    """Not if only one of the two has a place on Earth."""
    if (one.crs is None) != (other.crs is None):
        return False
    if not (is_georeferenced(one) and is_georeferenced(other)):
        return one.shape == other.shape and one.affine == other.affine
    return not extent_on(one, other).clipped(shape_of(other)).is_empty


@dataclass(frozen=True)
class Overlay:
    source: Grid
    cells: Any
    """Takes arrays of rows and columns."""
    missing: float
    grid: Grid

    @cached_property
    def _offsets(self) -> NDArray[np.float64]:
        """A finer map is read at several points of a cell, as its mode would lose small fields."""
        steps = np.ceil(source_cells_per_cell(self.source, self.grid) ** 0.5 - 0.05)
        count = int(np.clip(steps, 1, MAX_STEPS))
        return (np.indices((count, count)).reshape(2, -1, 1) + 0.5) / count

    def at(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[Any]:
        """One row per point of a cell, and one column per cell."""
        down, across = self._offsets
        found = np.floor(to_grid(self.grid, rows + down, columns + across, self.source))
        height, width = shape_of(self.source)
        inside = (found >= 0).all(axis=0) & (found[0] < height) & (found[1] < width)
        known = self.cells[*found[:, inside].astype(np.intp)]
        values = np.full(inside.shape, self.missing, known.dtype)
        values[inside] = known
        return values
