"""Reading an image of several bands, by windows, with NaN where a pixel has no data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.errors import RasterioError
from rasterio.rpc import RPC

from gengdi.core import InputError, listing
from gengdi.core.arrays import Bands
from gengdi.geo.grid import Grid, OnGrid, same_grid
from gengdi.geo.io.raster import Raster, as_stored, blank, open_source, pick_band
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile, map_jobs

CLIPPED = (0, 255)  # One band may well reach these extremes of a sensor, so they may be data.
SATURATED = (32_767, 65_535)
MIN_BANDS_PER_DATE = 3
SAMPLE_TILE_SIDE, SAMPLE_TILES = 256, 8  # So many tiles lie along each side of the image.


@dataclass(frozen=True)
class Image(OnGrid):
    """Several bands on one grid, read lazily."""

    name: str
    grid: Grid
    bands: tuple[str, ...]
    """The bands' descriptions, which may be blank."""
    read: Callable[[Tile], Bands]
    is_unsigned_integer: bool = False
    """Whether its values are stored in 8 or 16 bits without a sign."""
    rpc: Any = None
    """The rational polynomial coefficients of a raw scene."""

    def around(self, tile: Tile) -> Bands:
        """Reads a tile that may pass the image's edges, with NaN beyond them."""
        inside = tile.clipped(self.shape)
        if inside == tile:
            return self.read(tile)
        out = np.full((len(self.bands), *tile.shape), np.nan, np.float32)
        if not inside.is_empty:
            out[:, *inside.within(tile)] = self.read(inside)
        return out

    def band(self, position: int) -> Raster:
        return Raster(
            self.name, self.grid, None, lambda tile: self.read(tile)[position].astype(np.float64)
        )

    def mapped(self, change: Callable[[Bands], Bands]) -> "Image":
        """This image with a function applied to each tile that is read."""
        return replace(self, read=lambda tile: change(self.read(tile)), is_unsigned_integer=False)


def stacked(images: Sequence[Image], name: str) -> Image:
    """The bands of several files on one grid."""
    if others := [image.name for image in images if not same_grid(image.grid, images[0].grid)]:
        raise InputError("geo.io.different_grids", others=listing(others), first=images[0].name)

    def read(tile: Tile) -> Bands:
        values = np.vstack([image.read(tile) for image in images])
        np.copyto(values, np.nan, where=np.isnan(values).any(0))
        return values

    return Image(name, images[0].grid, sum((image.bands for image in images), ()), read)


def sample_tiles(
    shape: tuple[int, int], side: int = SAMPLE_TILE_SIDE, per_side: int = SAMPLE_TILES
) -> list[Tile]:
    """Evenly spread tiles, from which to take statistics. They cover a small image whole."""
    counts = [-(-length // side) for length in shape]
    middles = np.arange(per_side) + 0.5
    tops, lefts = (np.unique((middles * n / per_side).astype(int)) * side for n in counts)
    return [
        Tile(top, left, top + side, left + side).clipped(shape)
        for top in tops.tolist()
        for left in lefts.tolist()
    ]


def sample_pixels(image: Image) -> NDArray[np.float32]:
    """Up to 260,000 pixels with data, one row per band."""

    def pixels(tile: Tile) -> NDArray[np.float32]:
        values = image.read(tile).reshape(len(image.bands), -1)
        values = values[:, ~np.isnan(values[0])]
        return values[:, :: values.shape[1] // 4096 + 1].copy()

    # A scene may be nodata but for a strip.
    for per_side in (SAMPLE_TILES, 8 * SAMPLE_TILES, 10**4):
        if (
            sample := np.hstack(map_jobs(pixels, sample_tiles(image.shape, per_side=per_side)))
        ).size:
            return sample
    raise InputError("geo.io.only_nodata")


def _blanked(values: Bands, nodata: Sequence[float | None], dtype: Any) -> Bands:
    """Sets nodata to NaN, in place. `nodata` is by band. A pixel that lacks one band lacks all."""
    # Scenes come with a black collar that they seldom declare.
    shared_nodata = (nodata[0] or 0) if len(set(nodata)) == 1 else None
    may_be_data = shared_nodata in CLIPPED and (nodata[0] is None or np.dtype(dtype).kind == "u")
    for band, value in zip(values, nodata, strict=True):
        blank(band, [] if may_be_data else [as_stored(value, np.float32)])
    missing = np.isnan(values).any(0)
    if may_be_data:
        count, marked = len(values), values == shared_nodata
        missing |= np.any([(values == white).all(0) for white in SATURATED], axis=0)
        # In a stack, a cloud is masked in all bands of its date.
        for size in {count, *(n for n in range(MIN_BANDS_PER_DATE, count) if count % n == 0)}:
            missing |= marked.reshape(-1, size, *missing.shape).all(1).any(0)
    np.copyto(values, np.nan, where=missing)
    return values


def open_image(layer: Layer, name: str, expected: int | None = None) -> Image:
    """Reads the header alone. An alpha band is a mask only if it is one more than `expected`."""
    try:
        source = open_source(layer)
    except RasterioError:
        raise InputError("geo.io.unreadable_image") from None
    has_alpha = source.has_alpha and source.count - 1 == (1 if expected is None else expected)
    first = pick_band(layer, source.count) if layer.band else 1
    last = layer.band or source.count - has_alpha
    chosen, masked = slice(first - 1, last), source.is_masked(1, has_alpha)
    # With a mask, black is no undeclared collar.
    nodata = [np.inf if masked and value is None else value for value in source.nodata[chosen]]
    scales, offsets = np.array([source.scales, source.offsets], np.float32)[:, chosen, None, None]

    def read(tile: Tile) -> Bands:
        try:
            values = source.read(range(first, last + 1), np.float32, masked, tile)
        except InputError as error:
            problem = error.messages[0]
            raise InputError("geo.io.file_problem", name=layer.path.name, problem=problem) from None
        values = _blanked(values, nodata, source.dtypes[0])
        values *= scales
        values += offsets
        return values

    is_whole = all(np.can_cast(dtype, np.uint16) for dtype in source.dtypes)
    is_whole &= set(source.scales) == {1}
    rpc = RPC.from_gdal(source.rpc_tags) if source.rpc_tags else None
    return Image(name, source.grid, tuple(source.descriptions[chosen]), read, is_whole, rpc)
