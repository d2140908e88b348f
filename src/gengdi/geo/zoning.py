"""Zones on a grid that is too large to hold whole."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.align import aligned
from gengdi.geo.grid import Grid, extent_on, overview_of, shape_of
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.settings import ZoneLayer
from gengdi.geo.vector import tile_burner
from gengdi.geo.zones import NO_ZONE, Zones, burn_zones, polygon_per_zone, read_zones, zone_names
from gengdi.runtime.tiles import Tile


@dataclass(frozen=True)
class Zoning:
    overview: Zones
    """On the grid's overview."""
    read: Callable[[Tile], NDArray[np.uint16]]

    @property
    def names(self) -> tuple[str, ...]:
        return self.overview.names


def whole_region(name: str, grid: Grid) -> Zoning:
    index = np.zeros(shape_of(overview_of(grid)[0]), np.uint16)
    return Zoning(Zones(index, (name,)), lambda tile: np.zeros(tile.shape, np.uint16))


def read_zoning(opened: Opened, layer: ZoneLayer, grid: Grid, notes: Notes) -> Zoning:
    coarse, _ = overview_of(grid)
    if isinstance(opened, Raster):
        if (part := extent_on(grid, opened.grid, margin=1).clipped(opened.shape)).is_empty:
            raise InputError("no zone overlaps the image. Check its coordinate system")
        opened = opened.cut(part)
        own = read_zones(opened, layer, opened.grid, np.ones(opened.shape, bool), notes)
        codes = Raster(
            opened.name, opened.grid, None, lambda tile: own.index[tile.window].astype(float)
        )

        def on(target: Grid) -> Callable[[Tile], NDArray[np.uint16]]:
            read = aligned(codes, target, True, Notes())
            return lambda tile: np.nan_to_num(read(tile), nan=NO_ZONE).astype(np.uint16)

        zoning = Zoning(Zones(on(coarse)(Tile(0, 0, *shape_of(coarse))), own.names), on(grid))
    else:
        polygons = polygon_per_zone(opened, layer, grid, notes)
        zones = Zones(burn_zones(polygons, coarse), tuple(zone_names(list(polygons.index), layer)))
        numbers = np.arange(len(polygons), dtype=np.uint16)
        zoning = Zoning(zones, tile_burner(polygons, numbers, grid, NO_ZONE))
    if (zoning.overview.index == NO_ZONE).all():
        raise InputError("no zone overlaps the image. Check its coordinate system")
    return zoning
