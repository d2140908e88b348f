"""Reading an image of several bands, by windows, with NaN where a pixel has no data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError

from gengdi.errors import InputError, listing
from gengdi.geo.align import READ_SHAPE
from gengdi.geo.grid import Grid, parse_crs, same_grid, shape_of
from gengdi.geo.raster import (
    FLOAT_LIMIT,
    UNDECLARED_NODATA,
    Raster,
    cells_file,
    check_whole,
    open_data_array,
    pick_band,
)
from gengdi.geo.settings import Layer
from gengdi.geo.tiles import Tile, map_jobs, map_tiles

Bands = NDArray[np.float32]
"""Band, row, column."""

REAL_VALUES = (0, 255)  # as nodata, these count only where all bands have them
WHITE = 65_535
GLIMPSE_SIDE, GLIMPSES = 256, 8  # along each side


@dataclass(frozen=True)
class Image:
    name: str
    grid: Grid
    bands: tuple[str, ...]
    """As the file describes them; blank if it does not."""
    read: Callable[[Tile], Bands]
    whole_numbers: bool = False
    """Whether its values are stored in 8 or 16 bits without a sign."""
    rpc: Any = None
    """The rational polynomial coefficients of a raw scene."""

    @property
    def shape(self) -> tuple[int, int]:
        return shape_of(self.grid)

    def around(self, tile: Tile) -> Bands:
        """A tile that may pass the image's edges."""
        found = tile.clipped(self.shape)
        if found == tile:
            return self.read(tile)
        out = np.full((len(self.bands), *tile.shape), np.nan, np.float32)
        if not found.is_empty:
            out[:, *found.within(tile)] = self.read(found)
        return out

    def band(self, position: int) -> Raster:
        return Raster(
            self.name, self.grid, None, lambda tile: self.read(tile)[position].astype(np.float64)
        )

    def mapped(self, change: Callable[[Bands], Bands]) -> "Image":
        """With a function applied to each tile that is read."""
        return replace(self, read=lambda tile: change(self.read(tile)), whole_numbers=False)


def stacked(images: Sequence[Image], name: str) -> Image:
    """The bands of several files on one grid."""
    if others := [each.name for each in images if not same_grid(each.grid, images[0].grid)]:
        raise InputError(f"{listing(others)} and {images[0].name} are on different grids")

    def read(tile: Tile) -> Bands:
        return _blanked(np.vstack([each.read(tile) for each in images]), None)

    return Image(name, images[0].grid, sum((each.bands for each in images), ()), read)


def glimpses(shape: tuple[int, int], side: int = GLIMPSE_SIDE, most: int = GLIMPSES) -> list[Tile]:
    """Evenly spread tiles, from which to take statistics. They cover a small image whole."""
    counts = [-(-length // side) for length in shape]
    tops, lefts = (
        np.unique(((np.arange(most) + 0.5) * n / most).astype(int)) * side for n in counts
    )
    return [
        Tile(top, left, top + side, left + side).clipped(shape)
        for top in tops.tolist()
        for left in lefts.tolist()
    ]


def some_pixels(image: Image) -> NDArray[np.float32]:
    """Up to 260,000 pixels with data, one row per band."""

    def pixels(tile: Tile) -> NDArray[np.float32]:
        values = image.read(tile).reshape(len(image.bands), -1)
        values = values[:, ~np.isnan(values[0])]
        return values[:, :: values.shape[1] // 4096 + 1].copy()

    # A scene may be nodata but for a strip.
    for most in (GLIMPSES, 8 * GLIMPSES, 10**4):
        if (found := np.hstack(map_jobs(pixels, glimpses(image.shape, most=most)))).size:
            return found
    raise InputError("holds nothing but nodata")


def read_through(image: Image) -> None:
    """Damage anywhere in the file shows now, and not once a model has been trained."""

    def read(tile: Tile) -> None:
        image.read(tile)

    map_tiles(read, image.shape, label=f"Reading {image.name}", tile_shape=READ_SHAPE)


def _blanked(values: Bands, nodata: float | None) -> Bands:
    """A pixel that lacks one band lacks all."""
    missing = ~(abs(values) <= FLOAT_LIMIT)
    for own in {*UNDECLARED_NODATA, nodata} - {None, *REAL_VALUES}:
        missing |= values == np.float32(own if abs(own or 0) < FLOAT_LIMIT else np.inf)
    if nodata in REAL_VALUES:
        missing[0] |= (values == nodata).all(0) | (values == WHITE).all(0)
    np.copyto(values, np.nan, where=missing.any(0))
    return values


def _read_window(
    path: Path, bands: list[int], nodata: float | None, masked: bool, tile: Tile
) -> Bands:
    try:
        with rasterio.open(path) as file:
            values = _blanked(file.read(bands, window=tile.ranges, out_dtype=np.float32), nodata)
            if masked:
                values[:, file.read_masks(bands[0], window=tile.ranges) == 0] = np.nan
            for own, band in zip(values, bands, strict=True):
                own *= file.scales[band - 1]
                own += file.offsets[band - 1]
    except RasterioError as error:
        raise InputError(
            f"{path.name} is damaged or cut short ({error.__cause__ or error})"
        ) from None
    return values


def _from_array(layer: Layer, name: str) -> Image:
    if not hasattr(layer.path, "dims"):
        raise InputError("must be a raster")
    first = open_data_array(layer.model_copy(update={"band": 1}), name)
    array = layer.path.transpose(..., layer.path.rio.y_dim, layer.path.rio.x_dim)
    array = array.expand_dims("band") if array.ndim == 2 else array
    array = array[[pick_band(layer, len(array)) - 1]] if layer.band else array

    def read(tile: Tile) -> Bands:
        values = _blanked(np.array(array[:, *tile.window], np.float32), first.nodata or 0)
        return values * np.float32(first.scale) + np.float32(first.offset)

    whole_numbers = np.can_cast(array.dtype, np.uint16) and first.scale == 1
    return Image(name, first.grid, ("",) * len(array), read, whole_numbers)


def open_image(layer: Layer, name: str, expected: int | None = None) -> Image:
    """Reads the header alone. A band tagged as alpha is a mask only if it is one too many."""
    if not isinstance(layer.path, Path):
        return _from_array(layer, name)
    if not layer.path.exists():
        raise InputError(f"no such file: {layer.path}")
    try:
        file = rasterio.open(path := cells_file(layer.path))
    except RasterioError:
        raise InputError("cannot be read as an image; it may be damaged or incomplete") from None
    with file:
        check_whole(file)
        alpha = file.colorinterp[-1] == ColorInterp.alpha
        alpha &= file.count - 1 == expected or (expected is None and file.count == 2)
        bands, flags = list(range(1, file.count + 1 - alpha)), file.mask_flag_enums[0]
        bands = [pick_band(layer, file.count)] if layer.band else bands
        masked = alpha if MaskFlags.alpha in flags else MaskFlags.per_dataset in flags
        nodata = file.nodata if layer.nodata is None else layer.nodata
        # Scenes come with a black or white collar that they seldom declare.
        nodata = 0 if nodata is None and not masked else nodata
        crs = parse_crs(layer.crs or (file.crs and file.crs.to_wkt()))
        return Image(
            name,
            Grid(file.shape, file.transform, crs),
            tuple(file.descriptions[band - 1] or "" for band in bands),
            partial(_read_window, path, bands, nodata, masked),
            np.can_cast(file.dtypes[0], np.uint16) and set(file.scales) == {1},
            file.rpcs,
        )
