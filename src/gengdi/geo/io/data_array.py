"""A DataArray in place of a raster file."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gengdi.core import InputError, listing
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, parse_crs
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
    array = array.transpose(..., *spatial_dimensions(array))
    array = array.squeeze([name for name in array.dims[:-2] if array.sizes[name] == 1])
    if array.ndim > 3:
        raise InputError("geo.io.array_too_deep", count=array.ndim)
    cells, count = array.variable, len(array) if array.ndim == 3 else 1

    def read(bands: Sequence[int], dtype: DTypeLike, masked: bool, tile: Tile) -> NDArray[Any]:
        chosen = cells[bands[0] - 1 : bands[-1]] if cells.ndim == 3 else cells
        return np.array(chosen[..., *tile.window], dtype, order="C", ndmin=3)

    return RasterSource(
        _grid_of(array, layer.crs),
        read,
        dtypes=[array.dtype.name] * count,
        nodata=[array.rio.nodata if layer.nodata is None else layer.nodata] * count,
        # An array that was opened with `mask_and_scale` does not have these two.
        scales=[array.attrs.get("scale_factor", 1)] * count,
        offsets=[array.attrs.get("add_offset", 0)] * count,
        descriptions=_band_names(array, count),
        mask_flags=[()] * count,
        tags=array.attrs,
    )
