"""Zones on an image's grid, which is too large to hold whole, and the land beyond its edges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import geopandas as gpd
import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from gengdi.core import InputError, Notes
from gengdi.geo.align import aligned, as_raster
from gengdi.geo.cell_metrics import M2_PER_HA
from gengdi.geo.grid import Grid, crs_of, extent_on, overview_of, shape_of, window_of
from gengdi.geo.io.layers import OpenedLayer
from gengdi.geo.io.raster import Raster
from gengdi.geo.masks import mask_reader, selected_rows, window_of_area
from gengdi.geo.settings import AreaLayer, ZoneLayer
from gengdi.geo.vector import Vector, outline_of, tile_burner, trace
from gengdi.geo.zones import NO_ZONE, Zones, burn_zones, polygon_per_zone, read_zones, zone_names
from gengdi.runtime.tiles import Tile

Boundary = tuple[OpenedLayer, AreaLayer]


@dataclass(frozen=True)
class Zoning:
    overview: Zones
    """The zones on the grid's overview, for pictures."""
    read: Callable[[Tile], NDArray[np.uint16]]
    outlines: Callable[[], Mapping[str, shapely.Geometry]] | None = None
    """The zones' whole shapes, if they may pass the grid's edges. None without a zone layer."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.overview.names


def whole_region(name: str, grid: Grid) -> Zoning:
    index = np.zeros(shape_of(overview_of(grid)[0]), np.uint16)
    return Zoning(Zones(index, (name,)), lambda tile: np.zeros(tile.shape, np.uint16))


def _zoning_of_raster(raster: Raster, layer: ZoneLayer, grid: Grid, notes: Notes) -> Zoning:
    if (part := extent_on(grid, raster.grid, margin=1).clipped(raster.shape)).is_empty:
        raise InputError("geo.zones_outside_image")
    outlines = partial(_traced_zones, raster, layer, grid)
    raster, (coarse, _) = raster.cut(part), overview_of(grid)
    zones = read_zones(raster, layer, raster.grid, np.ones(raster.shape, bool), notes)

    def reader(target: Grid) -> Callable[[Tile], NDArray[np.uint16]]:
        read = aligned(as_raster(zones.index, raster.grid), target, True, Notes())
        return lambda tile: np.nan_to_num(read(tile), nan=NO_ZONE).astype(np.uint16)

    index = reader(coarse)(Tile(0, 0, *shape_of(coarse)))
    return Zoning(Zones(index, zones.names), reader(grid), outlines)


def _zoning_of_vector(vector: Vector, layer: ZoneLayer, grid: Grid, notes: Notes) -> Zoning:
    polygons = polygon_per_zone(vector, layer, grid, notes)
    index, names = burn_zones(polygons, overview_of(grid)[0]), zone_names(polygons.index, layer)
    read = tile_burner(polygons, np.arange(len(polygons), dtype=np.uint16), grid, NO_ZONE)
    return Zoning(Zones(index, names), read, lambda: dict(zip(names, polygons, strict=True)))


def read_zoning(opened: OpenedLayer, layer: ZoneLayer, grid: Grid, notes: Notes) -> Zoning:
    if isinstance(opened, Raster):
        zoning = _zoning_of_raster(opened, layer, grid, notes)
    else:
        zoning = _zoning_of_vector(opened, layer, grid, notes)
    if (zoning.overview.index == NO_ZONE).all():
        raise InputError("geo.zones_outside_image")
    return zoning


@dataclass(frozen=True)
class Overhang:
    total_ha: float
    """The boundary's area beyond the image; without a boundary, that of the zones it reaches."""
    zones_ha: Mapping[str, float]
    """Each zone's area beyond the image and inside the boundary."""


def _may_overhang(layer: OpenedLayer, grid: Grid) -> bool:
    """False for a raster that lies within the grid, which need not be read."""
    extent = extent_on(layer.grid, grid, margin=-1) if isinstance(layer, Raster) else None
    return extent is None or extent.clipped(shape_of(grid)) != extent


def _reprojected(shapes: Mapping[str, shapely.Geometry], source: Grid, grid: Grid) -> gpd.GeoSeries:
    series = gpd.GeoSeries(dict(shapes), crs=crs_of(source))
    return (series.to_crs(crs_of(grid)) if source.crs and grid.crs else series).make_valid()


def _boundary_shape(opened: OpenedLayer, layer: AreaLayer, grid: Grid) -> shapely.Geometry:
    """The shape that the layer marks, whether the study area lies inside or `outside` it."""
    if not isinstance(opened, Raster):
        return selected_rows(opened, layer).shapes_on(grid).make_valid().union_all()
    marked = layer.model_copy(update={"outside": False})
    coarse, _ = overview_of(window_of(opened.grid, window_of_area(opened, marked, opened.grid)))
    cells = mask_reader(opened, marked, coarse, Notes())(Tile(0, 0, *shape_of(coarse)))
    shape = trace((~cells).astype(np.uint8), 1, coarse.affine)[0]
    return _reprojected({"": shape}, coarse, grid).iloc[0]


def _traced_zones(opened: Raster, layer: ZoneLayer, grid: Grid) -> dict[str, shapely.Geometry]:
    """The zones of a whole raster, of which a `Zoning` holds only the part on the grid."""
    if not _may_overhang(opened, grid):
        return {}
    zones = read_zones(opened, layer, opened.grid, np.ones(opened.shape, bool), Notes())
    return dict(_reprojected(zones.outlines(opened.grid), opened.grid, grid).items())


def _hectares(shape: shapely.Geometry, grid: Grid) -> float:
    if grid.crs is None or shape.is_empty:
        return shape.area / M2_PER_HA
    # A straight edge on the map is no geodesic, so it needs vertices along it.
    parts = shapely.get_parts(shapely.segmentize(shape, shape.length / 1000))
    degrees = gpd.GeoSeries(parts, crs=crs_of(grid)).to_crs(epsg=4326).normalize()
    geod = pyproj.Geod(ellps="WGS84")
    areas = [abs(geod.geometry_area_perimeter(part)[0]) for part in degrees if part.area > 0]
    return float(np.nansum(areas)) / M2_PER_HA


def overhang_of(grid: Grid, zoning: Zoning, boundary: Boundary | None) -> Overhang:
    image = outline_of(grid)
    # An image that was clipped to an area misses up to half a pixel of it.
    padded = image.buffer(abs(grid.affine.determinant) ** 0.5 / 2, join_style="mitre")

    def beyond_ha(shape: shapely.Geometry) -> float:
        return 0 if shape.is_empty or padded.covers(shape) else _hectares(shape - image, grid)

    is_bounded = boundary is not None and not boundary[1].outside
    if boundary and is_bounded and not _may_overhang(boundary[0], grid):
        return Overhang(0, {})
    area = _boundary_shape(*boundary, grid) if boundary else shapely.Polygon()
    if is_bounded and padded.covers(area):
        return Overhang(0, {})
    shapes = zoning.outlines() if zoning.outlines else {}
    hectares = {
        name: beyond_ha(shape & area if is_bounded else shape - area)
        for name, shape in shapes.items()
        if is_bounded or (shape & image).area > 0
    }
    return Overhang(beyond_ha(area) if is_bounded else sum(hectares.values()), hectares)
