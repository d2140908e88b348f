"""Geohash cells as a raster grid."""

import math
from collections.abc import Sequence

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from gengdi.core import InputError
from gengdi.core.arrays import Indices
from gengdi.geo.cell_metrics import METRES_PER_DEGREE
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, extent_on, to_map, window_of

ALPHABET = "0123456789bcdefghjkmnpqrstuvwxyz"


def world_grid(precision: int) -> Grid:
    """All cells of a precision. A character's five bits alternate, longitude first."""
    rows, columns = 2 ** (5 * precision // 2), 2 ** math.ceil(5 * precision / 2)
    transform = Affine(360 / columns, 0, -180, 0, -180 / rows, 90)
    return Grid((rows, columns), transform, LONGITUDE_LATITUDE)


def geohash_grid(over: Grid, precision: int) -> Grid:
    longitudes, _ = to_map(over, [[0], [over.height]], [0, over.width], LONGITUDE_LATITUDE)
    if np.ptp(longitudes) > 180:
        raise InputError("reserve.data.antimeridian")
    world = world_grid(precision)
    return window_of(world, extent_on(over, world))


def narrowest_side_m(over: Grid, precision: int) -> float:
    _, latitudes = to_map(over, [0, over.height], over.width / 2, LONGITUDE_LATITUDE)
    cell = world_grid(precision).affine
    return METRES_PER_DEGREE * min(cell.a * np.cos(np.radians(abs(latitudes).max())), -cell.e)


def _corner(grid: Grid, precision: int) -> tuple[int, int]:
    """The column from the west, and the row from the south, of a Geohash grid's first cell."""
    world = world_grid(precision)
    column, row = map(round, ~world.affine @ (grid.affine.c, grid.affine.f))
    return column, world.height - 1 - row


def encode(grid: Grid, precision: int, rows: Indices, columns: Indices) -> NDArray[np.str_]:
    west, north = _corner(grid, precision)
    axes, bits = [west + columns, north - rows], 5 * precision
    digits = np.zeros((len(rows), precision), np.intp)
    for bit in range(bits):
        digits[:, bit // 5] += (axes[bit % 2] >> (bits - 1 - bit) // 2 & 1) << 4 - bit % 5
    return np.array(list(ALPHABET))[digits].view(f"U{precision}")[:, 0]


def decode(grid: Grid, precision: int, codes: Sequence[str]) -> tuple[Indices, Indices]:
    """The cells' rows and columns, which may lie beyond the grid."""
    letters = np.array(codes, f"U{precision}").view("U1").reshape(-1, precision)
    digits, axes = np.searchsorted(list(ALPHABET), letters), np.zeros((2, len(codes)), np.intp)
    for bit in range(5 * precision):
        axes[bit % 2] = 2 * axes[bit % 2] + (digits[:, bit // 5] >> 4 - bit % 5 & 1)
    west, north = _corner(grid, precision)
    return north - axes[1], axes[0] - west
