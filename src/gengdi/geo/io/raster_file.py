"""Opening a raster file: its variable, its place on Earth, and the cells of a window."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from affine import Affine
from numpy.typing import DTypeLike, NDArray
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import MemoryFile

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.text import decode, fold
from gengdi.geo.grid import LONGITUDE_LATITUDE, Grid, parse_crs
from gengdi.geo.settings import Layer
from gengdi.runtime.tiles import Tile

# gengdi deals with missing georeferencing itself, and says what it did.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

RAW = {".dat", ".img", ".bil", ".bip", ".bsq", ".flt", ".raw", ".bin"}
HDF4_SIGNATURE = b"\x0e\x03\x13\x01"
LONGITUDE_TAG = re.compile(r"^(lon|longitude)#|#units=degrees?_?e(ast)?$", re.IGNORECASE)
SOURCE_FILE = re.compile(rb"<SourceFilename.*?</SourceFilename>")

Dataset = Path | str
"""What GDAL opens: a file, one of its variables, or the text of a VRT."""


def beside(path: Path, *suffixes: str) -> Path | None:
    """The sidecar with this ending, after the file's name or its stem, in any letter case."""
    wanted = [(base + suffix).lower() for suffix in suffixes for base in (path.name, path.stem)]
    found = {file.name.lower(): file for file in path.parent.iterdir()}
    return next((found[name] for name in wanted if name in found), None)


def cells_file(path: Path) -> Path:
    """ENVI shows a raster under its header's name, and GDAL wants the file beside that."""
    if path.suffix.lower() != ".hdr":
        return path
    near = [file for file in path.parent.iterdir() if path.stem in (file.name, file.stem)]
    found = [file for file in near if file.suffix.lower() in RAW or file.name == path.stem]
    if len(found) != 1:
        raise InputError("is only a header; name the file beside it that holds the cells")
    return found[0]


def as_vrt(dataset: Dataset) -> str:
    """All that GDAL knows of a raster, as XML. Its texts keep the file's encoding until here."""
    if str(dataset).startswith("<"):
        return str(dataset)
    with MemoryFile(ext=".vrt") as memory:
        rasterio.shutil.copy(dataset, memory.name, driver="VRT")
        xml = memory.read()
    # Paths are in UTF-8, whatever the encoding of the rest.
    paths = iter(SOURCE_FILE.findall(xml))
    text = str(decode(SOURCE_FILE.sub(b"<SourceFilename/>", xml)))
    return re.sub("<SourceFilename/>", lambda _: next(paths).decode(), text)


def _variable(file: rasterio.DatasetReader, wanted: str | None) -> str:
    variables = {PurePath(name.rpartition(":")[2]).name: name for name in file.subdatasets}
    maps = [name for name in variables if not name.endswith(("bnds", "bounds"))]
    chosen = [name for name in variables if fold(name) == fold(wanted)] if wanted else maps
    if len(chosen) != 1:
        fault = f"none is {wanted!r}" if wanted else "name one with `layer`"
        raise InputError(f"holds the rasters {listing(maps, 30)}; {fault}")
    return variables[chosen[0]]


def _check_length(path: Path, file: rasterio.DatasetReader) -> None:
    """In these formats GDAL reads what is missing as zeros."""
    if file.driver in ("ENVI", "EHdr") and file.tags(ns="ENVI").get("file_compression") != "1":
        usual = 8 * np.dtype(file.dtypes[0]).itemsize
        bits = int(file.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", usual))
        if 8 * path.stat().st_size < file.count * file.height * file.width * bits:
            raise InputError("is cut short; copy it again")


def find_dataset(layer: Layer) -> Dataset:
    """Raises `RasterioError` if the file is no raster."""
    path = cells_file(layer.path)
    if path.is_file():
        with path.open("rb") as stream:
            if stream.read(4) == HDF4_SIGNATURE:
                raise InputError(
                    "is in HDF4, which gengdi cannot read. Export the layer to use as a GeoTIFF, "
                    "with QGIS, ArcGIS or ENVI"
                )
    if path.suffix.lower() == ".vrt" and decode(path.read_bytes()).encoding != "utf_8":
        raise InputError("is not in UTF-8, so GDAL cannot find the files that it names. Save it so")
    try:
        with rasterio.open(path) as file:
            if file.count == 0 or (layer.layer and file.subdatasets):
                return _variable(file, layer.layer)
            name = file.tags(1).get("NETCDF_VARNAME")
            if layer.layer and fold(layer.layer) != fold(name or ""):
                raise InputError(f"holds one raster, {name or 'with no name'}; remove `layer`")
            _check_length(path, file)
            _ = file.descriptions
    except UnicodeDecodeError:  # rasterio takes every text in a header for UTF-8
        return as_vrt(path)
    return path


def _sidecar_crs(path: Path) -> pyproj.CRS | None:
    if (prj := beside(path, ".prj")) is None:
        return None
    try:
        text = str(decode(prj.read_bytes()))
        # PROJ does not read ArcInfo's old form, so the rules for a missing CRS apply.
        return None if text.startswith("Projection") else parse_crs(text)
    except InputError:
        raise InputError(
            f'{prj.name} beside it holds no known coordinate system; state it with crs = "EPSG:…"'
        ) from None


def grid_of(file: rasterio.DatasetReader, layer: Layer) -> Grid:
    crs, transform = parse_crs(layer.crs or (file.crs and file.crs.to_wkt())), file.transform
    tags = (f"{key}={value}" for key, value in file.tags().items())
    if not transform.is_identity and any(map(LONGITUDE_TAG.search, tags)):
        west, south, east, north = np.abs(file.bounds)
        if max(west, south, east, north) <= 361:
            crs = crs or LONGITUDE_LATITUDE
            if max(south, north) > 91:  # the file has a row per longitude
                transform = Affine(0, 1, 0, 1, 0, 0) @ transform
    if crs is None and not transform.is_identity:
        crs = _sidecar_crs(layer.path)
    return Grid(file.shape, transform, crs)


def read_bands(
    dataset: Dataset, bands: Sequence[int], dtype: DTypeLike, masked: bool, tile: Tile
) -> NDArray[Any]:
    """Band, row and column, as stored. With `masked`, NaN where the file's mask is closed."""
    try:
        with rasterio.open(dataset) as file:
            # One call is quicker, but rasterio refuses it for a VRT of mixed types.
            groups = [bands] if len(set(file.dtypes)) == 1 else [[band] for band in bands]
            parts = [
                file.read(list(group), window=tile.ranges, out_dtype=dtype) for group in groups
            ]
            values = parts[0] if len(parts) == 1 else np.vstack(parts)
            if masked:
                values[:, file.read_masks(bands[0], window=tile.ranges) == 0] = np.nan
    except RasterioError as error:
        raise InputError(f"is damaged or cut short ({error.__cause__ or error})") from None
    return values
