"""Patches of cells that share a side. The cells are few, and given as sorted flat indices."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gengdi.core.arrays import Indices
from gengdi.geo.grid import Grid, to_map
from gengdi.runtime.jit import njit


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


@njit(cache=True, nogil=True)
def _rings(
    index: NDArray[np.int32], cells: Indices, width: int
) -> tuple[Indices, Indices, Indices]:
    """The corners, and where each ring and each patch starts among them.

    `index` is flat, with a border of no patch, and `cells` are in the order of their patches.
    """
    steps, corner_of = (-width, 1, width, -1), (1, width + 1, width, 0)
    traced = np.zeros(len(index), np.uint8)  # Each side of a cell has a bit.
    corners, count = np.empty(5 * len(cells), np.intp), 0
    rings, patches = [0], [0]
    for position, cell in enumerate(cells):
        patch = index[cell]
        for first_side in range(4):
            if index[cell + steps[first_side]] == patch or traced[cell] >> first_side & 1:
                continue
            at, side = cell, first_side
            while not traced[at] >> side & 1:
                traced[at] |= 1 << side
                ahead = at + steps[(side + 1) % 4]
                corners[count] = at + corner_of[side]
                # Where a patch meets itself at a corner, this turn keeps each ring simple.
                if index[ahead + steps[side]] == patch:
                    at, side, count = ahead + steps[side], (side + 3) % 4, count + 1
                elif index[ahead] == patch:
                    at = ahead
                else:
                    side, count = (side + 1) % 4, count + 1
            corners[count] = corners[rings[-1]]
            count += 1
            rings.append(count)
        if position + 1 == len(cells) or index[cells[position + 1]] != patch:
            patches.append(len(rings) - 1)
    return corners[:count], np.array(rings), np.array(patches)


def trace_patches(cells: Indices, patch: Indices, grid: Grid) -> list[shapely.Polygon]:
    """A valid polygon for each patch. For small patches this is far faster than `trace`."""
    if not len(cells):
        return []
    width = grid.width + 2
    index = np.full((grid.height + 2) * width, -1, np.int32)
    index[padded := cells + 2 * (cells // grid.width) + width + 1] = patch
    corners, *starts = _rings(index, padded[np.argsort(patch, stable=True)], width)
    rows, columns = np.divmod(corners, width)
    points = np.column_stack(to_map(grid, rows - 1, columns - 1, None))
    return shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, tuple(starts)).tolist()
