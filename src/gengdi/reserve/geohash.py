"""Geohash cells as a raster grid."""

import math

import numpy as np
from affine import Affine

from gengdi.errors import InputError
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, extent_on, make_grid, to_map, window_of

METRES_PER_DEGREE = 111_000


def world_grid(precision: int) -> Grid:
    """Every cell of a precision. Its five bits per character alternate, longitude first."""
    rows, columns = 2 ** (5 * precision // 2), 2 ** math.ceil(5 * precision / 2)
    transform = Affine(360 / columns, 0, -180, 0, -180 / rows, 90)
    return make_grid((rows, columns), transform, LONGITUDE_LATITUDE)


def geohash_grid(over: Grid, precision: int) -> Grid:
    longitudes, _ = to_map(over, [[0], [over.height]], [0, over.width], LONGITUDE_LATITUDE)
    if np.ptp(longitudes) > 180:
        raise InputError("Geohash cells cannot span the 180th meridian; set `square_m`")
    world = world_grid(precision)
    return window_of(world, extent_on(over, world))


def narrowest_side_m(over: Grid, precision: int) -> float:
    _, latitudes = to_map(over, [0, over.height], over.width / 2, LONGITUDE_LATITUDE)
    cell = world_grid(precision).affine
    return METRES_PER_DEGREE * min(cell.a * np.cos(np.radians(abs(latitudes).max())), -cell.e)
