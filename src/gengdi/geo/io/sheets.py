"""Several map sheets as one layer, a mosaic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cache
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.enums import Resampling

from gengdi.core import InputError, Notes, about, listing
from gengdi.core.text import fold
from gengdi.geo.align import aligned
from gengdi.geo.grid import Grid, extent_on, is_georeferenced, shape_of, window_of
from gengdi.geo.io.image import Image, sample_tiles
from gengdi.geo.io.raster import Raster
from gengdi.geo.nodata.background import is_fill
from gengdi.geo.resample import resampled
from gengdi.geo.vector import Vector
from gengdi.runtime.tiles import Tile

MAX_MARGIN, MAX_OVERLAP = 0.25, 0.5  # These are shares of the smaller of two sheets.
NODATA_RANK = np.int8(6)  # It ranks behind a fill value that all four corners hold.

Reader = Callable[[Tile], NDArray[Any]]


def mosaic_grid(grids: Sequence[Grid], names: Sequence[str]) -> Grid:
    """The cells of the finest sheet in the commonest CRS, extended over all sheets."""
    placed = [is_georeferenced(grid) and grid.crs is not None for grid in grids]
    if not all(map(is_georeferenced, grids)) or len(set(placed)) > 1:
        unplaced = listing(name for name, known in zip(names, placed, strict=True) if not known)
        raise InputError("geo.io.sheet_without_place", names=unplaced)
    systems = [grid.crs for grid in grids]
    first = min(grids, key=lambda grid: (-systems.count(grid.crs), abs(grid.affine.determinant)))
    extents = [astuple(extent_on(grid, first)) for grid in grids]
    tops, lefts, bottoms, rights = zip(*extents, strict=True)
    return window_of(first, Tile(min(tops), min(lefts), max(bottoms), max(rights)))


def _is_filled(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Cells that hold one common fill value in all bands."""
    fills = [value for value in pd.unique(values[0].ravel()) if is_fill(value)]
    return np.isin(values[0], fills) & (values == values[0]).all(0)


def mosaic_reader(
    readers: Sequence[Reader], grids: Sequence[Grid], grid: Grid, bands: int, dtype: Any
) -> Reader:
    """Reads band, row and column. Where sheets overlap, the first that has data wins."""
    extents = [extent_on(sheet, grid) for sheet in grids]

    @cache
    def corners(sheet: int) -> list[float]:
        extent = extents[sheet]
        cells = product((extent.top, extent.bottom - 1), (extent.left, extent.right - 1))
        return [readers[sheet](Tile(y, x, y + 1, x + 1)).flat[0] for y, x in cells]

    def rank(values: NDArray[Any], sheet: int) -> NDArray[np.int8]:
        """0 for data, and higher as a cell is more probably nodata. The lowest rank wins.

        A sheet's undeclared collar lies over its neighbour's data, which may be 0 or 128 too.
        """
        if (filled := _is_filled(values).astype(np.int8)).any():
            filled *= 1 + sum(values[0] == corner for corner in corners(sheet))
        return np.where(np.isnan(values[0]), NODATA_RANK, filled)

    def read(tile: Tile) -> NDArray[Any]:
        out, best = np.full((bands, *tile.shape), np.nan, dtype), np.full(tile.shape, NODATA_RANK)
        parts = {i: part for i, e in enumerate(extents) if not (part := tile & e).is_empty}
        for sheet, part in parts.items():
            new, window = readers[sheet](part).reshape(-1, *part.shape), part.within(tile)
            ranks = rank(new, sheet) if len(parts) > 1 else 0
            np.copyto(out[:, *window], new, where=ranks < best[window])
            best[window] = np.minimum(best[window], ranks)
        return out

    return read


def _overlaps(sheets: Sequence[Raster], share: float) -> Iterator[tuple[Raster, Raster, Grid]]:
    """The pairs that share so much of the smaller one's extent, and the cells that they share."""
    grid = mosaic_grid([sheet.grid for sheet in sheets], [sheet.name for sheet in sheets])
    extents = [extent_on(sheet.grid, grid) for sheet in sheets]
    for (one, first), (other, second) in combinations(zip(sheets, extents, strict=True), 2):
        common, smaller = first & second, min(prod(first.shape), prod(second.shape))
        if not common.is_empty and prod(common.shape) >= share * smaller:
            yield one, other, window_of(grid, common)


def lie_side_by_side(rasters: Sequence[Raster]) -> bool:
    return not any(_overlaps(rasters, MAX_MARGIN))


def _named(sheet: Raster, read: Reader) -> Reader:
    def read_named(tile: Tile) -> NDArray[Any]:
        with about(sheet.name):
            return read(tile)

    return read_named


def _refuse_same_area(sheets: Sequence[Raster]) -> None:
    """Compares their data, not extents, as a county may lie wholly in its neighbour's collar."""
    for one, other, grid in _overlaps(sheets, MAX_OVERLAP):
        tiles = sample_tiles(shape_of(grid), per_side=3)
        readers = [aligned(sheet, grid, True, Notes()) for sheet in (one, other)]
        values = [np.concatenate([read(tile).ravel() for tile in tiles]) for read in readers]
        data = [~np.isnan(cells) & ~_is_filled(cells[None]) for cells in values]
        if (data[0] & data[1]).sum() > MAX_OVERLAP * min(map(np.count_nonzero, data)):
            raise InputError("geo.io.sheets_overlap", first=one.name, second=other.name)


def raster_mosaic(sheets: Sequence[Raster], name: str, categorical: bool) -> Raster:
    _refuse_same_area(sheets)
    names = {code: text for sheet in sheets for code, text in sheet.names.items()}
    if differing := [sheet.name for sheet in sheets if sheet.names.items() - names.items()]:
        raise InputError("geo.io.sheet_codes_differ", names=listing(differing))
    first, grids = sheets[0], [sheet.grid for sheet in sheets]
    grid = mosaic_grid(grids, [sheet.name for sheet in sheets])
    # Fill values are known by the numbers as stored, so a scale that all share is applied last.
    if is_shared := len({(sheet.scale, sheet.offset) for sheet in sheets}) == 1:
        sheets = [replace(sheet, scale=1, offset=0) for sheet in sheets]
    readers = [_named(sheet, aligned(sheet, grid, categorical, Notes())) for sheet in sheets]
    read = mosaic_reader(readers, grids, grid, 1, np.float64)
    scale, offset = (first.scale, first.offset) if is_shared else (1, 0)
    return Raster(name, grid, None, lambda tile: read(tile)[0], scale, offset, names, first.is_rgb)


def image_mosaic(sheets: Sequence[Image], name: str) -> Image:
    first, grids = sheets[0], [sheet.grid for sheet in sheets]
    _refuse_same_area([sheet.band(0) for sheet in sheets])
    if differing := [sheet.name for sheet in sheets if sheet.bands != first.bands]:
        raise InputError("geo.io.sheet_bands_differ", names=listing(differing), first=first.name)
    grid = mosaic_grid(grids, [sheet.name for sheet in sheets])
    readers = [resampled(sheet, grid, Resampling.nearest).read for sheet in sheets]
    read = mosaic_reader(readers, grids, grid, len(first.bands), np.float32)
    return Image(name, grid, first.bands, read, all(sheet.is_unsigned_integer for sheet in sheets))


def vector_mosaic(sheets: Sequence[Vector], name: str) -> Vector:
    first = sheets[0]
    if len({sheet.frame.crs is None for sheet in sheets}) > 1:
        unplaced = listing(sheet.name for sheet in sheets if sheet.frame.crs is None)
        raise InputError("geo.io.sheet_without_crs", names=unplaced)
    frames = []
    for sheet in sheets:
        frame = sheet.frame.to_crs(first.frame.crs) if first.frame.crs else sheet.frame
        spelled = {field: first.field_among([fold(field)]) or field for field in sheet.fields}
        frames.append(frame.rename(columns=spelled | {frame.geometry.name: "geometry"}))
    joined = pd.concat(frames, ignore_index=True).set_geometry("geometry")
    return replace(first, name=name, frame=joined)
