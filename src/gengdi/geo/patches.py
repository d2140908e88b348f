"""Patches of cells that share a side. The cells are few, and given as sorted flat indices."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gengdi.core.arrays import Indices
from gengdi.geo.grid import Grid, shape_of
from gengdi.geo.vector import trace


def neighbours(cells: Indices, width: int) -> Indices:
    """Two rows: the positions in `cells` of each pair that shares a side."""
    beside = np.flatnonzero((np.diff(cells) == 1) & (cells[1:] % width > 0))
    below = np.searchsorted(cells, cells + width).clip(max=len(cells) - 1)
    above = np.flatnonzero(cells[below] == cells + width)
    return np.hstack([[beside, beside + 1], [above, below[above]]])


def components(pairs: Indices, count: int) -> Indices:
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def patch_numbers(cells: Indices, values: NDArray[Any], width: int) -> Indices:
    """Each cell's patch. `values` has a row for each cell, which is the same within a patch."""
    pairs = neighbours(cells, width)
    return components(pairs[:, (values[pairs[0]] == values[pairs[1]]).all(axis=1)], len(cells))


def trace_patches(cells: Indices, patch: Indices, grid: Grid) -> list[shapely.MultiPolygon]:
    """The outline of each patch, by its number."""
    count = int(patch.max(initial=-1)) + 1
    index = np.full(shape_of(grid), count, np.int32)
    index.put(cells, patch)
    return trace(index, count, grid.affine)
