"""Choosing the land maps' grid, and placing layers that do not say where they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pyproj
from affine import Affine

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.crs.datums import old_datum
from gengdi.geo.grid import Grid, crs_of, is_georeferenced, parse_crs, same_grid, shape_of
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.points import PointTable
from gengdi.geo.vector import Vector

MATCH = 0.5  # of a cell
HOW_TO_STATE = 'State it for this layer with { path = "…", crs = "EPSG:…" }'
FOR_ALL = ', or for all such layers with crs = "EPSG:…" under [land]'


def _crs(layer: Opened) -> pyproj.CRS | None:
    return crs_of(layer.grid) if isinstance(layer, Raster) else layer.frame.crs


def _with_crs(layer: Opened, crs: pyproj.CRS | None) -> Opened:
    if isinstance(layer, Vector):
        return replace(layer, frame=layer.frame.set_crs(crs))
    return replace(layer, grid=Grid(shape_of(layer.grid), layer.grid.affine, crs))


class Defaults(Protocol):
    """What a project states for the layers that state nothing."""

    @property
    def crs(self) -> str | None: ...
    @property
    def resolution(self) -> float | None: ...


class Georeferencer:
    """Fills in a layer's missing transform and CRS from the project's other layers.

    `layers` come land maps first, so that those lend before any other. In a project without land
    maps, the samples' CRS is the last resort.
    """

    def __init__(
        self, layers: Sequence[Opened], home: Defaults | PointTable | None, notes: Notes
    ) -> None:
        land = None if isinstance(home, PointTable) else home
        self._stated = parse_crs(land.crs) if land else None
        self._resolution = land.resolution if land else None
        self._points = home if isinstance(home, PointTable) and home.crs else None
        self._how_to_state = HOW_TO_STATE + (FOR_ALL if land else "")
        self._any_crs = any(_crs(layer) is not None for layer in layers)
        rasters = [layer for layer in layers if isinstance(layer, Raster)]
        self._lenders = [raster for raster in rasters if is_georeferenced(raster.grid)]
        self._notes = notes
        of_points = [(self._points.name, self._points.crs)] if self._points else []
        self._note_datums([(own.name, _crs(own)) for own in layers] + of_points)

    def _note_datums(self, layers: Sequence[tuple[str, pyproj.CRS | None]]) -> None:
        first: dict[str, str] = {}
        for name, crs in layers:
            if (own := crs or self._stated) and own.ellipsoid:
                first.setdefault(old_datum(own) or "", name)
        if len(first) > 1:
            one, other, *_ = first.values()
            old = ", ".join(filter(None, first))
            self._notes.add(
                f"{one} and {other} are on different datums ({old}), whose exact shift is not "
                "public, so they may lie about 100 m apart. Convert them with the local "
                "parameters if that matters.",
                f"{one} 与 {other} 的大地基准不同（{old}），其精确转换参数不公开，二者可能相差约 "
                "100 米。如有影响，请先用当地参数转换。",
            )

    def place(self, layer: Opened) -> Opened:
        if isinstance(layer, Raster) and not is_georeferenced(layer.grid):
            layer = self._borrow_grid(layer)
        if _crs(layer) is not None:
            return layer
        if self._stated is not None:
            return _with_crs(layer, self._stated)
        if not self._any_crs and not self._points:
            self._notes.add(
                "No layer has a coordinate system, so gengdi works in map units and takes them "
                "for metres.",
                "所有图层均无坐标系，按地图单位计算，并将其视为米。",
            )
            return layer
        for lender in self._lenders:
            crs = crs_of(lender.grid)
            if crs and isinstance(layer, Raster) and same_grid(layer.grid, lender.grid, MATCH):
                self._notes.add(
                    f"{layer.name} has no coordinate system and takes that of {lender.name}, "
                    "whose grid it shares.",
                    f"{layer.name} 没有坐标系，采用网格相同的 {lender.name} 的坐标系。",
                )
                return _with_crs(layer, crs)
        if points := self._points:
            self._notes.add(
                f"{layer.name} has no coordinate system and takes that of {points.name}.",
                f"{layer.name} 没有坐标系，采用 {points.name} 的坐标系。",
            )
            return _with_crs(layer, points.crs)
        raise InputError(
            "has no coordinate system, and no layer that has one shares its grid. "
            + self._how_to_state
        )

    def _borrow_grid(self, raster: Raster) -> Raster:
        alike = [lender for lender in self._lenders if lender.grid.shape == raster.grid.shape]
        if not alike and not self._lenders and not self._any_crs and self._stated is None:
            if self._resolution is None:
                return raster
            size = self._resolution
            transform = Affine(size, 0, 0, 0, -size, raster.grid.height * size)
            return replace(raster, grid=Grid(shape_of(raster.grid), transform, None))
        height, width = shape_of(raster.grid)
        if not alike:
            raise InputError(
                f"has no georeferencing, and no georeferenced layer has its {height} rows and "
                f"{width} columns. Give it a world file, or add a layer on the same grid"
            )
        lender = alike[0]
        self._notes.add(
            f"{raster.name} has no georeferencing and takes the grid of {lender.name}, "
            "which has the same shape.",
            f"{raster.name} 没有地理参考，采用行列数相同的 {lender.name} 的网格。",
        )
        return replace(raster, grid=lender.grid)


def commonest_grid(grids: Sequence[Grid]) -> Grid:
    return max(grids, key=lambda one: sum(same_grid(one, other) for other in grids))


def land_grid(maps: Sequence[Opened], resolution: float | None) -> Grid:
    """The grid that most land maps share (the earliest's in a tie), or one laid over parcels."""
    grids = [each.grid for each in maps if isinstance(each, Raster)]
    if grids:
        return commonest_grid(grids)
    return _grid_over([each for each in maps if isinstance(each, Vector)][-1], resolution)


def _grid_over(parcels: Vector, resolution: float | None) -> Grid:
    if resolution is None:
        raise InputError(
            f"{parcels.name}: parcels need a cell size in metres: set `resolution` under [land]"
        )
    shapes = parcels.frame.geometry
    if shapes.crs is not None and shapes.crs.is_geographic:
        shapes = shapes.to_crs(shapes.estimate_utm_crs())
    size = resolution / (shapes.crs.axis_info[0].unit_conversion_factor if shapes.crs else 1)
    west, south = np.floor(shapes.total_bounds[:2] / size + 1e-6)
    east, north = np.ceil(shapes.total_bounds[2:] / size - 1e-6)
    transform = Affine(size, 0, west * size, 0, -size, north * size)
    return Grid((int(north - south), int(east - west)), transform, shapes.crs)
