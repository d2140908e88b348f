"""A minimum patch size: specks take the class of the nearest larger patch."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gengdi.geo.legend import NO_CLASS
from gengdi.runtime.scratch import ScratchRaster
from gengdi.runtime.tiles import Cells, Tile, map_tiles

MAX_HALO = 256
WITH_CORNERS = np.ones((3, 3), bool)


def sieve(classes: NDArray[np.uint8], least_pixels: int) -> NDArray[np.uint8]:
    """Pixels that share a corner are one patch. A speck with no patch in reach stays."""
    large = np.zeros(classes.shape, bool)
    for own in np.flatnonzero(np.bincount(classes.ravel())[:NO_CLASS]):
        patches, _ = ndimage.label(classes == own, WITH_CORNERS)
        large |= (np.bincount(patches.ravel()) >= least_pixels)[patches] & (patches > 0)
    if not large.any():
        return classes
    distances, nearest = ndimage.distance_transform_edt(~large, return_indices=True)
    near = (distances <= _reach(least_pixels)) & (classes != NO_CLASS)
    return np.where(near, classes[tuple(nearest)], classes)


def _reach(least_pixels: int) -> int:
    return min(2 * least_pixels + 8, MAX_HALO // 2)


def sieved(classes: Cells, least_pixels: int) -> ScratchRaster:
    out = ScratchRaster((classes.shape[0], classes.shape[1]), np.uint8)
    halo = min(_reach(least_pixels) + least_pixels, MAX_HALO)

    def work(tile: Tile) -> NDArray[np.uint8]:
        return sieve(tile.read(classes, halo, NO_CLASS), least_pixels)[halo:-halo, halo:-halo]

    map_tiles(
        work, out.shape, into=out, label="Removing specks", tile_shape=(1024, 1024), max_threads=8
    )
    return out
