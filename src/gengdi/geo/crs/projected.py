"""The projection in which distances between points are measured, and the grid of their map."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyproj
from affine import Affine

from gengdi.core import InputError, Notes
from gengdi.core.arrays import Floats
from gengdi.geo.crs.point_checks import Extent
from gengdi.geo.grid import (
    LONGITUDE_LATITUDE,
    Grid,
    Points,
    cells_at,
    crs_of,
    extent_on,
    grid_covering,
    reproject,
    shape_of,
    window_of,
)
from gengdi.runtime.tiles import Tile

MAX_CELLS = 250_000_000
DEFAULT_SIDE = 600  # Without a resolution, a map has at most so many cells along a side.
MAX_UTM_DEGREES = 9
DISTORTING = re.compile("^Mercator|Pseudo Mercator|Cylindrical|Auxiliary", re.I)
MAX_AREA_RATIO = 10  # Covariates are cut if they cover more, in areas of the samples' box.


@dataclass(frozen=True)
class ProjectedCRS:
    crs: pyproj.CRS | None

    @property
    def unit_m(self) -> float:
        return self.crs.axis_info[0].unit_conversion_factor if self.crs else 1.0

    def metres(self, x: Floats, y: Floats, crs: pyproj.CRS | None) -> Points:
        x, y = reproject(x, y, crs, self.crs)
        return x * self.unit_m, y * self.unit_m

    def grid_over(self, extents: Sequence[Extent], resolution_m: float | None) -> Grid:
        """A grid with edges at multiples of the resolution, which by default is a round number."""
        x, y = np.hstack([extent.outline(self.crs) for extent in extents])
        if resolution_m is None:
            min_size = max(np.ptp(x), np.ptp(y)) * self.unit_m / DEFAULT_SIDE
            sizes = np.outer(10.0 ** np.arange(-3, 7), [1, 2, 5]).ravel()
            resolution_m = float(sizes[sizes >= min_size][0])
        bounds = x.min(), y.min(), x.max(), y.max()
        return grid_covering(bounds, resolution_m / self.unit_m, self.crs, tolerance=1e-9)


def _keeps_distances(crs: pyproj.CRS | None) -> bool:
    if crs is None or not crs.is_projected:
        return False
    operation = (crs.source_crs if crs.is_bound and crs.source_crs else crs).coordinate_operation
    return not (operation and DISTORTING.search(operation.method_name))


def choose_projection(samples: Extent, others: Sequence[pyproj.CRS | None]) -> ProjectedCRS:
    """The first projection that keeps distances; else UTM, or for a wide area one centred on it."""
    if samples.crs is None:
        return ProjectedCRS(None)
    for crs in (*others, samples.crs):
        if _keeps_distances(crs):
            return ProjectedCRS(crs)
    longitudes, latitudes = samples.outline(LONGITUDE_LATITUDE)
    longitude, latitude = longitudes.mean(), latitudes.mean()
    if np.ptp(longitudes) > MAX_UTM_DEGREES:
        centre = {"lon_0": round(longitude, 1), "lat_0": round(latitude, 1)}
        return ProjectedCRS(pyproj.CRS(proj="laea", datum="WGS84", **centre))
    zone = int((longitude + 180) % 360 // 6) + 1
    return ProjectedCRS(pyproj.CRS.from_epsg((32600 if latitude >= 0 else 32700) + zone))


def _widened(grid: Grid, extent: Extent) -> Grid:
    rows, columns = cells_at(grid, *extent.outline(crs_of(grid)), None)
    top, left = min(round(rows.min()), 0), min(round(columns.min()), 0)
    bottom, right = max(round(rows.max()), grid.height), max(round(columns.max()), grid.width)
    return window_of(grid, Tile(top, left, bottom, right))


def map_grid(
    projection: ProjectedCRS,
    wanted: Sequence[Extent],
    covariates: Grid | None,
    resolution_m: float | None,
    boundary: Extent | None,
    notes: Notes,
) -> Grid:
    """The covariates' grid, widened to the boundary; or else one over the wanted extents."""
    grid = projection.grid_over(wanted, resolution_m)
    if covariates is not None:
        near = projection.grid_over([extent.grown(0.1) for extent in wanted], None)
        part, grid = extent_on(near, covariates).clipped(shape_of(covariates)), covariates
        if 0 < MAX_AREA_RATIO * np.prod(part.shape) < grid.height * grid.width:
            grid = window_of(covariates, part)
            notes.add("geo.crs.covariates_cut")
        if boundary:
            grid = _widened(grid, boundary)
        if resolution_m and crs_of(grid) == projection.crs and grid.affine.is_rectilinear:
            box = Extent.of_grid("", grid)
            size = resolution_m / projection.unit_m
            shape = np.ceil(np.array([box.north - box.south, box.east - box.west]) / size - 1e-6)
            transform = Affine(size, 0, box.west, 0, -size, box.north)
            grid = Grid((int(shape[0]), int(shape[1])), transform, projection.crs)
        elif resolution_m:
            grid = projection.grid_over([Extent.of_grid("", grid)], resolution_m)
    if grid.height * grid.width > MAX_CELLS:
        raise InputError("geo.crs.too_large", rows=grid.height, columns=grid.width, limit=MAX_CELLS)
    return grid
