"""Putting a raw scene on the map by its RPCs, a DEM and ground control points."""

import re
from dataclasses import dataclass, replace

import numpy as np

from gengdi.core import InputError, Notes, about, listing
from gengdi.core.arrays import Floats
from gengdi.crops.prepare.settings import PrepareSettings
from gengdi.geo.crs.ortho import (
    ControlPoints,
    Terrain,
    footprint,
    geoid_height_m,
    ortho_grid,
    orthorectified,
    raw_pixel_size_m,
    shifted_rpc,
    terrain_under,
)
from gengdi.geo.crs.point_checks import locate
from gengdi.geo.grid import LONGITUDE_LATITUDE, parse_crs, reproject
from gengdi.geo.io.image import Image
from gengdi.geo.io.layers import layer_name, open_layer
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.points import PointTable, point_heights, read_points
from gengdi.geo.resample import coarser_grid
from gengdi.geo.settings import Layer

COLUMNS, ROWS = ("column", "col", "sample", "列", "列号"), ("row", "line", "行", "行号")
HEIGHTS = ("height", "h", "z", "大地高")
MIN_GEOID_M, MAX_GEOID_M = -130, 110  # with room for a DEM's errors
MAX_PIXELS = 2 * 10**10
MAX_RESIDUAL = 15  # pixels, after the shift


@dataclass(frozen=True)
class Shift:
    rows: float
    columns: float
    points: int
    rms_before: float
    """The root mean square residual, in pixels."""
    rms_after: float
    rms_left_out: float
    """The leave-one-out residual: each point's, under the shift that the others give."""


def _pixels(points: PointTable) -> Floats:
    """Rows and columns, counted from 0 at the first pixel's centre."""
    if (pair := points.table.find(["ji"])) is not None:  # as Orthority writes them
        pairs = [re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", text) for text in points.labels(pair)]
        return np.array([ji[::-1] if len(ji) == 2 else ["nan"] * 2 for ji in pairs], float).T
    row, column = points.table.find(ROWS), points.table.find(COLUMNS)
    if row is None or column is None:
        raise InputError("crops.prepare.needs_pixel_columns", columns=points.headers)
    return np.array([points.numbers(row), points.numbers(column)])


def read_control_points(layer: Layer, name: str, image: Image, notes: Notes) -> ControlPoints:
    points = read_points(layer, name, (None, None), None)
    extent = footprint(image, image.rpc.height_off).grown(1)
    points = locate(points, [extent], notes, has_axis_keys=False)
    rows, columns = _pixels(points) + 0.5
    used = points.placed | ~np.isnan(rows) | ~np.isnan(columns)  # not a row of units, or a remark
    if (blank := used & (~points.placed | np.isnan(rows + columns))).any():
        raise InputError("crops.prepare.incomplete_rows", rows=listing(points.rows[blank]))
    column = points.table.find(HEIGHTS)
    heights = point_heights(layer) if column is None else points.numbers(column)
    places = reproject(points.x, points.y, points.crs, LONGITUDE_LATITUDE)
    values = *places, np.broadcast_to(heights, len(rows)), rows, columns
    return ControlPoints(*(array[used] for array in values))


def geoid_from_points(points: ControlPoints, terrain: Terrain) -> float | None:
    """How far the points' ellipsoidal heights lie above a DEM's."""
    above = points.heights - terrain.at(points.longitudes, points.latitudes)
    if not np.isfinite(above).any():
        return None
    if not MIN_GEOID_M < (median := float(np.nanmedian(above))) < MAX_GEOID_M:
        raise InputError("crops.prepare.implausible_heights", difference=median)
    return median


def _rms(residuals: Floats) -> float:
    return float(np.sqrt((residuals**2).sum(0).mean()))


def fit_shift(points: ControlPoints, image: Image, terrain: Terrain) -> Shift:
    """Points without a height take the terrain's."""
    ground = terrain.at(points.longitudes, points.latitudes)
    ground = np.nan_to_num(ground, nan=terrain.height_range.mean())
    heights = np.where(np.isnan(points.heights), ground, points.heights)
    residuals = replace(points, heights=heights).misses(image.rpc)
    shift, count = residuals.mean(1), residuals.shape[1]
    before, after = _rms(residuals), _rms(residuals - shift[:, None])
    if after > MAX_RESIDUAL:
        worst = np.hypot(*residuals - np.median(residuals, axis=1, keepdims=True)).argmax()
        raise InputError("crops.prepare.points_disagree", residual=after, point=worst + 1)
    left_out = after * count / (count - 1) if count > 1 else np.nan
    return Shift(float(shift[0]), float(shift[1]), count, before, after, left_out)


def rectify(
    images: list[Image], settings: PrepareSettings, notes: Notes
) -> tuple[list[Image], Shift | None]:
    """The last image is the finest."""
    finest, dem, points, shift = images[-1], None, None, None
    if settings.control_points:
        with about(name := layer_name(settings.control_points, "control_points")):
            points = read_control_points(settings.control_points, name, finest, notes)
    with about(layer_name(settings.dem, "dem") if settings.dem else finest.name):
        if settings.dem:
            dem = open_layer(settings.dem, layer_name(settings.dem, "dem"), notes)
        if dem and not (isinstance(dem, Raster) and dem.grid.crs):
            raise InputError("crops.prepare.dem_without_crs")
        assert dem is None or isinstance(dem, Raster)
        terrain, geoid = terrain_under(finest, dem, 0, notes), settings.geoid
    if dem and geoid is None and points:
        with about(name):
            geoid = geoid_from_points(points, terrain)
    if dem and geoid is not None and settings.geoid is None:
        notes.add("crops.prepare.geoid_from_points", geoid=geoid, dem=dem.name)
    if dem and geoid is None:
        geoid = geoid_height_m(finest.rpc.long_off, finest.rpc.lat_off)
        notes.add("crops.prepare.geoid_from_model", geoid=geoid, dem=dem.name)
    if dem and geoid:
        terrain = terrain_under(finest, dem, geoid, notes)
    if not dem and points and np.isfinite(points.heights).any():
        height = np.nanmean(points.heights) - finest.rpc.height_off
        terrain = terrain_under(finest, None, height, notes)
    if not dem:
        notes.add("crops.prepare.level_ground", height=terrain.height_range[0])
    sizes = [raw_pixel_size_m(image) for image in images]
    if points:
        with about(name):
            shift = fit_shift(points, finest, terrain)
        moves = [np.array([shift.rows, shift.columns]) * sizes[-1] / size for size in sizes]
        images = [
            replace(a, rpc=shifted_rpc(a.rpc, *b)) for a, b in zip(images, moves, strict=True)
        ]
    size_m = settings.resolution or float(f"{sizes[-1]:.2g}")
    grid = ortho_grid(images[-1], terrain, parse_crs(settings.crs), size_m)
    if grid.height * grid.width > MAX_PIXELS:
        raise InputError("crops.prepare.too_large")
    grids = [*(coarser_grid(grid, max(round(size / size_m), 1)) for size in sizes[:-1]), grid]
    return [orthorectified(a, terrain, b) for a, b in zip(images, grids, strict=True)], shift
