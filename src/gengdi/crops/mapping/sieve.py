"""A minimum patch size: specks take the class of the nearest larger patch."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gengdi.core import InputError, Message
from gengdi.crops.imagery.source import pixel_size_m
from gengdi.geo.io.image import Image
from gengdi.geo.legend import NO_CLASS
from gengdi.runtime.scratch import ScratchRaster
from gengdi.runtime.tiles import Cells, Tile, fill_tiles

MAX_HALO = 256
WITH_CORNERS = np.ones((3, 3), bool)


def min_patch_pixels(area_m2: float, image: Image) -> int:
    if (pixel_m := pixel_size_m(image)) is None and area_m2:
        raise InputError("crops.no_pixel_size", image=image.name)
    return math.ceil(area_m2 / (pixel_m or 1) ** 2 - 0.01)


def sieve(classes: NDArray[np.uint8], min_pixels: int) -> NDArray[np.uint8]:
    """Pixels that share a corner are one patch. A speck with no patch in reach stays."""
    large = np.zeros(classes.shape, bool)
    for label in np.flatnonzero(np.bincount(classes.ravel())[:NO_CLASS]):
        patches, _ = ndimage.label(classes == label, WITH_CORNERS)
        large |= (np.bincount(patches.ravel()) >= min_pixels)[patches] & (patches > 0)
    if not large.any():
        return classes
    distances, nearest = ndimage.distance_transform_edt(~large, return_indices=True)
    near = (distances <= _search_radius(min_pixels)) & (classes != NO_CLASS)
    return np.where(near, classes[tuple(nearest)], classes)


def _search_radius(min_pixels: int) -> int:
    return min(2 * min_pixels + 8, MAX_HALO // 2)


def sieved(classes: Cells, min_pixels: int) -> ScratchRaster:
    out = ScratchRaster(classes.shape, np.uint8)
    halo = min(_search_radius(min_pixels) + min_pixels, MAX_HALO)

    def work(tile: Tile) -> NDArray[np.uint8]:
        return sieve(tile.read(classes, halo, NO_CLASS), min_pixels)[halo:-halo, halo:-halo]

    label = Message("crops.mapping.sieving")
    return fill_tiles(out, work, label=label, tile_shape=(1024, 1024), max_threads=8)
