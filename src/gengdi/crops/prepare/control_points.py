"""Ground control points, and the shift that makes a scene's RPCs fit them."""

import re
from dataclasses import dataclass, replace

import numpy as np

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.geo.crs.ortho import ControlPoints, Terrain, footprint
from gengdi.geo.crs.point_checks import locate
from gengdi.geo.grid import LONGITUDE_LATITUDE, reproject
from gengdi.geo.io.image import Image
from gengdi.geo.io.tables.points import PointTable, point_heights, read_points
from gengdi.geo.settings import Layer

COLUMNS, ROWS = ("column", "col", "sample", "列", "列号"), ("row", "line", "行", "行号")
HEIGHTS = ("height", "h", "z", "大地高")
LOWEST_GEOID_M, HIGHEST_GEOID_M = -130, 110  # with room for a DEM's errors
MAX_MISS = 15  # pixels, after the shift


@dataclass(frozen=True)
class Shift:
    rows: float
    columns: float
    points: int
    rms_before: float
    """In pixels."""
    rms_after: float
    rms_left_out: float
    """Of each point under the shift that the others give."""


def _pixels(points: PointTable) -> Floats:
    """Rows and columns, counted from 0 at the first pixel's centre."""
    if (pair := points.table.find(["ji"])) is not None:  # as Orthority writes them
        found = [re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", text) for text in points.labels(pair)]
        return np.array([own[::-1] if len(own) == 2 else ["nan"] * 2 for own in found], float).T
    row, column = points.table.find(ROWS), points.table.find(COLUMNS)
    if row is None or column is None:
        raise InputError(f"needs the columns `column` and `row`; it has {points.headers}")
    return np.array([points.numbers(row), points.numbers(column)])


def read_control_points(layer: Layer, name: str, image: Image, notes: Notes) -> ControlPoints:
    points = read_points(layer, name, (None, None), None)
    points = locate(
        points, [footprint(image, image.rpc.height_off).grown(1)], notes, has_axis_keys=False
    )
    rows, columns = _pixels(points) + 0.5
    used = points.placed | ~np.isnan(rows) | ~np.isnan(columns)  # not a row of units, or a remark
    if (blank := used & (~points.placed | np.isnan(rows + columns))).any():
        raise InputError(f"rows {listing(points.rows[blank])} lack a coordinate, column or row")
    column = points.table.find(HEIGHTS)
    heights = point_heights(layer) if column is None else points.numbers(column)
    places = reproject(points.x, points.y, points.crs, LONGITUDE_LATITUDE)
    values = *places, np.broadcast_to(heights, len(rows)), rows, columns
    return ControlPoints(*(own[used] for own in values))


def geoid_m(points: ControlPoints, terrain: Terrain) -> float | None:
    """How far their ellipsoidal heights lie above a DEM's."""
    above = points.heights - terrain.at(points.longitudes, points.latitudes)
    if not np.isfinite(above).any():
        return None
    if not LOWEST_GEOID_M < (usual := float(np.nanmedian(above))) < HIGHEST_GEOID_M:
        raise InputError(f"its heights are {usual:+.0f} m from the DEM's. Correct or remove them")
    return usual


def fit_shift(points: ControlPoints, image: Image, terrain: Terrain) -> Shift:
    """Points without a height take the terrain's."""
    metrics = np.nan_to_num(
        terrain.at(points.longitudes, points.latitudes), nan=terrain.limits.mean()
    )
    misses = replace(
        points, heights=np.where(np.isnan(points.heights), metrics, points.heights)
    ).misses(image.rpc)
    shift, count = misses.mean(1), misses.shape[1]
    before, after = (
        float(np.sqrt((own**2).sum(0).mean())) for own in (misses, misses - shift[:, None])
    )
    if after > MAX_MISS:
        off = np.hypot(*misses - np.median(misses, axis=1, keepdims=True))
        raise InputError(
            f"its points disagree by {after:.1f} pixels after the best shift, point "
            f"{off.argmax() + 1} the most. Check it, and that column and row are not swapped. "
            "In hills, give a `dem`"
        )
    left_out = after * count / (count - 1) if count > 1 else np.nan
    return Shift(float(shift[0]), float(shift[1]), count, before, after, left_out)
