"""A DataArray in place of a raster file."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gengdi.core import InputError, listing
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, extent_on, parse_crs, same_grid, window_of
from gengdi.geo.io.raster_file import RasterSource
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile

if TYPE_CHECKING:
    import xarray as xr

DEGREE_DIMENSIONS = (("lat", "lon"), ("latitude", "longitude"))


def spatial_dimensions(array: "xr.DataArray") -> tuple[Hashable, ...]:
    """The dimensions of y and x. An array of rows and columns without names is taken as it is."""
    import rioxarray

    try:
        return array.rio.y_dim, array.rio.x_dim
    except rioxarray.exceptions.RioXarrayError:
        if array.dims == ("dim_0", "dim_1"):
            return array.dims
        if {"lat", "lon"} <= set(array.dims):
            return "lat", "lon"
        raise InputError("geo.io.array_dimensions", names=listing(array.dims)) from None


def _grid_of(array: "xr.DataArray", stated_crs: str | None) -> Grid:
    y, x = array.dims[-2:]
    for dimension in (y, x):
        steps = np.diff(array[dimension].to_numpy().astype(float))
        # Coordinates in float32 are uneven by rounding, but a missing row doubles a step.
        if len(steps) and np.ptp(steps) >= 0.75 * abs(steps).min():
            raise InputError("geo.io.array_uneven", name=dimension)
    rio = array.rio.set_spatial_dims(x_dim=x, y_dim=y).rio
    crs = parse_crs(stated_crs or (rio.crs and rio.crs.to_wkt()))
    if (y, x) in DEGREE_DIMENSIONS and x in array.coords and abs(array[x]).max() <= 361:
        crs = crs or LONGITUDE_LATITUDE
    # The transform is recalculated, as slicing with a step leaves the stored one stale.
    return Grid((rio.height, rio.width), rio.transform(recalc=x in array.coords), crs)


def array_grid(array: "xr.DataArray") -> tuple[Grid, tuple[Hashable, ...]]:
    """The grid of an array, and its dimensions of rows and columns."""
    dimensions = spatial_dimensions(array)
    return _grid_of(array.transpose(..., *dimensions), None), dimensions


def _band_names(array: "xr.DataArray", count: int) -> list[str]:
    """The texts along the dimension of bands, or else the descriptions in the array's file."""
    dimension = array.dims[0] if array.ndim == 3 else "band"
    coordinates = np.ravel(array.coords.get(dimension, [])).tolist()
    # rioxarray numbers the bands from 1, and keeps all descriptions when some bands are selected.
    descriptions = dict(enumerate(np.ravel(array.attrs.get("long_name", [])).tolist(), 1))
    names = [key if isinstance(key, str) else descriptions.get(key) or "" for key in coordinates]
    return names if len(names) == count else [""] * count


def array_source(layer: Layer) -> RasterSource:
    """Nothing is copied or computed before a tile is read, so the array may be lazy."""
    if not hasattr(array := layer.path, "dims"):
        raise InputError("geo.io.no_raster")
    if array.dtype.kind not in "biufO":
        raise InputError("geo.io.array_type", dtype=array.dtype)
    if not array.size:
        raise InputError("geo.io.array_empty")
    array = array.transpose(..., *spatial_dimensions(array))
    array = array.squeeze([name for name in array.dims[:-2] if array.sizes[name] == 1])
    if array.ndim > 3:
        raise InputError("geo.io.array_too_deep", count=array.ndim)
    cells, count = array.variable, len(array) if array.ndim == 3 else 1

    # xarray hands attributes on, so those of `land == 1` or `land.astype("int8")` are the map's.
    nodata, attrs = layer.nodata, {} if array.dtype == bool else array.attrs
    with suppress(OverflowError, ValueError):
        nodata = array.rio.nodata if nodata is None and array.dtype != bool else nodata

    def read(bands: Sequence[int], dtype: DTypeLike, masked: bool, tile: Tile) -> NDArray[Any]:
        chosen = cells[bands[0] - 1 : bands[-1]] if cells.ndim == 3 else cells
        return np.array(chosen[..., *tile.window], dtype, order="C", ndmin=3)

    return RasterSource(
        _grid_of(array, layer.crs),
        read,
        dtypes=[array.dtype.name] * count,
        nodata=[nodata] * count,
        # An array that was opened with `mask_and_scale` does not have these two.
        scales=[attrs.get("scale_factor", 1)] * count,
        offsets=[attrs.get("add_offset", 0)] * count,
        descriptions=_band_names(array, count),
        mask_flags=[()] * count,
        tags=attrs,
    )


def with_coordinates_of(layers: Iterable[Layer], result: "xr.DataArray") -> "xr.DataArray":
    """The result with the dimensions and coordinates of the first array whose grid it lies on.

    xarray aligns by exact coordinates, and those computed from a grid differ by rounding.
    """
    grid = _grid_of(result, None)
    for layer in (layer for layer in layers if hasattr(layer.path, "dims")):
        part = extent_on(grid, whole := array_source(layer).grid).clipped(whole.shape.yx)
        if same_grid(window_of(whole, part), grid):
            dims = spatial_dimensions(layer.path)
            given = layer.path.isel(dict(zip(dims, part.window, strict=True))).coords
            result = result.drop_vars(["y", "x"], errors="ignore").rename(y=dims[0], x=dims[1])
            return result.assign_coords({dim: given[dim].variable for dim in dims if dim in given})
    return result
