"""Covariates: layers that are read at points, to learn from, and by tiles, to make a map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyproj
from numpy.typing import NDArray
from scipy.ndimage import label

from gengdi.core.arrays import Floats
from gengdi.geo.align import READ_SHAPE, TileReader
from gengdi.geo.grid import cells_at
from gengdi.geo.io.raster import Raster
from gengdi.runtime.tiles import TILE_SHAPE, Shape, Tile, map_tiles

BESIDE = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1))


@dataclass(frozen=True)
class Sampled:
    values: Floats
    """Of the cell that holds each point, or if that has none, of a cell beside it; else NaN."""
    covered: NDArray[np.bool_]
    """Whether the point's own cell has a value."""


def sample_at(raster: Raster, x: Floats, y: Floats, crs: pyproj.CRS | None) -> Sampled:
    """Masks often leave out the roads and ditches beside which samples are taken."""
    rows, columns = np.floor(cells_at(raster.grid, x, y, crs))
    height, width = raster.shape
    near = np.flatnonzero((rows >= -1) & (rows <= height) & (columns >= -1) & (columns <= width))
    cells = pd.DataFrame({"row": rows[near], "column": columns[near]}, near).astype(int)
    values, covered = np.full(len(x), np.nan), np.zeros(len(x), bool)
    for _, own in cells.groupby([cells["row"] // TILE_SHAPE[0], cells["column"] // TILE_SHAPE[1]]):
        tile = Tile(*own.min().tolist(), *(own.max() + 1).tolist())
        block = tile.read(raster, halo=1, fill=np.nan)
        row, column = (own - own.min() + 1).to_numpy().T
        found = block[row, column]
        covered[own.index] = ~np.isnan(found)
        for down, right in BESIDE:
            found = np.where(np.isnan(found), block[row + down, column + right], found)
        values[own.index] = found
    return Sampled(values, covered)


def cells_with_values(read: TileReader, shape: Shape, name: str) -> NDArray[np.bool_]:
    known = np.empty(shape, bool)
    work = lambda tile: ~np.isnan(read(tile))  # noqa: E731
    map_tiles(work, shape, into=known, label=f"Reading {name}", tile_shape=READ_SHAPE)
    return known


def with_holes_filled(area: NDArray[np.bool_]) -> NDArray[np.bool_]:
    gaps, _ = label(np.pad(~area, 1, constant_values=True))
    return gaps[1:-1, 1:-1] != gaps[0, 0]
