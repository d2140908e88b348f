"""Zones on a grid that is too large to hold whole."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.align import aligned, as_raster
from gengdi.geo.grid import Grid, extent_on, overview_of, shape_of
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.settings import ZoneLayer
from gengdi.geo.vector import Vector, tile_burner
from gengdi.geo.zones import NO_ZONE, Zones, burn_zones, polygon_per_zone, read_zones, zone_names
from gengdi.runtime.tiles import Tile


@dataclass(frozen=True)
class Zoning:
    overview: Zones
    """The zones on the grid's overview, for pictures."""
    read: Callable[[Tile], NDArray[np.uint16]]

    @property
    def names(self) -> tuple[str, ...]:
        return self.overview.names


def whole_region(name: str, grid: Grid) -> Zoning:
    index = np.zeros(shape_of(overview_of(grid)[0]), np.uint16)
    return Zoning(Zones(index, (name,)), lambda tile: np.zeros(tile.shape, np.uint16))


def _zoning_of_raster(raster: Raster, layer: ZoneLayer, grid: Grid, notes: Notes) -> Zoning:
    if (part := extent_on(grid, raster.grid, margin=1).clipped(raster.shape)).is_empty:
        raise InputError("geo.zones_outside_image")
    raster, (coarse, _) = raster.cut(part), overview_of(grid)
    zones = read_zones(raster, layer, raster.grid, np.ones(raster.shape, bool), notes)

    def reader(target: Grid) -> Callable[[Tile], NDArray[np.uint16]]:
        read = aligned(as_raster(zones.index, raster.grid), target, True, Notes())
        return lambda tile: np.nan_to_num(read(tile), nan=NO_ZONE).astype(np.uint16)

    return Zoning(Zones(reader(coarse)(Tile(0, 0, *shape_of(coarse))), zones.names), reader(grid))


def _zoning_of_vector(vector: Vector, layer: ZoneLayer, grid: Grid, notes: Notes) -> Zoning:
    polygons = polygon_per_zone(vector, layer, grid, notes)
    index, names = burn_zones(polygons, overview_of(grid)[0]), zone_names(polygons.index, layer)
    numbers = np.arange(len(polygons), dtype=np.uint16)
    return Zoning(Zones(index, names), tile_burner(polygons, numbers, grid, NO_ZONE))


def read_zoning(opened: Opened, layer: ZoneLayer, grid: Grid, notes: Notes) -> Zoning:
    if isinstance(opened, Raster):
        zoning = _zoning_of_raster(opened, layer, grid, notes)
    else:
        zoning = _zoning_of_vector(opened, layer, grid, notes)
    if (zoning.overview.index == NO_ZONE).all():
        raise InputError("geo.zones_outside_image")
    return zoning
