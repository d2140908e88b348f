"""Cutting reserve land into contiguous pieces of a workable size."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gengdi.core.arrays import Floats

Numbers = NDArray[np.intp]


def _neighbours(cells: Numbers, width: int) -> Numbers:
    """Two rows: the positions in `cells` of each pair that shares a side."""
    beside = np.flatnonzero((np.diff(cells) == 1) & (cells[1:] % width > 0))
    below = np.searchsorted(cells, cells + width).clip(max=len(cells) - 1)
    above = np.flatnonzero(cells[below] == cells + width)
    return np.hstack([[beside, beside + 1], [above, below[above]]])


def _joined(pairs: Numbers, count: int) -> Numbers:
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def cut_patches(
    cells: Numbers,
    zone: NDArray[np.uint16],
    hectares: Floats,
    width: int,
    block: tuple[int, int],
    limits_ha: tuple[float, float],
) -> Numbers:
    """A piece's number for each cell. `cells` are counted along the rows, and rise.

    A patch above the upper limit is cut along a lattice of blocks. Offcuts below the lower one
    join a neighbour, so only a patch that is itself too small is left so.
    """
    least, most = limits_ha
    pairs = _neighbours(cells, width)
    pairs = pairs[:, zone[pairs[0]] == zone[pairs[1]]]
    patch = _joined(pairs, len(cells))
    is_large = (np.bincount(patch, hectares) > most)[patch]
    square = (cells // width // block[0] * width + cells % width // block[1]) * is_large
    is_cut = square[pairs[0]] != square[pairs[1]]
    piece = _joined(pairs[:, ~is_cut], len(cells))
    seams = np.hstack([pairs[:, is_cut], pairs[::-1, is_cut]])
    while True:
        sizes, (one, other) = np.bincount(piece, hectares).round(6), piece[seams]
        wanted = np.flatnonzero((one != other) & (sizes[one] < least))
        if not len(wanted):
            return piece
        wanted = wanted[np.argsort(sizes[other[wanted]], kind="stable")]
        wanted = wanted[np.unique(one[wanted], return_index=True)[1]]
        piece = _joined(np.array([one[wanted], other[wanted]]), len(sizes))[piece]
