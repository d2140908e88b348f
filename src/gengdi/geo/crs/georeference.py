"""Choosing the land maps' grid, and placing layers that do not say where they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import pyproj
from affine import Affine

from gengdi.core import InputError, Notes, listing
from gengdi.geo.crs.datums import old_datum
from gengdi.geo.grid import Grid, crs_of, grid_covering, is_georeferenced, parse_crs, same_grid
from gengdi.geo.io.layers import OpenedLayer
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.points import PointTable
from gengdi.geo.vector import Vector

MAX_SHIFT = 0.5  # Two layers share a grid if they differ by less than this share of a cell.


def _crs(layer: OpenedLayer) -> pyproj.CRS | None:
    return crs_of(layer.grid) if isinstance(layer, Raster) else layer.frame.crs


def _with_crs(layer: OpenedLayer, crs: pyproj.CRS | None) -> OpenedLayer:
    if isinstance(layer, Vector):
        return replace(layer, frame=layer.frame.set_crs(crs))
    return replace(layer, grid=Grid(layer.shape, layer.grid.affine, crs))


def _note_mixed_datums(layers: Sequence[tuple[str, pyproj.CRS | None]], notes: Notes) -> None:
    first_layers: dict[str | None, str] = {}
    for name, crs in layers:
        if crs and crs.ellipsoid:
            first_layers.setdefault(old_datum(crs), name)
    if len(first_layers) > 1:
        (one, other, *_), datums = first_layers.values(), listing(filter(None, first_layers))
        notes.add("geo.crs.mixed_datums", one=one, other=other, datums=datums)


def is_placed(layer: OpenedLayer) -> bool:
    """Whether it needs nothing from the other layers."""
    return _crs(layer) is not None and (isinstance(layer, Vector) or is_georeferenced(layer.grid))


class Defaults(Protocol):
    """What a project states for the layers that state nothing."""

    @property
    def crs(self) -> str | None: ...
    @property
    def resolution(self) -> float | None: ...


class Georeferencer:
    """Fills in a layer's missing transform and CRS from the project's other layers.

    The land maps come first in `layers`, so that they are the first choice. In a project without
    land maps, the samples' CRS is the last resort.
    """

    def __init__(
        self, layers: Sequence[OpenedLayer], fallback: Defaults | PointTable | None, notes: Notes
    ) -> None:
        land = None if isinstance(fallback, PointTable) else fallback
        self._stated = parse_crs(land.crs) if land else None
        self._resolution = land.resolution if land else None
        self._points = fallback if isinstance(fallback, PointTable) and fallback.crs else None
        self._has_land = land is not None
        self._any_crs = any(_crs(layer) is not None for layer in layers)
        rasters = [layer for layer in layers if isinstance(layer, Raster)]
        self._sources = [raster for raster in rasters if is_georeferenced(raster.grid)]
        self._notes = notes
        systems = [(layer.name, _crs(layer) or self._stated) for layer in layers]
        if self._points:
            systems.append((self._points.name, self._points.crs))
        _note_mixed_datums(systems, notes)

    def place(self, layer: OpenedLayer) -> OpenedLayer:
        if isinstance(layer, Raster) and not is_georeferenced(layer.grid):
            layer = self._with_grid(layer)
        if _crs(layer) is not None:
            return layer
        if self._stated is not None:
            return _with_crs(layer, self._stated)
        if not self._any_crs and not self._points:
            self._notes.add("geo.crs.map_units")
            return layer
        for source in self._sources:
            crs = crs_of(source.grid)
            if crs and isinstance(layer, Raster) and same_grid(layer.grid, source.grid, MAX_SHIFT):
                self._notes.add("geo.crs.crs_from_grid", name=layer.name, source=source.name)
                return _with_crs(layer, crs)
        if points := self._points:
            self._notes.add("geo.crs.crs_from_points", name=layer.name, source=points.name)
            return _with_crs(layer, points.crs)
        raise InputError("geo.crs.needs_crs_or_default" if self._has_land else "geo.crs.needs_crs")

    def _with_grid(self, raster: Raster) -> Raster:
        height, width = raster.shape
        same_shape = [source for source in self._sources if source.grid.shape == raster.grid.shape]
        if not self._sources and not self._any_crs and self._stated is None:
            if self._resolution is None:
                return raster
            size = self._resolution
            transform = Affine(size, 0, 0, 0, -size, height * size)
            return replace(raster, grid=Grid(raster.shape, transform, None))
        if not same_shape:
            raise InputError("geo.crs.no_georeferencing", rows=height, columns=width)
        self._notes.add("geo.crs.grid_from_shape", name=raster.name, source=same_shape[0].name)
        return replace(raster, grid=same_shape[0].grid)


def most_common_grid(grids: Sequence[Grid]) -> Grid:
    return max(grids, key=lambda one: sum(same_grid(one, other) for other in grids))


def land_grid(maps: Sequence[OpenedLayer], resolution: float | None) -> Grid:
    """The grid that most land maps share (the earliest's in a tie), or one laid over parcels."""
    if grids := [layer.grid for layer in maps if isinstance(layer, Raster)]:
        return most_common_grid(grids)
    return _grid_over([layer for layer in maps if isinstance(layer, Vector)][-1], resolution)


def _grid_over(parcels: Vector, resolution: float | None) -> Grid:
    if resolution is None:
        raise InputError("geo.crs.parcels_need_resolution", name=parcels.name)
    shapes = parcels.frame.geometry
    if shapes.crs is not None and shapes.crs.is_geographic:
        shapes = shapes.to_crs(shapes.estimate_utm_crs())
    size = resolution / (shapes.crs.axis_info[0].unit_conversion_factor if shapes.crs else 1)
    return grid_covering(shapes.total_bounds, size, shapes.crs, tolerance=1e-6)
