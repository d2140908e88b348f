"""The units of the reserve step, Geohash cells or squares, and the land-map pixels in each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import NDArray

from gengdi.errors import InputError
from gengdi.geo.grid import Grid, crs_of, make_grid, shape_of, to_grid
from gengdi.geo.land import Land
from gengdi.geo.tiles import Tile, Window, map_tiles
from gengdi.notes import Notes
from gengdi.reserve.geohash import geohash_grid, narrowest_side_m
from gengdi.reserve.settings import ReserveSettings

PRECISION = 7
SQUARE_M = 150
NO_UNIT = -1


@dataclass(frozen=True)
class Units:
    grid: Grid
    kind: str
    """Such as "Geohash 7"."""
    of_pixel: NDArray[np.int32]
    """For each mapped pixel, the unit that holds its centre, counted along the rows."""

    @property
    def shape(self) -> tuple[int, int]:
        return shape_of(self.grid)


@dataclass(frozen=True)
class OnPixels:
    """A value per unit, read by windows of the land maps. NaN outside the mapped area."""

    units: Units
    values: NDArray[np.float32]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.units.of_pixel.shape

    def __getitem__(self, window: Window) -> NDArray[Any]:
        numbers = self.units.of_pixel[window]
        return np.where(numbers == NO_UNIT, np.float32(np.nan), self.values.ravel()[numbers])


def choose_grid(land: Land, settings: ReserveSettings, notes: Notes) -> tuple[Grid, str]:
    """The units' grid and kind. Each unit is large enough to hold a pixel's centre."""
    width_m, height_m = land.ground.cell_size_m
    if settings.square_m or land.grid.crs is None:
        if settings.geohash:
            raise InputError("Geohash cells need a coordinate system: set `crs` under [land]")
        if not settings.square_m:
            notes.add(
                "Without a coordinate system, the reserve uses squares in place of Geohash cells.",
                "缺少坐标系，后备资源评价以正方形格网代替 Geohash 格网。",
            )
        side = settings.square_m or SQUARE_M
        across, down = (max(1, round(side / size)) for size in (width_m, height_m))
        shape = -(-land.shape[0] // down), -(-land.shape[1] // across)
        grid = make_grid(shape, land.grid.affine @ Affine.scale(across, down), crs_of(land.grid))
        return grid, f"{across * width_m:.0f} m x {down * height_m:.0f} m"

    wanted = precision = settings.geohash or PRECISION
    while precision > 1 and narrowest_side_m(land.grid, precision) < 1.05 * max(width_m, height_m):
        precision -= 1
    if precision < wanted:
        if settings.geohash:
            raise InputError(
                f"Geohash-{wanted} cells are smaller than the land maps' cells; "
                f"set geohash = {precision}"
            )
        notes.add(
            f"The land maps are too coarse for Geohash 7, so the reserve uses Geohash {precision}.",
            f"土地利用图分辨率不足以支持 Geohash 7，后备资源评价改用 Geohash {precision}。",
        )
    return geohash_grid(land.grid, precision), f"Geohash {precision}"


def assign_pixels(land: Land, grid: Grid, kind: str) -> Units:
    def locate(tile: Tile) -> NDArray[np.int32]:
        numbers = np.full(tile.shape, NO_UNIT, np.int32)
        at = np.nonzero(land.mapped[tile.window])
        rows, columns = to_grid(land.grid, at[0] + tile.top + 0.5, at[1] + tile.left + 0.5, grid)
        rows, columns = np.clip(rows, 0, grid.height - 1), np.clip(columns, 0, grid.width - 1)
        numbers[at] = rows.astype(np.int32) * grid.width + columns.astype(np.int32)
        return numbers

    of_pixel = np.empty(land.shape, np.int32)
    map_tiles(locate, land.shape, into=of_pixel, label=f"Laying the {kind} grid")
    return Units(grid, kind, of_pixel)
