"""Reading an image of several bands, by windows, with NaN where a pixel has no data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.geo.grid import Grid, same_grid, shape_of
from gengdi.geo.io.raster import Raster, as_stored, blank, open_data_array, pick_band
from gengdi.geo.io.raster_file import Dataset, find_dataset, grid_of, read_bands
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile, map_jobs

Bands = NDArray[np.float32]
"""Band, row, column."""

CLIPPED = (0, 255)  # a sensor's darkest and brightest, which one band may well reach
WHITE = (32_767, 65_535)
MIN_BANDS_PER_DATE = 3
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
        values = np.vstack([each.read(tile) for each in images])
        np.copyto(values, np.nan, where=np.isnan(values).any(0))
        return values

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


def _blanked(values: Bands, nodata: Sequence[float | None], dtype: Any) -> Bands:
    """`nodata` is each band's own. A pixel that lacks one band lacks all."""
    # Scenes come with a black collar that they seldom declare.
    common = (nodata[0] or 0) if len(set(nodata)) == 1 else None
    is_doubtful = common in CLIPPED and (nodata[0] is None or np.dtype(dtype).kind == "u")
    for band, value in zip(values, nodata, strict=True):
        blank(band, [] if is_doubtful else [as_stored(value, np.float32)])
    missing = np.isnan(values).any(0)
    if is_doubtful:
        count, marked = len(values), values == common
        missing |= np.any([(values == white).all(0) for white in WHITE], axis=0)
        # In a stack, a cloud is masked in all bands of its date.
        for size in {count, *(n for n in range(MIN_BANDS_PER_DATE, count) if count % n == 0)}:
            missing |= marked.reshape(-1, size, *missing.shape).all(1).any(0)
    np.copyto(values, np.nan, where=missing)
    return values


def _from_array(layer: Layer, name: str) -> Image:
    if not hasattr(layer.path, "dims"):
        raise InputError("must be a raster")
    first = open_data_array(layer.model_copy(update={"band": 1}), name)
    array = layer.path.transpose(..., layer.path.rio.y_dim, layer.path.rio.x_dim)
    array = array.expand_dims("band") if array.ndim == 2 else array
    array = array[[pick_band(layer, len(array)) - 1]] if layer.band else array
    nodata = [first.nodata] * len(array)

    def read(tile: Tile) -> Bands:
        values = _blanked(np.array(array[:, *tile.window], np.float32), nodata, array.dtype)
        return values * np.float32(first.scale) + np.float32(first.offset)

    whole_numbers = np.can_cast(array.dtype, np.uint16) and first.scale == 1
    return Image(name, first.grid, ("",) * len(array), read, whole_numbers)


@dataclass(frozen=True)
class _Reader:
    name: str
    dataset: Dataset
    bands: list[int]
    masked: bool
    nodata: list[float | None]
    dtype: str
    scales: Bands
    offsets: Bands

    def __call__(self, tile: Tile) -> Bands:
        try:
            values = read_bands(self.dataset, self.bands, np.float32, self.masked, tile)
        except InputError as error:
            raise InputError(f"{self.name} {error}") from None
        values = _blanked(values, self.nodata, self.dtype)
        values *= self.scales[:, None, None]
        values += self.offsets[:, None, None]
        return values


def open_image(layer: Layer, name: str, expected: int | None = None) -> Image:
    """Reads the header alone. A band tagged as alpha is a mask only if it is one too many."""
    if not isinstance(layer.path, Path):
        return _from_array(layer, name)
    if not layer.path.exists():
        raise InputError(f"no such file: {layer.path}")
    try:
        file = rasterio.open(dataset := find_dataset(layer))
    except RasterioError:
        raise InputError("cannot be read as an image; it may be damaged or incomplete") from None
    with file:
        alpha = file.colorinterp[-1] == ColorInterp.alpha
        alpha &= file.count - 1 == expected or (expected is None and file.count == 2)
        bands, flags = list(range(1, file.count + 1 - alpha)), file.mask_flag_enums[0]
        bands = [pick_band(layer, file.count)] if layer.band else bands
        masked = alpha if MaskFlags.alpha in flags else MaskFlags.per_dataset in flags
        declared = file.nodatavals if layer.nodata is None else [layer.nodata] * file.count
        nodata = [declared[band - 1] for band in bands]
        nodata = [np.inf if masked and value is None else value for value in nodata]
        scales, offsets = np.array([file.scales, file.offsets], np.float32)[
            :, np.subtract(bands, 1)
        ]
        return Image(
            name,
            grid_of(file, layer),
            tuple(file.descriptions[band - 1] or "" for band in bands),
            _Reader(
                layer.path.name, dataset, bands, masked, nodata, file.dtypes[0], scales, offsets
            ),
            all(np.can_cast(dtype, np.uint16) for dtype in file.dtypes) and set(file.scales) == {1},
            file.rpcs,
        )
