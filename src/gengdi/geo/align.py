"""Bringing rasters onto one grid."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import rasterio.warp
from numpy.typing import NDArray
from rasterio.enums import Resampling

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.grid import Grid, crs_of, extent_on, same_grid, shape_of, to_grid, window_of
from gengdi.geo.io.raster import Raster
from gengdi.runtime.tiles import Tile, map_tiles

# Wide, as most files are stored in rows. Fixed, as GDAL's warp depends a little on its window.
READ_SHAPE = (256, 4096)
MAX_SOURCE_CELLS = 2**24
ANY_PLANE = pyproj.CRS.from_epsg(3857)  # GDAL's warp wants a CRS even if both grids have none
METHODS_ZH = {"nearest": "最邻近", "mode": "众数", "bilinear": "双线性", "average": "平均值"}

TileReader = Callable[[Tile], NDArray[np.float64]]


@dataclass(frozen=True)
class Coded:
    """A categorical layer on the grid. Cells with no value hold their type's largest number."""

    index: NDArray[Any]
    labels: list[str]

    def positions(self, labels: Collection[str]) -> list[int]:
        return [position for position, label in enumerate(self.labels) if label in labels]

    def without(self, labels: Collection[str]) -> "Coded":
        if not (dropped := self.positions(labels)):
            return self
        missing = np.iinfo(self.index.dtype).max
        kept = np.delete(np.arange(len(self.labels)), dropped)
        table = np.full(missing + 1, missing, self.index.dtype)
        table[kept] = np.arange(len(kept))
        return Coded(table[self.index], [self.labels[position] for position in kept])


def source_cells_per_cell(source: Grid, grid: Grid) -> float:
    row, column = grid.height / 2, grid.width / 2
    rows, columns = to_grid(grid, [row, row + 1, row], [column, column, column + 1], source)
    if not np.isfinite([rows, columns]).all():
        return 1
    return abs(np.linalg.det([rows[1:] - rows[0], columns[1:] - columns[0]]))


def kernel_scales(source: Grid, grid: Grid) -> dict[str, float]:
    """For GDAL's warp, which would take them from its windows' shapes, and blur a turned grid."""
    row, column = to_grid(grid, grid.height / 2, grid.width / 2, source)
    rows, columns = to_grid(source, [row, row, row + 1], [column, column + 1, column], grid)
    if not np.isfinite([rows, columns]).all():
        return {}
    across, down = np.hypot(rows[1:] - rows[0], columns[1:] - columns[0]).round(3).tolist()
    return {"XSCALE": across, "YSCALE": down}


def aligned(raster: Raster, grid: Grid, categorical: bool, notes: Notes) -> TileReader:
    """Reads a raster by tiles of `grid`. Categories are never interpolated."""
    read_source = raster.read_codes if categorical else raster.read
    if same_grid(raster.grid, grid):
        return read_source
    finer = source_cells_per_cell(raster.grid, grid) > 2
    if categorical:
        method = Resampling.mode if finer else Resampling.nearest
    else:
        method = Resampling.average if finer else Resampling.bilinear
    notes.add(
        f"{raster.name} is on another grid and was aligned ({method.name}).",
        f"{raster.name} 的网格不同，已重采样对齐（{METHODS_ZH[method.name]}）。",
    )

    scales = {} if categorical or finer else kernel_scales(raster.grid, grid)

    def read(tile: Tile) -> NDArray[np.float64]:
        target = window_of(grid, tile)
        source = extent_on(target, raster.grid, margin=3).clipped(raster.shape)
        out = np.full(tile.shape, np.nan)
        if source.is_empty:
            return out
        if np.prod(source.shape) > MAX_SOURCE_CELLS and tile.shape[1] > 1:
            middle = (tile.left + tile.right) // 2
            halves = [(tile.left, middle), (middle, tile.right)]
            return np.hstack([read(Tile(tile.top, a, tile.bottom, b)) for a, b in halves])
        warp = partial(
            rasterio.warp.reproject,
            src_transform=window_of(raster.grid, source).affine,
            src_crs=(crs_of(raster.grid) or ANY_PLANE).to_wkt(),
            src_nodata=np.nan,
            dst_transform=target.affine,
            dst_crs=(crs_of(grid) or ANY_PLANE).to_wkt(),
            dst_nodata=np.nan,
        )
        warp(values := read_source(source), out, resampling=method, **scales)
        # GDAL gives nodata no vote, so a patch would grow by every cell that it touches.
        if method == Resampling.mode and (missing := np.isnan(values)).any():
            share = np.zeros(tile.shape, np.float32)
            warp(missing.astype(np.float32), share, resampling=Resampling.average)
            out[share > 0.5] = np.nan
        return out

    return read


def read_codes(raster: Raster, grid: Grid, most: int, notes: Notes) -> Coded:
    """A raster of whole-number codes, of which there may be `most` different ones."""
    read = aligned(raster, grid, True, notes)
    index = np.empty(shape_of(grid), np.uint8 if most < 255 else np.uint16)
    missing = np.iinfo(index.dtype).max

    def check(codes: NDArray[np.float64]) -> None:
        if raster.is_rgb and len(codes) > most:
            raise InputError(
                f"is a picture of more than {most} colours, where each colour must be a class. "
                "Export the map's codes, or its colours without JPEG compression or smoothing"
            )
        if (fractions := codes[codes != np.round(codes)]).size:
            raise InputError(
                f"holds values such as {fractions[0]:.6g}, and codes are whole numbers. It may be "
                "a continuous layer, or one that was resampled by interpolation"
            )
        if len(codes) > most:
            raise InputError(
                f"holds more than {most} different values. It may be a continuous layer; "
                "if not, merge some of its classes"
            )

    def number(tile: Tile) -> tuple[Tile, NDArray[np.float64]]:
        positions, codes = pd.factorize(read(tile).ravel())
        check(codes)
        index[tile.window] = positions.reshape(tile.shape).astype(index.dtype)  # -1 is `missing`
        return tile, codes

    found = map_tiles(number, index.shape, label=f"Reading {raster.name}", tile_shape=READ_SHAPE)
    codes = np.unique(np.concatenate([own for _, own in found]))
    check(codes)
    for tile, own in found:
        table = np.full(missing + 1, missing, index.dtype)
        table[: len(own)] = np.searchsorted(codes, own)
        index[tile.window] = table[index[tile.window]]
    return Coded(index, raster.labels(codes))
