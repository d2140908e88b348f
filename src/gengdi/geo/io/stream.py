"""Writing rasters and polygons that need not fit in memory."""

import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
import rasterio
import rasterio.features
import rasterio.shutil
import shapely
from affine import Affine
from numpy.typing import DTypeLike, NDArray
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from gengdi.core import Message, Text
from gengdi.geo.grid import Grid, shape_of, to_map
from gengdi.geo.io.gdal import create_dataset, limited_cache, open_dataset
from gengdi.geo.io.write import describe_classes, georeferencing, to_geo_frame, write_layer
from gengdi.runtime import threads
from gengdi.runtime.disk import draft_folder, move, writing_temporary
from gengdi.runtime.tiles import Cells, Tile, map_tiles

WRITE_SHAPE = (512, 2048)
CACHE_BYTES = 200 * 2**20  # GDAL's default grows with the machine's memory.
MAX_THREADS = 8
STRIP_CELLS = 2**23


@dataclass(frozen=True)
class Layout:
    """How a raster is stored: its type, its bands' names, and its classes' colours and names."""

    dtype: DTypeLike
    nodata: float
    bands: Sequence[str] = ("",)
    scale: float = 1
    colours: Mapping[int, str] | None = None
    names: Mapping[int, str] | None = None
    tags: Mapping[str, str] = field(default_factory=dict)


def _write_draft(
    path: Path, read: Callable[[Tile], NDArray[Any]], grid: Grid, layout: Layout, label: Text | None
) -> list[int]:
    """Returns each tile's checksum."""
    profile = {"count": len(layout.bands), "dtype": layout.dtype, "nodata": layout.nodata}
    storage = {"tiled": True, "blockxsize": 512, "blockysize": 512, "bigtiff": "yes"}
    storage |= {"compress": "zstd", "zstd_level": 1}
    if not layout.colours:
        storage["photometric"] = "minisblack"
    with create_dataset(path, "GTiff", **georeferencing(grid), **profile, **storage) as file:
        describe_classes(file, layout.colours, layout.names)
        file.descriptions, file.scales = layout.bands, [layout.scale] * file.count
        file.update_tags(**layout.tags)

        def fetch(tile: Tile) -> tuple[NDArray[Any], int]:
            values = np.ascontiguousarray(read(tile), layout.dtype).reshape(-1, *tile.shape)
            return values, zlib.crc32(values.data)

        def write(tile: Tile, fetched: tuple[NDArray[Any], int]) -> int:
            file.write(fetched[0], window=tile.ranges)
            return fetched[1]

        options = {"label": label, "max_threads": MAX_THREADS, "on_cluster": bool(label)}
        return map_tiles(fetch, shape_of(grid), tile_shape=WRITE_SHAPE, take=write, **options)


def write_tiles(
    path: Path,
    read: Callable[[Tile], NDArray[Any]],
    grid: Grid,
    layout: Layout,
    label: Text | None = None,
) -> None:
    """A cloud-optimised GeoTIFF. It is read back, as GDAL may not report a full disk.

    A `label` marks long work, which is shown and may go to a cluster.
    """

    def checksum(tile: Tile) -> int:
        with open_dataset(finished) as file:
            return zlib.crc32(file.read(window=tile.ranges).data)

    options = {"driver": "COG", "compress": "deflate", "level": 1, "bigtiff": "if_safer"}
    options |= {"overview_resampling": "nearest" if layout.names else "average"}
    options |= {"predictor": "no" if layout.names else "yes", "num_threads": threads.count()}
    with draft_folder(path.parent) as folder, limited_cache(CACHE_BYTES):
        draft, finished = Path(folder, "draft.tif"), Path(folder, "whole.tif")
        try:
            written = _write_draft(draft, read, grid, layout, label)
            rasterio.shutil.copy(draft, finished, **options)
            is_intact = written == map_tiles(checksum, shape_of(grid), tile_shape=WRITE_SHAPE)
        except (RasterioError, CPLE_BaseError):
            is_intact = False
        if not is_intact:
            raise OSError(Message("geo.io.written_in_part", name=path.name))
        move(finished, path)


def _patches(cells: Cells, wanted: Sequence[int], strip: Tile) -> pd.DataFrame:
    """A strip's patches, in columns and rows, which are whole numbers and so join exactly."""
    values = cells[strip.window]
    shift = Affine.translation(0, strip.top)
    shapes = rasterio.features.shapes(values, np.isin(values, wanted), transform=shift)
    rows = [(int(value), shapely.geometry.shape(shape)) for shape, value in shapes]
    return pd.DataFrame(rows, columns=["value", "shape"])


def write_patches(
    path: Path,
    cells: Cells,
    grid: Grid,
    wanted: Sequence[int],
    describe: Callable[[NDArray[np.intp], NDArray[Any]], pd.DataFrame],
) -> None:
    """A GeoPackage of the connected patches of the wanted values.

    `describe` gives their attributes, from their values and their shapes in columns and rows.
    """
    # The file is built in a temporary folder, as pyogrio would cut the user's path at a "!".
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for values, shapes in _whole_patches(cells, wanted, *shape_of(grid)):
            placed = shapely.transform(
                shapes, lambda x, y: to_map(grid, y, x, None), interleaved=False
            )
            frame = to_geo_frame(describe(values, shapes), placed, grid)
            with writing_temporary():
                _append(Path(folder, path.name), frame)
        shutil.copyfile(Path(folder, path.name), path)


def _whole_patches(
    cells: Cells, wanted: Sequence[int], height: int, width: int
) -> Iterator[tuple[NDArray[np.intp], NDArray[Any]]]:
    """For each strip, the values and shapes of the patches that end in it."""
    unfinished: list[tuple[int, shapely.Geometry]] = []
    for top in range(0, height, step := max(STRIP_CELLS // width, 1)):
        strip = Tile(top, 0, top + step, width).clipped((height, width))
        in_strip = _patches(cells, wanted, strip)
        continuing = shapely.bounds(in_strip["shape"].to_numpy())[:, 1] == top
        pieces = unfinished + list(in_strip[continuing].itertuples(index=False, name=None))
        patches = list(in_strip[~continuing].itertuples(index=False, name=None))
        for value in wanted:
            joined = shapely.union_all([shape for code, shape in pieces if code == value])
            patches += [(value, part) for part in shapely.get_parts(joined)]
        ends = [strip.bottom == height or shape.bounds[3] < strip.bottom for _, shape in patches]
        unfinished = [patch for patch, ended in zip(patches, ends, strict=True) if not ended]
        finished = [patch for patch, ended in zip(patches, ends, strict=True) if ended]
        values = np.array([value for value, _ in finished], np.intp)
        yield values, np.array([shape for _, shape in finished], object)


def _append(path: Path, frame: Any) -> None:
    try:
        write_layer(path, frame, layer=path.stem, geometry_type="Polygon", append=path.exists())
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(Message("geo.io.not_written", name=path.name, cause=error)) from None
