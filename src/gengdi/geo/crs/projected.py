"""The plane on which distances between points are taken, and the grid of a map made from them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyproj
from affine import Affine

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.crs.point_checks import Extent
from gengdi.geo.grid import (
    LONGITUDE_LATITUDE,
    Grid,
    Points,
    cells_at,
    crs_of,
    extent_on,
    reproject,
    shape_of,
    window_of,
)
from gengdi.runtime.tiles import Tile

MAX_CELLS = 250_000_000
DEFAULT_SIDE = 600  # cells, at most, where no resolution is given
WIDEST_UTM_DEGREES = 9
STRETCHING = re.compile("^Mercator|Pseudo Mercator|Cylindrical|Auxiliary", re.I)
FAR_LARGER = 10  # times the area around the samples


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
        """With cell edges at multiples of the resolution, which by default is a round number."""
        x, y = np.hstack([each.outline(self.crs) for each in extents])
        if resolution_m is None:
            least = max(np.ptp(x), np.ptp(y)) * self.unit_m / DEFAULT_SIDE
            sizes = np.outer(10.0 ** np.arange(-3, 7), [1, 2, 5]).ravel()
            resolution_m = float(sizes[sizes >= least][0])
        size = resolution_m / self.unit_m
        west, south = np.floor(x.min() / size + 1e-9), np.floor(y.min() / size + 1e-9)
        east = max(np.ceil(x.max() / size - 1e-9), west + 1)
        north = max(np.ceil(y.max() / size - 1e-9), south + 1)
        transform = Affine(size, 0, west * size, 0, -size, north * size)
        return Grid((int(north - south), int(east - west)), transform, self.crs)


def _keeps_distances(crs: pyproj.CRS | None) -> bool:
    if crs is None or not crs.is_projected:
        return False
    operation = (crs.source_crs if crs.is_bound and crs.source_crs else crs).coordinate_operation
    return not (operation and STRETCHING.search(operation.method_name))


def choose_plane(samples: Extent, others: Sequence[pyproj.CRS | None]) -> ProjectedCRS:
    """The first projection that keeps distances; else UTM, or for a wide area one centred on it."""
    if samples.crs is None:
        return ProjectedCRS(None)
    for crs in (*others, samples.crs):
        if _keeps_distances(crs):
            return ProjectedCRS(crs)
    longitudes, latitudes = samples.outline(LONGITUDE_LATITUDE)
    longitude, latitude = longitudes.mean(), latitudes.mean()
    if np.ptp(longitudes) > WIDEST_UTM_DEGREES:
        centre = {"lon_0": round(longitude, 1), "lat_0": round(latitude, 1)}
        return ProjectedCRS(pyproj.CRS(proj="laea", datum="WGS84", **centre))
    zone = int((longitude + 180) % 360 // 6) + 1
    return ProjectedCRS(pyproj.CRS.from_epsg((32600 if latitude >= 0 else 32700) + zone))


def _widened(grid: Grid, extent: Extent) -> Grid:
    rows, columns = cells_at(grid, *extent.outline(crs_of(grid)), None)
    top, left = (min(round(own.min()), 0) for own in (rows, columns))
    bottom, right = max(round(rows.max()), grid.height), max(round(columns.max()), grid.width)
    return window_of(grid, Tile(top, left, bottom, right))


def map_grid(
    plane: ProjectedCRS,
    wanted: Sequence[Extent],
    covariates: Grid | None,
    resolution_m: float | None,
    boundary: Extent | None,
    notes: Notes,
) -> Grid:
    """The covariates' grid, widened to the boundary; or else one over the wanted extents."""
    grid = plane.grid_over(wanted, resolution_m)
    if covariates is not None:
        near = plane.grid_over([each.grown(0.1) for each in wanted], None)
        part, grid = extent_on(near, covariates).clipped(shape_of(covariates)), covariates
        if 0 < FAR_LARGER * np.prod(part.shape) < grid.height * grid.width:
            grid = window_of(covariates, part)
            notes.add(
                "The covariates reach far beyond the samples, and the soil map is cut to these.",
                "协变量范围远大于样点范围，土壤图已裁剪至样点附近。",
            )
        if boundary:
            grid = _widened(grid, boundary)
        if resolution_m and crs_of(grid) == plane.crs and grid.affine.is_rectilinear:
            own = Extent.of_grid("", grid)
            size = resolution_m / plane.unit_m
            shape = np.ceil(np.array([own.north - own.south, own.east - own.west]) / size - 1e-6)
            transform = Affine(size, 0, own.west, 0, -size, own.north)
            grid = Grid((int(shape[0]), int(shape[1])), transform, plane.crs)
        elif resolution_m:
            grid = plane.grid_over([Extent.of_grid("", grid)], resolution_m)
    if grid.height * grid.width > MAX_CELLS:
        raise InputError(
            f"the map would have {grid.height:,} x {grid.width:,} cells, and the limit is "
            f"{MAX_CELLS:,}. Set a coarser `resolution`, which is in metres"
        )
    return grid
