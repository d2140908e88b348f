"""An image on another grid."""

from dataclasses import replace

import numpy as np
from affine import Affine
from rasterio.enums import Resampling

from gengdi.core.arrays import Bands
from gengdi.geo.align import kernel_scales, warp
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import Grid, extent_on, same_grid, window_of
from gengdi.geo.io.image import Image
from gengdi.runtime.tiles import Tile


def size_ratio(coarse: Grid, fine: Grid) -> float:
    """The ratio of the two grids' cell sizes on the ground."""
    coarse_m2, fine_m2 = (np.prod(CellMetrics(grid).cell_size_m) for grid in (coarse, fine))
    return float(np.sqrt(coarse_m2 / fine_m2))


def coarser_grid(grid: Grid, ratio: float) -> Grid:
    height, width = (int(np.ceil(length / ratio - 1e-6)) for length in (grid.height, grid.width))
    return Grid((height, width), grid.affine @ Affine.scale(ratio), grid.crs)


def snapped_to(image: Image, fine: Grid) -> Image:
    """The image snapped to a finer grid, if its pixels are whole blocks of that grid's, or nearly.

    Two images of one product line up pixel by pixel, while their headers often mean a corner in one
    and a centre in the other.
    """
    ratio = round(fine.width / image.grid.width)
    if (fine.height, fine.width) != (ratio * image.grid.height, ratio * image.grid.width):
        return image
    grid = coarser_grid(fine, ratio)
    return replace(image, grid=grid) if same_grid(image.grid, grid, 0.5) else image


def resampled(image: Image, grid: Grid, method: Resampling = Resampling.cubic) -> Image:
    options = {"resampling": method, "init_dest_nodata": False, **kernel_scales(image.grid, grid)}

    def read(tile: Tile) -> Bands:
        target = window_of(grid, tile)
        source = extent_on(target, image.grid, margin=3).clipped(image.shape)
        out = np.full((len(image.bands), *tile.shape), np.nan, np.float32)
        if not source.is_empty:
            values = image.read(source)
            # Without nodata to look out for, GDAL is several times as fast.
            nodata = np.nan if np.isnan(values[0]).any() else None
            warp(values, window_of(image.grid, source), out, target, src_nodata=nodata, **options)
        return out

    return replace(image, grid=grid, read=read)


def cut(image: Image, window: Tile) -> Image:
    def read(tile: Tile) -> Bands:
        return image.read(tile.moved(window.top, window.left))

    return replace(image, grid=window_of(image.grid, window), read=read)


def coarsened(image: Image, grid: Grid) -> Image:
    return resampled(image, grid, Resampling.average)
