"""Making sure that points lie where the other layers do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyproj
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.geo.cell_metrics import METRES_PER_DEGREE
from gengdi.geo.crs.gauss_kruger import (
    in_one_zone,
    is_gauss_kruger,
    is_northing,
    with_northing_second,
    zone_of,
)
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, crs_of, reproject, to_map
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.points import PointTable

STRAY_M, STRAY_RADII = 50_000, 20


@dataclass(frozen=True)
class Extent:
    name: str
    crs: pyproj.CRS | None
    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, name: str, crs: pyproj.CRS | None, x: Floats, y: Floats) -> "Extent":
        return cls(name, crs, x.min(), y.min(), x.max(), y.max())

    @classmethod
    def of_grid(cls, name: str, grid: Grid) -> "Extent":
        corners = to_map(grid, [[0], [grid.height]], [0, grid.width], None)
        return cls.around(name, crs_of(grid), *corners)

    @classmethod
    def of(cls, layer: Opened) -> "Extent":
        if isinstance(layer, Raster):
            return cls.of_grid(layer.name, layer.grid)
        return cls(layer.name, layer.frame.crs, *layer.frame.total_bounds)

    def grown(self, share: float) -> "Extent":
        by = share * max(self.east - self.west, self.north - self.south)
        return Extent(
            self.name, self.crs, self.west - by, self.south - by, self.east + by, self.north + by
        )

    def outline(self, crs: pyproj.CRS | None) -> tuple[Floats, Floats]:
        x, y = np.linspace(self.west, self.east, 9), np.linspace(self.south, self.north, 9)
        return reproject(np.tile(x, 9), np.repeat(y, 9), self.crs, crs)

    def share_of(self, x: Floats, y: Floats, crs: pyproj.CRS | None) -> float:
        x, y = reproject(x, y, crs, self.crs)
        inside = (self.west <= x) & (x <= self.east) & (self.south <= y) & (y <= self.north)
        return float(inside.mean())

    def __str__(self) -> str:
        x, y = (self.west + self.east) / 2, (self.south + self.north) / 2
        return f"{x:.8g}, {y:.8g} ({self.crs.name if self.crs else 'no coordinate system'})"


def _domain(crs: pyproj.CRS | None) -> list[Extent]:
    """Roughly where a coordinate system is used."""
    if crs is None:
        return []
    if crs.is_geographic or crs.area_of_use is None:
        return [Extent(crs.name, LONGITUDE_LATITUDE, -180, -90, 360, 90)]
    west, south, east, north = crs.area_of_use.bounds
    return [Extent(crs.name, LONGITUDE_LATITUDE, west - 3, south - 3, east + 3, north + 3)]


def _with_zones_read(points: PointTable, extents: Sequence[Extent], notes: Notes) -> PointTable:
    """Settles what the zone numbers in front of Gauss-Krüger eastings can."""
    if points.crs:
        if not is_gauss_kruger(points.crs):
            return points
        return in_one_zone(with_northing_second(points, notes), points.crs, None, notes)
    x, y = points.x[points.placed], points.y[points.placed]
    if any(e.crs and not is_gauss_kruger(e.crs) and e.share_of(x, y, e.crs) for e in extents):
        return points
    numbered = [
        (each.crs, middle)
        for each in extents
        if zone_of(middle := (each.west + each.east) / 2) > 0
        and (each.crs is None or is_gauss_kruger(each.crs))
    ]
    crs, easting = numbered[0] if numbered else (None, None)
    return in_one_zone(with_northing_second(points, notes), crs, easting, notes)


def _swapping(points: PointTable, has_axis_keys: bool) -> str:
    if not (points.axes and has_axis_keys) or points.shapes is not None:
        return "Swap them in the file"
    y_name, x_name = (points.table.headers[column] for column in points.axes)
    return f'x is east and y is north: set x = "{x_name}" and y = "{y_name}"'


def locate(
    points: PointTable, extents: Sequence[Extent], notes: Notes, has_axis_keys: bool = True
) -> PointTable:
    """Gives points the CRS of a layer that they fit, if they have none. Raises if they miss all."""
    if not points.placed.any():
        raise InputError("holds no points")
    for note in points.notes:
        notes.add(note)
    points = _with_zones_read(points, extents, notes)
    x, y = points.x[points.placed], points.y[points.placed]
    references = extents or _domain(points.crs)
    straight = [each.share_of(x, y, points.crs or each.crs) for each in references]
    swapped = [each.share_of(y, x, points.crs or each.crs) for each in references]
    if max(swapped, default=0) > 2 * max(straight, default=0):
        missed, cure = references[int(np.argmax(swapped))].name, _swapping(points, has_axis_keys)
        raise InputError(f"its points miss {missed}, and swapping x and y fits. {cure}")
    unchecked = points.axes and not (references or points.axes_named)
    if unchecked and is_northing(x) and zone_of(np.median(y)) == 0:
        raise InputError(
            "its x has seven digits and its y six, so they may be swapped, as surveyors write "
            f"them. If so, {_swapping(points, has_axis_keys)}. If not, state their `crs`"
        )
    around = Extent.around(points.name, points.crs, x, y)
    if extents and not any(straight):
        raise InputError(
            f"its points lie around {around}, and miss {extents[0].name}, which lies around "
            f"{extents[0]}. State their coordinate system with `crs`; Gauss-Krüger zones have one "
            "code for eastings with the zone number in front, and another for those without"
        )
    if points.crs is None and extents and (lender := extents[int(np.argmax(straight))]).crs:
        notes.add(
            f"{points.name} takes the coordinate system of {lender.name}, which it overlaps.",
            f"{points.name} 采用与其重叠的 {lender.name} 的坐标系。",
        )
        points = replace(points, crs=lender.crs)
    longitudes, latitudes = reproject(x, y, points.crs, LONGITUDE_LATITUDE)
    nowhere = ~np.isfinite(longitudes) | (abs(latitudes) > 90) | (abs(longitudes) > 360)
    if points.crs and nowhere.any():
        raise InputError(
            f"the coordinates in rows {listing(points.rows[points.placed][nowhere])} do not fit "
            f"its coordinate system ({points.crs.name}). Correct them, or state another `crs`"
        )
    return points


def check_strays(points: PointTable, used: NDArray[np.bool_]) -> None:
    """A slipped digit puts a sample far away, which would stretch the map and the variogram."""
    x, y = points.x[used], points.y[used]
    away = np.hypot(x - np.median(x), y - np.median(y))
    away *= METRES_PER_DEGREE if points.crs and points.crs.is_geographic else 1
    radius = np.quantile(away, 0.95, method="lower")
    if (stray := away > max(STRAY_M, STRAY_RADII * radius)).any():
        raise InputError(
            f"rows {listing(points.rows[used][stray])} lie {away[stray].min() / 1000:,.0f} "
            f"km or more from the other samples, which lie within {radius / 1000:,.1f} km. "
            "Correct their coordinates, or remove them"
        )
