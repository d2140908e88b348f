"""Points in Gauss-Krüger metres, whose eastings may begin with the number of their zone."""

from dataclasses import replace

import numpy as np
import pyproj
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import TransverseMercatorConversion
from scipy.spatial import KDTree

from gengdi.core import InputError, Message, Notes, listing
from gengdi.core.arrays import Floats
from gengdi.geo.cell_metrics import METRES_PER_DEGREE
from gengdi.geo.crs.zone_numbers import FALSE_EASTING_M, ZONE_M, central_meridian, zone_of
from gengdi.geo.grid import reproject
from gengdi.geo.io.tables.points import PointTable

CGCS2000 = pyproj.CRS.from_epsg(4490)
MIN_NORTHING_M, MAX_NORTHING_M = 1_900_000, 6_000_000
MAX_GAP_M = 50_000  # Two zones' points lie this near each other, unless they spread further.
MAX_FROM_EDGE_M = 15_000
SCALE, FALSE_EASTING = "8805", "8806"  # EPSG's codes for these parameters


def is_northing(values: Floats) -> bool:
    return bool(MIN_NORTHING_M < np.nanmedian(values) < MAX_NORTHING_M)


def _false_easting(crs: pyproj.CRS) -> float:
    """NaN unless it is a transverse Mercator with a scale of 1."""
    projection = (crs.source_crs if crs.is_bound and crs.source_crs else crs).coordinate_operation
    if not (crs.is_projected and projection and projection.method_name == "Transverse Mercator"):
        return np.nan
    values = {parameter.code: float(parameter.value) for parameter in projection.params}
    return values.get(FALSE_EASTING, np.nan) if values.get(SCALE) == 1 else np.nan


def is_gauss_kruger(crs: pyproj.CRS) -> bool:
    return _false_easting(crs) % ZONE_M == FALSE_EASTING_M


def _zone_crs(zone: int, like: pyproj.CRS | None) -> pyproj.CRS:
    """A zone on the datum of `like`. From zone to zone, the datum matters a few metres at most."""
    meridian = central_meridian(zone)
    conversion = TransverseMercatorConversion(0, meridian, zone * ZONE_M + FALSE_EASTING_M)
    return ProjectedCRS(conversion, geodetic_crs=(like or CGCS2000).geodetic_crs)


def _with_easting_first(points: PointTable, notes: Notes) -> PointTable:
    """No northing begins with a zone's number, so such a y is the easting."""
    if not (is_northing(points.x) and np.mean(zone_of(points.y[points.placed]) > 0) > 0.5):
        return points
    notes.add("geo.crs.y_is_easting", name=points.name)
    axes = points.axes and (points.axes[1], points.axes[0])
    return replace(points, x=points.y, y=points.x, axes=axes, shapes=None)


def in_one_zone(
    points: PointTable, crs: pyproj.CRS | None, easting: float | None, notes: Notes
) -> PointTable:
    """Moves points into `crs`; without one, into the zone of `easting` or else the commonest."""
    points = _with_easting_first(points, notes)
    zones = zone_of(points.x)
    if not is_northing(points.y) or np.mean(zones[points.placed] >= 0) < 0.9:
        return points
    numbers, counts = np.unique_counts(zones[zones >= 0].astype(int))
    if not numbers.any():
        _refuse_unnumbered_zones(points)
        return points
    if not numbers.all():
        raise InputError("geo.crs.zone_number_missing", rows=listing(points.rows[zones == 0]))
    stated = zone_of(_false_easting(crs) if crs else easting or np.nan)
    main_zone = int(stated if stated >= 0 else numbers[counts.argmax()])
    if (numbers == main_zone).all():
        return points
    x, y, target = points.x.copy(), points.y.copy(), crs or _zone_crs(main_zone, None)
    for zone in numbers[numbers != main_zone]:
        rows = zones == zone
        x[rows], y[rows] = reproject(x[rows], y[rows], _zone_crs(int(zone), crs), target)
    if len(numbers) > 1:
        _check_neighbours(points, np.c_[x, y], zones, numbers[np.argsort(counts)[:-1]])
    system = crs.name if crs else Message("geo.crs.zone", number=main_zone)
    notes.add("geo.crs.zones_converted", name=points.name, zones=listing(numbers), target=system)
    return replace(points, x=x, y=y, shapes=None, converted=True)


def _check_neighbours(points: PointTable, places: Floats, zones: Floats, minor: Floats) -> None:
    """A mistyped zone number must not pass for a second zone."""
    for zone in minor:
        in_zone, others = places[zones == zone], places[(zones > 0) & (zones != zone)]
        is_finite = np.isfinite(places[zones > 0]).all()
        gap = KDTree(others).query(in_zone)[0].min() if is_finite else np.inf
        if gap > max(MAX_GAP_M, np.ptp(others, axis=0).max()):
            rows = listing(points.rows[zones == zone])
            raise InputError("geo.crs.zone_far_off", rows=rows, zone=zone)


def _refuse_unnumbered_zones(points: PointTable) -> None:
    """Across the border of two zones, eastings jump from one edge of a zone to the other."""
    offsets = points.x[points.placed] - FALSE_EASTING_M
    west, east = offsets[offsets < 0], offsets[offsets >= 0]
    if not (len(west) and len(east)):
        return
    degree_m = METRES_PER_DEGREE * np.cos(np.radians(np.nanmedian(points.y) / METRES_PER_DEGREE))
    for width_m in (3 * degree_m, 6 * degree_m):
        from_edges_m = max(abs(west.min() + width_m / 2), abs(east.max() - width_m / 2))
        if from_edges_m < MAX_FROM_EDGE_M and east.min() - west.max() > width_m / 2:
            rows = points.rows[points.placed][offsets < 0]
            raise InputError("geo.crs.two_unnumbered_zones", rows=listing(rows))
