"""Cutting reserve land into contiguous pieces of a workable size."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gengdi.core.arrays import Floats

Indices = NDArray[np.intp]


def _neighbours(cells: Indices, width: int) -> Indices:
    """Two rows: the positions in `cells` of each pair that shares a side."""
    beside = np.flatnonzero((np.diff(cells) == 1) & (cells[1:] % width > 0))
    below = np.searchsorted(cells, cells + width).clip(max=len(cells) - 1)
    above = np.flatnonzero(cells[below] == cells + width)
    return np.hstack([[beside, beside + 1], [above, below[above]]])


def _components(pairs: Indices, count: int) -> Indices:
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def cut_patches(
    cells: Indices,
    zone: NDArray[np.uint16],
    hectares: Floats,
    width: int,
    block: tuple[int, int],
    limits_ha: tuple[float, float],
) -> Indices:
    """A piece's number for each cell. `cells` are sorted flat indices into the grid.

    A patch above the upper limit is cut along a lattice of blocks. Offcuts below the lower one
    join a neighbour, so only a patch that is itself too small is left so.
    """
    min_ha, max_ha = limits_ha
    pairs = _neighbours(cells, width)
    pairs = pairs[:, zone[pairs[0]] == zone[pairs[1]]]
    patch = _components(pairs, len(cells))
    is_large = (np.bincount(patch, hectares) > max_ha)[patch]
    square = np.where(is_large, cells // width // block[0] * width + cells % width // block[1], 0)
    is_cut = square[pairs[0]] != square[pairs[1]]
    piece = _components(pairs[:, ~is_cut], len(cells))
    seams = np.hstack([pairs[:, is_cut], pairs[::-1, is_cut]])
    while True:
        sizes, (one, other) = np.bincount(piece, hectares).round(6), piece[seams]
        merges = np.flatnonzero((one != other) & (sizes[one] < min_ha))
        if not len(merges):
            return piece
        merges = merges[np.argsort(sizes[other[merges]], kind="stable")]
        merges = merges[np.unique(one[merges], return_index=True)[1]]
        piece = _components(np.array([one[merges], other[merges]]), len(sizes))[piece]
