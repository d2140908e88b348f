"""The patches of all classes, counted in one pass over a map."""

import numpy as np
from numpy.typing import NDArray

from gengdi.runtime.jit import njit


@njit(cache=True, nogil=True, inline="always")
def _root(parents: NDArray[np.int32], run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@njit(cache=True, nogil=True)
def count_patches(classes: NDArray[np.uint8], count: int) -> NDArray[np.int64]:
    """Per class: cells, patches, the largest patch, and its edges along and across the rows.

    Runs of one class are joined to those of the row above that touch them, corners included.
    """
    height, width = classes.shape
    table = np.zeros((5, count), np.int64)
    cells, patches, largest, tops, sides = table[0], table[1], table[2], table[3], table[4]
    parents, sizes = np.empty(classes.size, np.int32), np.empty(classes.size, np.int32)
    above, here, run = np.empty(width, np.int32), np.empty(width, np.int32), 0
    for row in range(height):
        line, upper, last = classes[row], classes[max(row - 1, 0)], 0
        while last < width:
            first, position = last, line[last]
            while last < width and line[last] == position:
                last += 1
            if position >= count:
                continue
            here[first:last] = parents[run] = run
            sizes[run], shared, joined = last - first, 0, -1
            patches[position] += 1
            for column in range(max(first - 1, 0), min(last + 1, width) if row else 0):
                if upper[column] == position:
                    shared += first <= column < last
                    if above[column] != joined:
                        joined = above[column]
                        one, other = _root(parents, joined), _root(parents, run)
                        if one != other:
                            parents[other] = one
                            sizes[one] += sizes[other]
                            patches[position] -= 1
            cells[position] += last - first
            largest[position] = max(largest[position], sizes[_root(parents, run)])
            tops[position] += 2 * (last - first - shared)
            sides[position] += 2
            run += 1
        above, here = here, above
    return table
