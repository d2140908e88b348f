"""Covariates: layers that are read at points, to learn from, and by tiles, to make a map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyproj

from gengdi.core import Message
from gengdi.core.arrays import Floats, Mask
from gengdi.geo.align import READ_SHAPE, TileReader
from gengdi.geo.grid import cells_at
from gengdi.geo.io.raster import Raster
from gengdi.runtime.tiles import TILE_SHAPE, Shape, Tile, fill_tiles

NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1))


@dataclass(frozen=True)
class PointValues:
    values: Floats
    """The value of each point's cell, or if that is nodata, of a neighbour; else NaN."""
    covered: Mask
    """Whether the cell that holds the point has a value."""


def sample_at(raster: Raster, x: Floats, y: Floats, crs: pyproj.CRS | None) -> PointValues:
    """Neighbours fill in, as masks often leave out the roads beside which samples are taken."""
    rows, columns = np.floor(cells_at(raster.grid, x, y, crs))
    height, width = raster.shape
    near = np.flatnonzero((rows >= -1) & (rows <= height) & (columns >= -1) & (columns <= width))
    cells = pd.DataFrame({"row": rows[near], "column": columns[near]}, near).astype(int)
    values, covered = np.full(len(x), np.nan), np.zeros(len(x), bool)
    by_tile = cells.groupby([cells["row"] // TILE_SHAPE[0], cells["column"] // TILE_SHAPE[1]])
    for _, points in by_tile:
        tile = Tile(*points.min().tolist(), *(points.max() + 1).tolist())
        block = tile.read(raster, halo=1, fill=np.nan)
        row, column = (points - points.min() + 1).to_numpy().T
        sampled = block[row, column]
        covered[points.index] = ~np.isnan(sampled)
        for down, right in NEIGHBOURS:
            sampled = np.where(np.isnan(sampled), block[row + down, column + right], sampled)
        values[points.index] = sampled
    return PointValues(values, covered)


def cells_with_values(read: TileReader, shape: Shape, name: str) -> Mask:
    known = np.empty(shape, bool)
    label = Message("geo.reading", name=name)
    return fill_tiles(known, lambda t: ~np.isnan(read(t)), label=label, tile_shape=READ_SHAPE)
