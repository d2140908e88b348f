"""The parts of zones and of a boundary that lie beyond an image's edges."""

from collections.abc import Mapping
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from gengdi.core.notes import Notes
from gengdi.geo.cell_metrics import M2_PER_HA
from gengdi.geo.grid import Grid, crs_of, extent_on, overview_of, shape_of, window_of
from gengdi.geo.io.layers import Opened
from gengdi.geo.io.raster import Raster
from gengdi.geo.masks import chosen_rows, mask_reader, window_of_area
from gengdi.geo.outlines import outline_of, trace
from gengdi.geo.settings import AreaLayer, ZoneLayer
from gengdi.geo.zones import polygon_per_zone, read_zones
from gengdi.runtime.tiles import Tile

Boundary = tuple[Opened, AreaLayer]
ZoneSource = tuple[Opened, ZoneLayer]


@dataclass(frozen=True)
class Overhang:
    total_ha: float
    """The boundary's area beyond the image; without a boundary, that of the zones it reaches."""
    zones_ha: Mapping[str, float]
    """Each zone's area beyond the image and inside the boundary."""


def _overhangs(raster: Raster, grid: Grid) -> bool:
    extent = extent_on(raster.grid, grid, margin=-1)
    return extent.clipped(shape_of(grid)) != extent


def _reprojected(shapes: Mapping[str, shapely.Geometry], source: Grid, grid: Grid) -> gpd.GeoSeries:
    series = gpd.GeoSeries(dict(shapes), crs=crs_of(source))
    return (series.to_crs(crs_of(grid)) if source.crs and grid.crs else series).make_valid()


def _boundary_shape(opened: Opened, layer: AreaLayer, grid: Grid) -> shapely.Geometry:
    """The shape that the layer marks, whether the study area lies inside or `outside` it."""
    if not isinstance(opened, Raster):
        return chosen_rows(opened, layer).shapes_on(grid).make_valid().union_all()
    marked = layer.model_copy(update={"outside": False})
    coarse, _ = overview_of(window_of(opened.grid, window_of_area(opened, marked, opened.grid)))
    cells = mask_reader(opened, marked, coarse, Notes())(Tile(0, 0, *shape_of(coarse)))
    shape = trace((~cells).astype(np.uint8), 1, coarse.affine)[0]
    return _reprojected({"": shape}, coarse, grid).iloc[0]


def _zone_shapes(opened: Opened, layer: ZoneLayer, grid: Grid) -> gpd.GeoSeries:
    if not isinstance(opened, Raster):
        return polygon_per_zone(opened, layer, grid, Notes()).rename(layer.names)
    zones = read_zones(opened, layer, opened.grid, np.ones(opened.shape, bool), Notes())
    return _reprojected(zones.outlines(opened.grid), opened.grid, grid)


def _hectares(shape: shapely.Geometry, grid: Grid) -> float:
    if grid.crs is None or shape.is_empty:
        return shape.area / M2_PER_HA
    # A straight edge on the map is no geodesic, so it needs vertices along it.
    parts = shapely.get_parts(shapely.segmentize(shape, shape.length / 1000))
    degrees = gpd.GeoSeries(parts, crs=crs_of(grid)).to_crs(epsg=4326).normalize()
    geod = pyproj.Geod(ellps="WGS84")
    areas = [abs(geod.geometry_area_perimeter(part)[0]) for part in degrees if part.area > 0]
    return float(np.nansum(areas)) / M2_PER_HA


def overhang_of(grid: Grid, zones: ZoneSource | None, boundary: Boundary | None) -> Overhang:
    image = outline_of(grid)
    # An image that was clipped to an area misses up to half a pixel of it.
    padded = image.buffer(abs(grid.affine.determinant) ** 0.5 / 2, join_style="mitre")

    def beyond_ha(shape: shapely.Geometry) -> float:
        return 0 if shape.is_empty or padded.covers(shape) else _hectares(shape - image, grid)

    def may_overhang(layer: Opened) -> bool:
        return not isinstance(layer, Raster) or _overhangs(layer, grid)

    is_bounded = boundary is not None and not boundary[1].outside
    if boundary and is_bounded and not may_overhang(boundary[0]):
        return Overhang(0, {})
    area = _boundary_shape(*boundary, grid) if boundary else shapely.Polygon()
    if is_bounded and padded.covers(area):
        return Overhang(0, {})
    shapes = dict(_zone_shapes(*zones, grid).items()) if zones and may_overhang(zones[0]) else {}
    hectares = {
        name: beyond_ha(shape & area if is_bounded else shape - area)
        for name, shape in shapes.items()
        if is_bounded or (shape & image).area > 0
    }
    return Overhang(beyond_ha(area) if is_bounded else sum(hectares.values()), hectares)
