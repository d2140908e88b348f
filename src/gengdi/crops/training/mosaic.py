"""The labelled parts of an image and their surroundings, in memory, as small squares.

A few dozen fields may lie anywhere in a scene of 800 million pixels, so only these are held.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core.arrays import Bands, Indices
from gengdi.geo.legend import NO_CLASS
from gengdi.runtime.tiles import Tile

BITS = 5
SIDE = 1 << BITS
UNLABELLED = NO_CLASS


@dataclass(frozen=True)
class Mosaic:
    """Arrays of values have an axis of squares, then one of rows and one of columns.

    Square 0 is blank and stands for all that is not held. The labelled squares come next.
    """

    shape: tuple[int, int]
    """The image's rows and columns."""
    index: NDArray[np.int32]
    """The square at each place of the image, with a border of blank ones."""
    corners: NDArray[np.int32]
    """Each square's top row and left column."""
    values: Bands
    classes: NDArray[np.uint8]
    """The labels of the blank square and the labelled ones, as positions in the legend."""

    def find(self, rows: NDArray[Any], columns: NDArray[Any]) -> Indices:
        """The flat positions in the mosaic of these pixels of the image."""
        down = np.clip((rows >> BITS) + 1, 0, len(self.index) - 1)
        across = np.clip((columns >> BITS) + 1, 0, self.index.shape[1] - 1)
        inside = (rows & SIDE - 1) << BITS | columns & SIDE - 1
        return self.index[down, across].astype(np.intp) << 2 * BITS | inside

    def places(self, positions: Indices) -> tuple[Indices, Indices]:
        """The rows and columns in the image of these positions."""
        top, left = self.corners[positions >> 2 * BITS].T
        return top + (positions >> BITS & SIDE - 1), left + (positions & SIDE - 1)

    def bands_at(self, positions: Indices) -> Bands:
        return self.values.reshape(len(self.values), -1).take(positions, axis=1)

    def positions_in(self, tile: Tile) -> Indices:
        return self.find(*np.ogrid[tile.window])

    def around(self, tile: Tile) -> Bands:
        return self.bands_at(self.positions_in(tile))


def classes_at(classes: NDArray[np.uint8], positions: Indices) -> NDArray[np.uint8]:
    """Looks up a mosaic's classes or a split of them. Other squares are unlabelled."""
    return classes.take(positions * (positions < classes.size))
