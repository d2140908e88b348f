"""Reading one band of a raster, by windows, with every kind of nodata turned into NaN."""

import os
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import PROJDataFinder, set_proj_data_search_path
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from gengdi.errors import InputError
from gengdi.geo.grid import Grid, parse_crs, shape_of
from gengdi.geo.settings import Layer
from gengdi.geo.tiles import Tile, Window

# gengdi deals with missing georeferencing itself, and says what it did.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
# PostGIS, ArcGIS and ENVI point PROJ_LIB at their own database, which rasterio's PROJ cannot use.
if own_database := PROJDataFinder().search_wheel():
    for variable in ("PROJ_LIB", "PROJ_DATA"):  # rasterio reads them anew for every file
        os.environ.pop(variable, None)
    set_proj_data_search_path(own_database)

CLASS_TAG = "CLASS_"
RAW = {".dat", ".img", ".bil", ".bip", ".bsq", ".flt", ".raw", ".bin"}
UNDECLARED_NODATA = (-9999, -32768, -(2**31), 2**31 - 1)
FLOAT_LIMIT = 1e37  # writers round float32's extreme differently in header and cells


@dataclass(frozen=True)
class Raster:
    name: str
    grid: Grid
    nodata: float | None
    stored: Callable[[Tile], NDArray[np.float64]]
    scale: float = 1
    offset: float = 0

    @property
    def shape(self) -> tuple[int, int]:
        return shape_of(self.grid)

    def __getitem__(self, window: Window) -> NDArray[np.float64]:
        rows, columns = window
        return self.read(Tile(rows.start, columns.start, rows.stop, columns.stop))

    def read(self, tile: Tile) -> NDArray[np.float64]:
        values = self.stored(tile)
        missing = abs(values) > FLOAT_LIMIT
        for nodata in {*UNDECLARED_NODATA, self.nodata} - {None}:
            missing |= values == nodata
        values[missing] = np.nan
        if (self.scale, self.offset) != (1, 0):
            values = values * self.scale + self.offset
        return values


def _as_stored(nodata: float | None, dtype: Any) -> float | None:
    if nodata is not None and np.dtype(dtype) == np.float32 and abs(nodata) < FLOAT_LIMIT:
        return float(np.float32(nodata))
    return nodata


def pick_band(layer: Layer, bands: int) -> int:
    if layer.band is None and bands != 1:
        raise InputError(f"has {bands} bands; name the one to use with `band`")
    if layer.band is not None and layer.band > bands:
        raise InputError(f"has no band {layer.band}, only {bands}")
    return layer.band or 1


def _read_window(path: Path, band: int, masked: bool, tile: Tile) -> NDArray[np.float64]:
    try:
        with rasterio.open(path) as file:
            values = file.read(band, window=tile.ranges, out_dtype=np.float64)
            if masked:
                values[file.read_masks(band, window=tile.ranges) == 0] = np.nan
    except RasterioError as error:
        raise InputError(f"is damaged or cut short ({error.__cause__ or error})") from None
    return values


def cells_file(path: Path) -> Path:
    """ENVI shows a raster under its header's name, and GDAL wants the file beside that."""
    if path.suffix.lower() != ".hdr":
        return path
    beside = [own for own in path.parent.iterdir() if path.stem in (own.name, own.stem)]
    found = [own for own in beside if own.suffix.lower() in RAW or own.name == path.stem]
    if len(found) != 1:
        raise InputError("is only a header; name the file beside it that holds the cells")
    return found[0]


def check_whole(file: rasterio.DatasetReader) -> None:
    if file.count == 0:
        raise InputError("holds several rasters; export the one to use as a GeoTIFF")
    # In these formats GDAL reads what is missing as zeros.
    if file.driver in ("ENVI", "EHdr") and file.tags(ns="ENVI").get("file_compression") != "1":
        usual = 8 * np.dtype(file.dtypes[0]).itemsize
        bits = int(file.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", usual))
        if 8 * Path(file.name).stat().st_size < file.count * file.height * file.width * bits:
            raise InputError("is cut short; copy it again")


def open_raster_file(layer: Layer, name: str) -> Raster:
    """Reads the header alone. Raises `RasterioError` if the file is no raster."""
    with rasterio.open(path := cells_file(layer.path)) as file:
        check_whole(file)
        alpha = file.count == 2 and file.colorinterp[1] == ColorInterp.alpha
        band = pick_band(layer, file.count - alpha)
        flags = file.mask_flag_enums[band - 1]
        # A fourth band tagged as alpha is usually near infrared.
        masked = alpha if MaskFlags.alpha in flags else MaskFlags.per_dataset in flags
        nodata = file.nodatavals[band - 1] if layer.nodata is None else layer.nodata
        crs = parse_crs(layer.crs or (file.crs and file.crs.to_wkt()))
        return Raster(
            name,
            Grid(file.shape, file.transform, crs),
            _as_stored(nodata, file.dtypes[band - 1]),
            partial(_read_window, path, band, masked),
            file.scales[band - 1],
            file.offsets[band - 1],
        )


def class_titles(layer: Layer) -> dict[str, tuple[str, str]]:
    """For each code of a map that gengdi wrote, the class's label and name."""
    if not isinstance(layer.path, Path):
        return {}
    with rasterio.open(cells_file(layer.path)) as file:
        tags = file.tags(1)
    titles = {key.removeprefix(CLASS_TAG): own for key, own in tags.items() if CLASS_TAG in key}
    parts = {code: re.fullmatch(r"(\S+) \((.*)\)", own) for code, own in titles.items()}
    return {
        code: (found[1], found[2])
        if found and found[1].lstrip("0") == code.lstrip("0")
        else (titles[code],) * 2
        for code, found in parts.items()
    }


def open_data_array(layer: Layer, name: str) -> Raster:
    import rioxarray

    try:
        array = layer.path.transpose(..., layer.path.rio.y_dim, layer.path.rio.x_dim)
    except rioxarray.exceptions.RioXarrayError:
        raise InputError("needs dimensions named y and x") from None
    if array.ndim > 3:
        raise InputError(f"has {array.ndim} dimensions; select one map")
    if array.ndim == 3:
        array = array[pick_band(layer, len(array)) - 1]
    crs = parse_crs(layer.crs or (array.rio.crs and array.rio.crs.to_wkt()))
    nodata = array.rio.nodata if layer.nodata is None else layer.nodata
    return Raster(
        name,
        # Recalculated, as slicing with a step leaves the stored transform stale.
        Grid(array.shape, array.rio.transform(recalc=array.rio.x_dim in array.coords), crs),
        _as_stored(nodata, array.dtype),
        lambda tile: np.array(array[tile.window], np.float64),
        # An array that was opened with `mask_and_scale` no longer has these.
        array.attrs.get("scale_factor", 1),
        array.attrs.get("add_offset", 0),
    )
