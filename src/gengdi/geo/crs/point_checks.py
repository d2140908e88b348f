"""Making sure that points lie where the other layers do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyproj

from gengdi.core import InputError, Message, Notes, Text, listing
from gengdi.core.arrays import Floats, Mask
from gengdi.geo.cell_metrics import METRES_PER_DEGREE
from gengdi.geo.crs.gauss_kruger import in_one_zone, is_gauss_kruger, is_northing
from gengdi.geo.crs.zone_numbers import zone_of
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, crs_of, reproject, to_map
from gengdi.geo.io.layers import OpenedLayer
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.points import PointTable

MIN_OUTLIER_M, MIN_OUTLIER_RADII = 50_000, 20


@dataclass(frozen=True)
class Extent:
    """A layer's bounding box."""

    name: Text
    crs: pyproj.CRS | None
    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, name: Text, crs: pyproj.CRS | None, x: Floats, y: Floats) -> "Extent":
        return cls(name, crs, x.min(), y.min(), x.max(), y.max())

    @classmethod
    def of_grid(cls, name: Text, grid: Grid) -> "Extent":
        corners = to_map(grid, [[0], [grid.height]], [0, grid.width], None)
        return cls.around(name, crs_of(grid), *corners)

    @classmethod
    def of(cls, layer: OpenedLayer) -> "Extent":
        if isinstance(layer, Raster):
            return cls.of_grid(layer.name, layer.grid)
        return cls(layer.name, layer.frame.crs, *layer.frame.total_bounds)

    def grown(self, share: float) -> "Extent":
        pad = share * max(self.east - self.west, self.north - self.south)
        bounds = self.west - pad, self.south - pad, self.east + pad, self.north + pad
        return Extent(self.name, self.crs, *bounds)

    def outline(self, crs: pyproj.CRS | None) -> tuple[Floats, Floats]:
        x, y = np.linspace(self.west, self.east, 9), np.linspace(self.south, self.north, 9)
        return reproject(np.tile(x, 9), np.repeat(y, 9), self.crs, crs)

    def share_of(self, x: Floats, y: Floats, crs: pyproj.CRS | None) -> float:
        """The share of these points that lies inside."""
        x, y = reproject(x, y, crs, self.crs)
        inside = (self.west <= x) & (x <= self.east) & (self.south <= y) & (y <= self.north)
        return float(inside.mean())

    @property
    def location(self) -> Message:
        """The centre and the CRS, for an error."""
        x, y = (self.west + self.east) / 2, (self.south + self.north) / 2
        system = self.crs.name if self.crs else Message("geo.crs.no_crs")
        return Message("geo.crs.location", x=x, y=y, crs=system)


def _domain(crs: pyproj.CRS | None) -> list[Extent]:
    """Roughly where a coordinate system is used."""
    if crs is None:
        return []
    if crs.is_geographic or crs.area_of_use is None:
        return [Extent(crs.name, LONGITUDE_LATITUDE, -180, -90, 360, 90)]
    west, south, east, north = crs.area_of_use.bounds
    return [Extent(crs.name, LONGITUDE_LATITUDE, west - 3, south - 3, east + 3, north + 3)]


def _with_zones_read(points: PointTable, extents: Sequence[Extent], notes: Notes) -> PointTable:
    """Settles the axes and the zone, as far as zone numbers in front of the eastings show them."""
    if points.crs:
        is_zoned = is_gauss_kruger(points.crs)
        return in_one_zone(points, points.crs, None, notes) if is_zoned else points
    x, y = points.x[points.placed], points.y[points.placed]
    if any(e.crs and not is_gauss_kruger(e.crs) and e.share_of(x, y, e.crs) for e in extents):
        return points
    for extent in extents:
        easting = (extent.west + extent.east) / 2
        if zone_of(easting) > 0 and (extent.crs is None or is_gauss_kruger(extent.crs)):
            return in_one_zone(points, extent.crs, easting, notes)
    return in_one_zone(points, None, None, notes)


def _how_to_swap(points: PointTable, has_axis_keys: bool) -> Message:
    if not (points.axes and has_axis_keys) or points.shapes is not None:
        return Message("geo.crs.swap_in_file")
    y_name, x_name = (points.table.headers[column] for column in points.axes)
    return Message("geo.crs.swap_by_keys", x=x_name, y=y_name)


def locate(
    points: PointTable, extents: Sequence[Extent], notes: Notes, has_axis_keys: bool = True
) -> PointTable:
    """Gives points the CRS of a layer that they fit, if they have none. Raises if they miss all."""
    if not points.placed.any():
        raise InputError("geo.crs.no_points")
    for note in points.notes:
        notes.add(note)
    points = _with_zones_read(points, extents, notes)
    x, y = points.x[points.placed], points.y[points.placed]
    references = extents or _domain(points.crs)
    as_given = [extent.share_of(x, y, points.crs or extent.crs) for extent in references]
    swapped = [extent.share_of(y, x, points.crs or extent.crs) for extent in references]
    if max(swapped, default=0) > 2 * max(as_given, default=0):
        missed, remedy = references[int(np.argmax(swapped))], _how_to_swap(points, has_axis_keys)
        raise InputError("geo.crs.axes_swapped", layer=missed.name, remedy=remedy)
    unchecked = points.axes and not (references or points.axes_named)
    if unchecked and is_northing(x) and zone_of(np.median(y)) == 0:
        raise InputError("geo.crs.surveyors_axes", remedy=_how_to_swap(points, has_axis_keys))
    if extents and not any(as_given):
        here, there = Extent.around(points.name, points.crs, x, y).location, extents[0].location
        raise InputError("geo.crs.points_miss", points=here, layer=extents[0].name, location=there)
    if points.crs is None and extents and (source := extents[int(np.argmax(as_given))]).crs:
        notes.add("geo.crs.crs_from_overlap", name=points.name, source=source.name)
        points = replace(points, crs=source.crs)
    longitudes, latitudes = reproject(x, y, points.crs, LONGITUDE_LATITUDE)
    invalid = ~np.isfinite(longitudes) | (abs(latitudes) > 90) | (abs(longitudes) > 360)
    if points.crs and invalid.any():
        rows = listing(points.rows[points.placed][invalid])
        raise InputError("geo.crs.rows_misfit_crs", rows=rows, crs=points.crs.name)
    return points


def check_outlying_points(points: PointTable, used: Mask) -> None:
    """A slipped digit puts a sample far away, which would stretch the map and the variogram."""
    x, y = points.x[used], points.y[used]
    distances = np.hypot(x - np.median(x), y - np.median(y))
    distances *= METRES_PER_DEGREE if points.crs and points.crs.is_geographic else 1
    radius = np.quantile(distances, 0.95, method="lower")
    if (outlying := distances > max(MIN_OUTLIER_M, MIN_OUTLIER_RADII * radius)).any():
        rows, km = listing(points.rows[used][outlying]), distances[outlying].min() / 1000
        raise InputError("geo.crs.outlying_points", rows=rows, km=km, radius_km=radius / 1000)
