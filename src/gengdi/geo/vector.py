"""Vector layers, and burning shapes onto a grid."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio.features
import shapely
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import BLANKS, MISSING_CODES, as_label, fold
from gengdi.geo.crs.gcj02 import ask_about_gcj02, is_gcj02, sign_of_gcj02, to_wgs84
from gengdi.geo.grid import (
    LONGITUDE_LATITUDE,
    Grid,
    bounds_in,
    crs_of,
    parse_crs,
    shape_of,
    window_of,
)
from gengdi.geo.io.areas import as_areas, single_parts
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile


@dataclass(frozen=True)
class Vector:
    name: str
    frame: gpd.GeoDataFrame
    nodata: float | None = None

    def __post_init__(self) -> None:
        # Such as GeoJSON in metres, which counts as degrees unless it says otherwise.
        if (crs := self.frame.crs) and crs.is_geographic and len(self.frame):
            west, south, east, north = abs(self.frame.total_bounds)
            if max(west, east) > 361 or max(south, north) > 91:
                raise _misfit(crs)

    @property
    def fields(self) -> list[str]:
        return [name for name in self.frame.columns if name != self.frame.geometry.name]

    def field_among(self, names: Collection[str]) -> str | None:
        """Names are in lower case."""
        return next((own for own in self.fields if fold(own) in names), None)

    def column(self, field: str | None) -> pd.Series:
        if field in self.fields:
            return self.frame[field]
        for name in self.fields:
            if field is not None and fold(name) == fold(field):
                return self.frame[name]
        fault = "needs a `field`" if field is None else f"has no field {field!r}"
        raise InputError(f"{fault}; its fields are {listing(self.fields, 30) or 'none'}")

    def labels(self, field: str | None) -> pd.Series:
        """A field's values as text, with missing values for blanks."""
        return self.column(field).astype(object).map(as_label, "ignore").replace("", None)

    def known(self, field: str | None) -> pd.Series:
        """As `labels`, without NA, -9999 and the like: a shapefile has no missing values."""
        labels, codes = self.labels(field), {*MISSING_CODES, self.nodata}
        return labels.mask(labels.map(fold, "ignore").isin({*BLANKS, *map(as_label, codes)}))

    def numbers(self, field: str | None) -> tuple[pd.Series, pd.Series]:
        """A field's known values as numbers, and those of them that are words."""
        texts = self.known(field)
        numbers = pd.to_numeric(texts, errors="coerce")
        return numbers, texts[numbers.isna()].dropna()

    def has_value(self, field: str | None, values: Collection[str]) -> pd.Series:
        return self.labels(field).map(fold, "ignore").isin([fold(value) for value in values])

    def rows_with(self, field: str | None, values: Collection[str]) -> "Vector":
        if not (chosen := self.has_value(field, values)).any():
            raise InputError(
                f"no row has {field} = {listing(values)}; "
                f"its values are {listing(self.labels(field).dropna().unique())}"
            )
        return replace(self, frame=self.frame[chosen])

    def is_near(self, grid: Grid, margin: int = 0) -> NDArray[np.bool_]:
        """Whether each row may reach the grid, or so many cells around it. Nothing is projected."""
        bounds, crs = bounds_in(grid, self.frame.crs, margin), self.frame.crs
        counts_to_360 = crs and crs.is_geographic and self.frame.total_bounds[2] > 180
        if bounds is None or (counts_to_360 and bounds[0] < 0):
            return np.ones(len(self.frame), bool)
        shapely.prepare(box := shapely.box(*bounds))
        return shapely.intersects(box, self.frame.geometry.to_numpy())

    def shapes_on(self, grid: Grid, every_part: bool = False) -> gpd.GeoSeries:
        """Unless `every_part`, far rows are empty, and polygons lose the lines that clips leave."""
        if every_part:
            return projected(self.frame.geometry, crs_of(grid))
        near = self.frame.geometry.where(self.is_near(grid), shapely.Polygon())
        return projected(main_parts(near), crs_of(grid))

    def require_polygons(self) -> None:
        if (shapely.get_dimensions(self.frame.geometry.values) < 2).any():
            raise InputError("holds points or open lines, where polygons are needed")


def projected(shapes: gpd.GeoSeries, crs: pyproj.CRS | None) -> gpd.GeoSeries:
    if crs is None or shapes.crs == crs:
        return shapes
    # A long straight edge bends in another projection, so it needs vertices along it.
    moved = shapes.segmentize(0.01 if shapes.crs.is_geographic else 1000).to_crs(crs)
    if np.isinf(shapely.bounds(moved.values)).any():
        raise _misfit(shapes.crs)
    return moved


def _misfit(crs: pyproj.CRS) -> InputError:
    return InputError(
        f"its coordinates do not fit its coordinate system ({crs.name}). "
        "State the right one with `crs`"
    )


def main_parts(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """Of each collection, the parts of the highest dimension."""
    found = np.array(shapes)
    mixed = shapely.get_type_id(found) == shapely.GeometryType.GEOMETRYCOLLECTION
    for row in np.flatnonzero(mixed):
        parts, _ = single_parts(found[row])
        dimensions = shapely.get_dimensions(parts)
        found[row] = shapely.union_all(parts[dimensions == dimensions.max()])
    return gpd.GeoSeries(found, shapes.index, shapes.crs) if mixed.any() else shapes


def burn(shapes: gpd.GeoSeries, grid: Grid, all_touched: bool = False) -> NDArray[np.uint8]:
    """1 in the cells whose centres lie inside a shape, or that a shape touches; else 0."""
    return burn_values(shapes, np.ones(len(shapes), np.uint8), grid, 0, all_touched)


def burn_values(
    shapes: gpd.GeoSeries, values: NDArray[Any], grid: Grid, fill: float, all_touched: bool = False
) -> NDArray[Any]:
    """Each shape's value in its cells. Where shapes overlap, the later one wins."""
    out = np.full(shape_of(grid), fill, values.dtype)
    drawn = ~shapely.is_empty(shapes := np.asarray(shapes))
    if not drawn.any():
        return out
    pairs = zip(shapes[drawn], values[drawn].tolist(), strict=True)
    return rasterio.features.rasterize(
        pairs, out=out, transform=grid.affine, all_touched=all_touched
    )


def tile_burner(
    shapes: gpd.GeoSeries, values: NDArray[Any], grid: Grid, fill: float
) -> Callable[[Tile], NDArray[Any]]:
    """As `burn_values`, for one tile of the grid at a time."""
    tree = shapely.STRtree(shapes.to_numpy())

    def read(tile: Tile) -> NDArray[Any]:
        box = window_of(grid, tile.grown(1)).boundingbox
        near = np.sort(tree.query(shapely.box(*box)))
        parts = shapely.clip_by_rect(tree.geometries[near], *box)
        return burn_values(parts, values[near], window_of(grid, tile), fill)

    return read


def _placed(frame: gpd.GeoDataFrame, layer: Layer) -> gpd.GeoDataFrame:
    """With the stated CRS in place of its own, and without GCJ-02's shift."""
    stated = layer.crs
    crs = parse_crs(frame.crs if is_gcj02(stated) else stated or frame.crs)
    if not stated and (sign := sign_of_gcj02(layer.path, frame.columns)):
        raise ask_about_gcj02(sign, (crs and crs.to_epsg()) or "…")
    frame = frame.set_crs(crs, allow_override=True)
    if not is_gcj02(stated):
        return frame
    # A GIS that projects such a layer takes its degrees for WGS 84, and keeps the shift.
    frame = frame.to_crs(LONGITUDE_LATITUDE) if crs and crs.is_projected else frame
    shapes = shapely.transform(np.asarray(frame.geometry), to_wgs84, interleaved=False)
    frame[frame.geometry.name] = gpd.GeoSeries(shapes, frame.index, frame.crs)
    return frame.set_crs(LONGITUDE_LATITUDE, allow_override=True)


def _repaired(frame: gpd.GeoDataFrame, name: str, notes: Notes) -> gpd.GeoDataFrame:
    """Repairs invalid shapes and drops empty ones, and counts both."""
    shapes = shapely.force_2d(np.asarray(frame.geometry))
    invalid = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    empty = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    if empty.all():
        raise InputError("holds no shapes")
    if repaired := int((invalid & ~empty).sum()):
        notes.add(
            f"{name}: invalid shapes repaired: {repaired}.",
            f"{name}：修复了 {repaired} 个无效图形。",
        )
    if skipped := int(empty.sum()):
        notes.add(
            f"{name}: empty shapes skipped: {skipped}.", f"{name}：跳过了 {skipped} 个空图形。"
        )
    frame[frame.geometry.name] = gpd.GeoSeries(shapes, frame.index, frame.crs)
    return frame[~empty]


def clean_vector(frame: gpd.GeoDataFrame, layer: Layer, name: str, notes: Notes) -> Vector:
    """The rows that the layer selects, valid, in their place, and as polygons if it needs those."""
    if not isinstance(frame, gpd.GeoDataFrame) or frame.active_geometry_name is None:
        raise InputError("holds no shapes")
    frame = frame.reset_index(drop=True)
    rows = Vector(name, frame.set_crs(None, allow_override=True))
    values = getattr(layer, "value", ())
    # One sheet of several may hold none of the values. That is judged once they are joined.
    if selects := bool(values) and (chosen := rows.has_value(layer.field, values)).any():
        # Until the areas are made, a line with no value may be a hole, or get a text's.
        is_line = shapely.get_dimensions(frame.geometry.values) == 1
        frame = frame[chosen | (is_line & rows.labels(layer.field).isna())]
    vector = Vector(name, _repaired(_placed(frame, layer), name, notes), layer.nodata)
    if (selects or not values) and not getattr(layer, "keeps_lines", False):
        vector = replace(vector, frame=as_areas(vector, layer, notes))
    return vector.rows_with(layer.field, values) if selects else vector
