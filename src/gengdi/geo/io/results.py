"""Reading the rasters and polygons that a run has written."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyogrio
from affine import Affine
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.errors import RasterioError

from gengdi.core import InputError
from gengdi.geo.grid import Grid, parse_crs
from gengdi.geo.io.gdal import open_dataset


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (RasterioError, DataSourceError, DataLayerError):
        raise InputError("geo.io.damaged_result", path=path) from None


def read_grid(path: Path) -> Grid:
    """Where a GIS draws a raster. One without a place hangs down from the origin."""
    with _reading(path), open_dataset(path) as file:
        transform = Affine.scale(1, -1) if file.transform.is_identity else file.transform
        return Grid(file.shape, transform, parse_crs(file.crs and file.crs.to_wkt()))


def read_cells(path: Path) -> NDArray[Any]:
    with _reading(path), open_dataset(path) as file:
        return file.read(1)


def read_features(path: Path) -> gpd.GeoDataFrame:
    # A copy is read, as pyogrio would cut the user's path at a "!".
    with _reading(path), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return pyogrio.read_dataframe(shutil.copyfile(path, Path(folder, path.name)), path.stem)
