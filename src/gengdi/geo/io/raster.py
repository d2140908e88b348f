"""Reading one band of a raster, by windows, with every kind of nodata turned into NaN."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import PROJDataFinder, set_proj_data_search_path

from gengdi.core.errors import InputError
from gengdi.geo.grid import Grid, parse_crs, shape_of, window_of
from gengdi.geo.io.attribute_table import is_unclassified, read_class_names
from gengdi.geo.io.raster_file import Dataset, cells_file, find_dataset, grid_of, read_bands
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile, Window

# PostGIS, ArcGIS and ENVI point PROJ_LIB at their own database, which rasterio's PROJ cannot use.
if own_database := PROJDataFinder().search_wheel():
    for variable in ("PROJ_LIB", "PROJ_DATA"):  # rasterio reads them anew for every file
        os.environ.pop(variable, None)
    set_proj_data_search_path(own_database)

CLASS_TAG = "CLASS_"
NEVER_DATA = (-9999, -99_999, -32768, -(2**31), 2**31 - 1)
FLOAT_LIMIT = 1e19  # fill values such as 1e20 and 3.4e38 are rounded in many ways
ROUNDING = 1e-3  # by which arithmetic on floats may miss a whole number, and a long one by more
MIN_BRIGHTNESS = 128  # of some colour of a rendered map


def blank(values: NDArray[Any], nodata: Iterable[float | None] = ()) -> None:
    """Puts NaN for these values, and for those that are nodata in any layer."""
    lowest, highest = (
        extreme.reduce(values, None, initial=np.nan) for extreme in (np.fmin, np.fmax)
    )
    if max(-lowest, highest) > FLOAT_LIMIT:
        values[abs(values) > FLOAT_LIMIT] = np.nan
    for value in (*NEVER_DATA, *nodata):
        if value is not None and abs(value) < FLOAT_LIMIT and lowest <= value <= highest:
            values[values == value] = np.nan


@dataclass(frozen=True)
class Raster:
    name: str
    grid: Grid
    nodata: float | None
    stored: Callable[[Tile], NDArray[np.float64]]
    scale: float = 1
    offset: float = 0
    names: Mapping[int, str] = field(default_factory=dict)
    """What the file calls its codes."""
    is_rgb: bool = False
    """Whether its values are colours, as 0xRRGGBB."""
    is_all_data: bool = False
    """Whether no background is left to find, or the project says so with nodata = nan."""

    @property
    def shape(self) -> tuple[int, int]:
        return shape_of(self.grid)

    def __getitem__(self, window: Window) -> NDArray[np.float64]:
        rows, columns = window
        return self.read(Tile(rows.start, columns.start, rows.stop, columns.stop))

    def read(self, tile: Tile) -> NDArray[np.float64]:
        blank(values := self.stored(tile), [self.nodata])
        if (self.scale, self.offset) != (1, 0):
            values = values * self.scale + self.offset
        return values

    def read_codes(self, tile: Tile) -> NDArray[np.float64]:
        """As `read`, with floats that are within rounding of whole numbers made whole."""
        whole = np.round(values := self.read(tile))
        is_whole = abs(values - whole) < ROUNDING + 2**-22 * abs(whole)
        return np.where(is_whole, whole, values) + 0.0  # the sum turns -0 into 0

    def labels(self, codes: Iterable[float]) -> list[str]:
        numbers = [int(code) for code in codes]
        if not self.is_rgb:
            return [str(number) for number in numbers]
        if max(b"".join(number.to_bytes(3) for number in numbers), default=255) < MIN_BRIGHTNESS:
            raise InputError("has 3 bands, which are no colours; name the one to use with `band`")
        return [f"#{number:06x}" for number in numbers]

    @property
    def class_names(self) -> dict[str, str]:
        return {str(code): name for code, name in self.names.items() if not is_unclassified(name)}

    @property
    def unclassified(self) -> set[str]:
        return {str(code) for code, name in self.names.items() if is_unclassified(name)}

    def cut(self, part: Tile) -> "Raster":
        def stored(tile: Tile) -> NDArray[np.float64]:
            return self.stored(tile.moved(part.top, part.left))

        return replace(self, grid=window_of(self.grid, part), stored=stored)


def as_stored(nodata: float | None, dtype: Any) -> float | None:
    if nodata is not None and np.dtype(dtype) == np.float32 and abs(nodata) < FLOAT_LIMIT:
        return float(np.float32(nodata))
    return nodata


def pick_band(layer: Layer, bands: int) -> int:
    if layer.band is None and bands != 1:
        raise InputError(f"has {bands} bands; name the one to use with `band`")
    if layer.band is not None and layer.band > bands:
        raise InputError(f"has no band {layer.band}, only {bands}")
    return layer.band or 1


def _read_band(dataset: Dataset, band: int, masked: bool, tile: Tile) -> NDArray[np.float64]:
    return read_bands(dataset, [band], np.float64, masked, tile)[0]


def _colours(
    name: str, grid: Grid, nodata: float | None, read: Callable[[Tile], NDArray[np.float64]]
) -> Raster:
    def stored(tile: Tile) -> NDArray[np.float64]:
        red, green, blue = read(tile)
        return 0x10000 * red + 0x100 * green + blue

    colour = nodata * 0x010101 if nodata is not None and nodata < 256 else nodata
    return Raster(name, grid, colour, stored, is_rgb=True)


def open_raster_file(layer: Layer, name: str, has_classes: bool = False) -> Raster:
    """Reads the header alone. Raises `RasterioError` if the file is no raster."""
    with rasterio.open(dataset := find_dataset(layer)) as file:
        grid, has_alpha = grid_of(file, layer), file.colorinterp[-1] == ColorInterp.alpha
        is_rgb = has_classes and not layer.band and file.count - has_alpha == 3
        is_rgb &= set(file.dtypes) == {"uint8"}
        # A fourth band tagged as alpha is usually near infrared.
        has_alpha &= is_rgb or file.count == 2
        band = 1 if is_rgb else pick_band(layer, file.count - has_alpha)
        flags = file.mask_flag_enums[band - 1]
        masked = has_alpha if MaskFlags.alpha in flags else MaskFlags.per_dataset in flags
        nodata = file.nodatavals[band - 1] if layer.nodata is None else layer.nodata
        if is_rgb:
            read = partial(read_bands, dataset, [1, 2, 3], np.float64, masked)
            return _colours(name, grid, nodata, read)
        return Raster(
            name,
            grid,
            as_stored(nodata, file.dtypes[band - 1]),
            partial(_read_band, dataset, band, masked),
            file.scales[band - 1],
            file.offsets[band - 1],
            read_class_names(cells_file(layer.path), dataset, band, layer.field)
            if has_classes
            else {},
        )


def class_titles(layer: Layer) -> dict[str, tuple[str, str]]:
    """For each code of a map that gengdi wrote, the class's label and name."""
    if not isinstance(layer.path, Path) or not layer.path.exists():
        return {}
    with rasterio.open(find_dataset(layer)) as file:
        tags = file.tags(1)
    titles = {key.removeprefix(CLASS_TAG): own for key, own in tags.items() if CLASS_TAG in key}
    parts = {code: re.fullmatch(r"(\S+) \((.*)\)", own) for code, own in titles.items()}
    return {
        code: (found[1], found[2])
        if found and found[1].lstrip("0") == code.lstrip("0")
        else (titles[code],) * 2
        for code, found in parts.items()
    }


def open_data_array(layer: Layer, name: str, has_classes: bool = False) -> Raster:
    import rioxarray

    try:
        array = layer.path.transpose(..., layer.path.rio.y_dim, layer.path.rio.x_dim)
    except rioxarray.exceptions.RioXarrayError:
        raise InputError("needs dimensions named y and x") from None
    if array.ndim > 3:
        raise InputError(f"has {array.ndim} dimensions; select one map")
    is_rgb = has_classes and not layer.band and array.shape[:-2] == (3,) and array.dtype == np.uint8
    if array.ndim == 3 and not is_rgb:
        array = array[pick_band(layer, len(array)) - 1]
    crs = parse_crs(layer.crs or (array.rio.crs and array.rio.crs.to_wkt()))
    nodata = array.rio.nodata if layer.nodata is None else layer.nodata
    # Recalculated, as slicing with a step leaves the stored transform stale.
    grid = Grid(array.shape[-2:], array.rio.transform(recalc=array.rio.x_dim in array.coords), crs)
    if is_rgb:
        return _colours(name, grid, nodata, lambda tile: np.array(array[:, *tile.window], float))
    return Raster(
        name,
        grid,
        as_stored(nodata, array.dtype),
        lambda tile: np.array(array[tile.window], np.float64),
        # An array that was opened with `mask_and_scale` no longer has these.
        array.attrs.get("scale_factor", 1),
        array.attrs.get("add_offset", 0),
    )
