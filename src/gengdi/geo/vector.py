"""Reading vector layers, and burning shapes onto a grid."""

import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import rasterio.features
import shapely
from numpy.typing import NDArray

from gengdi.errors import InputError, listing
from gengdi.geo.grid import Grid, crs_of, parse_crs, shape_of, window_of
from gengdi.geo.settings import Layer
from gengdi.geo.text import as_label, decode, fold
from gengdi.geo.tiles import Tile
from gengdi.notes import Notes


@dataclass(frozen=True)
class Vector:
    name: str
    frame: gpd.GeoDataFrame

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

    def shapes_on(self, grid: Grid) -> gpd.GeoSeries:
        shapes, crs = self.frame.geometry, crs_of(grid)
        if crs is None or shapes.crs == crs:
            return shapes
        # A long straight edge bends in another projection, so it needs vertices along it.
        moved = shapes.segmentize(0.01 if shapes.crs.is_geographic else 1000).to_crs(crs)
        if not np.isfinite(moved.total_bounds).all():
            raise InputError(
                f"its coordinates do not fit its coordinate system ({shapes.crs.name}). "
                "State the right one with `crs`"
            )
        return moved

    def require_polygons(self) -> None:
        if (shapely.get_dimensions(self.frame.geometry.values) < 2).any():
            raise InputError("holds points or lines, where polygons are needed")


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


def _pick_layer(layer: Layer) -> str:
    names = [name for name, kind in pyogrio.list_layers(layer.path) if kind is not None]
    if layer.layer is None and len(names) == 1:
        return names[0]
    for name in names:
        if layer.layer is not None and fold(name) == fold(layer.layer):
            return name
    if not names:
        raise InputError("holds no shapes")
    fault = "name one with `layer`" if layer.layer is None else f"none is {layer.layer!r}"
    raise InputError(f"has the layers {listing(names, 30)}; {fault}")


def _lacks_code_page(path: Path, layer: str) -> bool:
    """Whether this is a shapefile with no .cpg, which GDAL would read as Latin-1."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    elif path.is_dir() or path.suffix.lower() == ".shp":
        names = [each.name for each in (path if path.is_dir() else path.parent).iterdir()]
    else:
        return False
    if path.suffix.lower() != ".zip":
        names = [name for name in names if Path(name).stem.lower() == layer.lower()]
    suffixes = {Path(name).suffix.lower() for name in names}
    return ".shp" in suffixes and ".cpg" not in suffixes


def _shapefile_encoding(path: Path, layer: str) -> str:
    table = pyogrio.read_dataframe(path, layer=layer, encoding="ISO-8859-1", read_geometry=False)
    texts = [*table.columns]
    for name in table.columns:
        texts += [value for value in table[name].unique() if isinstance(value, str)]
    found = decode("\n".join(text for text in texts if not text.isascii()).encode("latin-1"))
    return found.encoding.replace("_", "-").upper()


def _is_cut_short(shapefile: Path) -> bool:
    """By the length in its header. GDAL would read the missing shapes as empty."""
    with shapefile.open("rb") as file:
        return shapefile.stat().st_size < 2 * int.from_bytes(file.read(28)[24:])


def read_vector_file(layer: Layer, flat: bool = True) -> gpd.GeoDataFrame:
    """Raises pyogrio's `DataSourceError` if the file is no vector layer."""
    name, encoding = _pick_layer(layer), layer.encoding
    if layer.path.suffix.lower() == ".shp" and _is_cut_short(layer.path):
        raise InputError("is cut short; copy it again")
    try:
        if encoding is None and _lacks_code_page(layer.path, name):
            encoding = _shapefile_encoding(layer.path, name)
        return pyogrio.read_dataframe(
            layer.path, layer=name, encoding=encoding, force_2d=flat, on_invalid="fix"
        )
    except (UnicodeError, LookupError) as error:
        raise InputError(f"its text cannot be read ({error}); set `encoding`") from None
    except pyogrio.errors.DataLayerError as error:
        raise InputError(f"is damaged ({error})") from None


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
    return Vector(name, frame[~empty])
