"""Reading a Sentinel-2 band file, on disk or in a zip file, without decoding a block twice.

JPEG 2000 is slow to decode, and a window of any size costs the whole blocks that it touches.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from uuid import UUID, uuid4

import numpy as np
from numpy.typing import NDArray
from rasterio.errors import RasterioError

from gengdi.core import InputError, about
from gengdi.core.arrays import Bands
from gengdi.geo.grid import Grid, parse_crs
from gengdi.geo.io.gdal import open_dataset
from gengdi.geo.io.image import Image
from gengdi.geo.io.raster_file import read_bands
from gengdi.runtime.tiles import Shape, Tile

MAX_BLOCKS = 128  # At 2 MB each, these hold one row of blocks of ten bands.
MAX_BLOCK_SIDE = 1024


@dataclass(frozen=True)
class _Reader:
    source: str
    shape: Shape
    block: Shape
    cache_token: UUID = field(default_factory=uuid4)
    """Keeps the blocks of a file apart from those of its earlier versions."""

    def __call__(self, tile: Tile) -> Bands:
        out, (height, width) = np.empty((1, *tile.shape), np.float32), self.block
        for top in range(tile.top // height * height, tile.bottom, height):
            for left in range(tile.left // width * width, tile.right, width):
                block = Tile(top, left, top + height, left + width).clipped(self.shape)
                part = tile & block
                out[:, *part.within(tile)] = _decoded(self, block)[:, *part.within(block)]
        return out


@lru_cache(MAX_BLOCKS)
def _decoded(reader: _Reader, block: Tile) -> NDArray[np.uint16]:
    with about(PurePath(reader.source).name):
        return read_bands(reader.source, [1], np.uint16, False, block)


def open_band_file(source: str, crs: str | None) -> Image:
    """`source` is a path as GDAL takes it. The values are as stored, with 0 for nodata."""
    try:
        with open_dataset(source) as file:
            grid = Grid(file.shape, file.transform, parse_crs(crs or (file.crs and file.crs.wkt)))
            height, width = (min(side, MAX_BLOCK_SIDE) for side in file.block_shapes[0])
            reader = _Reader(source, file.shape, (height, width))
    except RasterioError:
        raise InputError("geo.io.damaged") from None
    return Image(PurePath(source).name, grid, ("",), reader, is_unsigned_integer=True)
