"""Slope from an elevation model."""

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.ground import Ground
from gengdi.geo.tiles import Cells, Tile


def _rise_along_rows(heights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Horn's weighted difference per cell, one-sided where a neighbour is missing."""
    ahead, behind = heights[:, 2:] - heights[:, 1:-1], heights[:, 1:-1] - heights[:, :-2]
    rises = np.where(
        np.isnan(ahead), behind, np.where(np.isnan(behind), ahead, (ahead + behind) / 2)
    )
    known, rises = (~np.isnan(rises)).astype(np.float32), np.nan_to_num(rises)
    weights = known[:-2] + 2 * known[1:-1] + known[2:]
    return (rises[:-2] + 2 * rises[1:-1] + rises[2:]) / np.maximum(weights, 1)


def slope_degrees(elevation_m: Cells, ground: Ground, tile: Tile) -> NDArray[np.float64]:
    """Slope of a tile's cells by Horn's method; NaN where there is no elevation."""
    heights = tile.read(elevation_m, halo=1, fill=np.nan)
    across = _rise_along_rows(heights) / ground.widths_m(tile)
    down = _rise_along_rows(heights.T).T / ground.heights_m(tile)
    slopes = np.degrees(np.arctan(np.hypot(across, down)))
    return np.where(np.isnan(heights[1:-1, 1:-1]), np.nan, slopes)
