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

from gengdi.errors import InputError, listing
from gengdi.geo.grid import Grid, crs_of, parse_crs, shape_of, window_of
from gengdi.geo.settings import Layer
from gengdi.geo.text import BLANKS, MISSING_CODES, as_label, fold
from gengdi.geo.tiles import Tile
from gengdi.notes import Notes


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

    def rows_with(self, field: str | None, values: Collection[str]) -> "Vector":
        labels = self.labels(field)
        chosen = labels.map(fold, "ignore").isin([fold(value) for value in values])
        if not chosen.any():
            raise InputError(
                f"no row has {field} = {listing(values)}; "
                f"its values are {listing(labels.dropna().unique())}"
            )
        return replace(self, frame=self.frame[chosen])

    def shapes_on(self, grid: Grid, every_part: bool = False) -> gpd.GeoSeries:
        """Without the lines and points that clipping leaves on polygons, unless `every_part`."""
        shapes, crs = self.frame.geometry, crs_of(grid)
        shapes = shapes if every_part else _main_parts(shapes)
        if crs is None or shapes.crs == crs:
            return shapes
        # A long straight edge bends in another projection, so it needs vertices along it.
        moved = shapes.segmentize(0.01 if shapes.crs.is_geographic else 1000).to_crs(crs)
        if not np.isfinite(moved.total_bounds).all():
            raise _misfit(shapes.crs)
        return moved

    def require_polygons(self) -> None:
        if (shapely.get_dimensions(self.frame.geometry.values) < 2).any():
            raise InputError("holds points or lines, where polygons are needed")


def _misfit(crs: pyproj.CRS) -> InputError:
    return InputError(
        f"its coordinates do not fit its coordinate system ({crs.name}). "
        "State the right one with `crs`"
    )


def _main_parts(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """Of each collection, the parts of the highest dimension."""
    found = np.array(shapes)
    mixed = shapely.get_type_id(found) == shapely.GeometryType.GEOMETRYCOLLECTION
    for row in np.flatnonzero(mixed):
        parts, _ = single_parts(found[row])
        dimensions = shapely.get_dimensions(parts)
        found[row] = shapely.union_all(parts[dimensions == dimensions.max()])
    return gpd.GeoSeries(found, shapes.index, shapes.crs) if mixed.any() else shapes


def single_parts(shapes: Any) -> tuple[NDArray[np.object_], NDArray[np.intp]]:
    """Points, lines and polygons, however deep they are nested, and the shape of each."""
    parts, rows = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, inner = shapely.get_parts(parts, return_index=True)
        rows = rows[inner]
    return parts, rows


def burn(shapes: gpd.GeoSeries, grid: Grid, all_touched: bool = False) -> NDArray[np.uint8]:
    """1 in the cells whose centres lie inside a shape, or that a shape touches; else 0."""
    return burn_values(shapes, np.ones(len(shapes), np.uint8), grid, 0, all_touched)


def burn_values(
    shapes: gpd.GeoSeries, values: NDArray[Any], grid: Grid, fill: float, all_touched: bool = False
) -> NDArray[Any]:
    """Each shape's value in its cells. Where shapes overlap, the later one wins."""
    out = np.full(shape_of(grid), fill, values.dtype)
    pairs = zip(shapes, values.tolist(), strict=True)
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
        kept = ~shapely.is_empty(parts)
        if not kept.any():
            return np.full(tile.shape, fill, values.dtype)
        return burn_values(parts[kept], values[near[kept]], window_of(grid, tile), fill)

    return read


def clean_vector(frame: gpd.GeoDataFrame, layer: Layer, name: str, notes: Notes) -> Vector:
    """Repairs invalid shapes and drops empty ones, and counts both."""
    if not isinstance(frame, gpd.GeoDataFrame) or frame.active_geometry_name is None:
        raise InputError("holds no shapes")
    frame = frame.reset_index(drop=True)
    frame = frame.set_crs(parse_crs(layer.crs or frame.crs), allow_override=True)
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
    frame[frame.geometry.name] = gpd.GeoSeries(shapes, crs=frame.crs)
    vector = Vector(name, frame[~empty], layer.nodata)
    values = getattr(layer, "value", None)
    return vector.rows_with(layer.field, values) if values else vector
