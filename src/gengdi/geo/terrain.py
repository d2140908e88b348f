"""Slope from an elevation model."""

import numpy as np

from gengdi.core import InputError
from gengdi.core.arrays import Floats
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.io.raster import Raster
from gengdi.runtime.tiles import Tile

MIN_HEIGHT_M, MAX_HEIGHT_M = -500, 9000


def _rise_along_rows(heights: Floats) -> Floats:
    """Horn's weighted difference per cell, one-sided where a neighbour is missing."""
    ahead, behind = heights[:, 2:] - heights[:, 1:-1], heights[:, 1:-1] - heights[:, :-2]
    central = (ahead + behind) / 2
    rises = np.where(np.isnan(ahead), behind, np.where(np.isnan(behind), ahead, central))
    known, rises = (~np.isnan(rises)).astype(np.float64), np.nan_to_num(rises)
    weights = known[:-2] + 2 * known[1:-1] + known[2:]
    return (rises[:-2] + 2 * rises[1:-1] + rises[2:]) / np.maximum(weights, 1)


def check_heights(lowest: float, highest: float) -> None:
    if 0 <= lowest < highest <= 1 or lowest < MIN_HEIGHT_M or highest > MAX_HEIGHT_M:
        raise InputError("geo.heights_not_metres", lowest=lowest, highest=highest)


def slope_degrees(elevation_m: Raster) -> Raster:
    """Slope by Horn's method, on the elevation model's own grid; NaN where it has no value."""
    metrics = CellMetrics(elevation_m.grid)

    def slopes(tile: Tile) -> Floats:
        heights = tile.read(elevation_m, halo=1, fill=np.nan)
        across = _rise_along_rows(heights) / metrics.widths_m(tile)
        down = _rise_along_rows(heights.T).T / metrics.heights_m(tile)
        degrees = np.degrees(np.arctan(np.hypot(across, down)))
        return np.where(np.isnan(heights[1:-1, 1:-1]), np.nan, degrees)

    return Raster(elevation_m.name, elevation_m.grid, None, slopes)
