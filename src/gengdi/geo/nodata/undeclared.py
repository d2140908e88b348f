"""A layer without the nodata that its file does not declare."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gengdi.core.arrays import Floats
from gengdi.core.messages import Text, listing
from gengdi.core.notes import Notes
from gengdi.core.text import as_label
from gengdi.geo.align import READ_SHAPE
from gengdi.geo.grid import Grid, Points, extent_on, to_grid
from gengdi.geo.io.image import Bands, Image, glimpses
from gengdi.geo.io.raster import Raster
from gengdi.geo.nodata.background import (
    MIN_OUTLINE_SHARE,
    Naming,
    is_extreme_fill,
    is_fill,
    nodata_codes,
    quantity_collar,
)
from gengdi.geo.nodata.placement import Mask, Overview
from gengdi.runtime.tiles import Tile, map_jobs, map_tiles

MAX_PLACES = 64  # along each side
EDGE_SIDE = 64
MAX_CATEGORIES = 60_000


def places_in(area: Mask) -> Points:
    """The rows and columns of some cell centres of a study area."""
    step = -(-max(area.shape) // MAX_PLACES)
    rows, columns = np.nonzero(area[::step, ::step])
    return step * rows + 0.5, step * columns + 0.5


def note_nodata(name: Text, labels: Collection[str], key: Text, notes: Notes) -> None:
    if labels:
        notes.add("geo.nodata.taken_for_nodata", name=name, codes=listing(labels), key=key)


def _scan(raster: Raster) -> tuple[Overview, list[float]]:
    """An overview, and in ascending order the few lowest and highest values."""
    overview = Overview(raster.shape)

    def scan(tile: Tile) -> list[float]:
        overview.take(tile, values := raster.read(tile))
        extremes: list[float] = []
        while (values := values[~np.isnan(values)]).size and len(extremes) < 6:
            extremes += (found := [values.min(), values.max()])
            if not any(value <= -99 or (value and is_fill(value)) for value in found):
                break
            values[np.isin(values, found)] = np.nan
        return extremes

    found = map_tiles(scan, raster.shape, label=f"Reading {raster.name}", tile_shape=READ_SHAPE)
    return overview, sorted({value for extremes in found for value in extremes})


def _extreme_fills(values: list[float]) -> list[float]:
    """Each is judged by the range of the values that are no fill values themselves."""
    plain = [value for value in values if abs(value) < 99 or not is_fill(value)]
    if len(plain) > 2 and is_extreme_fill(plain[0], plain[1], plain[-1]):
        plain = plain[1:]
    return [value for value in values if plain and is_extreme_fill(value, plain[0], plain[-1])]


def _category_fills(overview: Overview) -> list[float]:
    codes = np.unique(overview.values[~np.isnan(overview.values)]).tolist()
    if len(codes) > MAX_CATEGORIES:
        return []
    coded = overview.coded(codes, list(map(as_label, codes)))
    return [float(code) for code in nodata_codes([coded], Naming(is_numbering=True))]


def without_background(
    raster: Raster, grid: Grid, places: Points, categorical: bool, notes: Notes
) -> Raster:
    """Judged where it covers the grid. `places` are rows and columns of the study area on that."""
    part = extent_on(grid, raster.grid, margin=3).clipped(raster.shape)
    if part.is_empty or raster.is_all_data:
        return raster
    stored = replace(raster, scale=1, offset=0).cut(part)
    overview, extremes = _scan(stored)
    fills = _category_fills(overview) if categorical else _extreme_fills(extremes)
    cells, step = overview.values, overview.step
    collar = (
        None if categorical else quantity_collar(np.where(np.isin(cells, fills), np.nan, cells))
    )
    value, outer = collar or (np.nan, None)
    fills += [value] if collar else []

    # 0 is no background if it is most of what the project studies.
    if 0 in fills and len(places[0]):
        at = np.nan_to_num(to_grid(grid, *places, stored.grid), posinf=0, neginf=0) // step
        rows, columns = (np.clip(at[axis], 0, cells.shape[axis] - 1).astype(int) for axis in (0, 1))
        fills = [fill for fill in fills if fill or (cells[rows, columns] == 0).mean() <= 0.5]
    for fill in fills:
        notes.add(
            f"{raster.name} does not declare {fill:g} as nodata, but it lies like a background and "
            "is taken for one. If it is a real value, set nodata = nan for this layer.",
            f"{raster.name} 未把 {fill:g} 声明为无数据值，但其分布如同背景，按无数据处理。"
            "若它是真实数值，请为该图层设置 nodata = nan。",
        )
    near = None if outer is None else overview.spread(outer)

    def read(tile: Tile) -> Floats:
        missing = np.isin(values := raster.stored(tile), fills)
        if near:  # inside the region, the collar's value is a real one
            missing &= near(tile.moved(-part.top, -part.left)) | (values != value)
        return np.where(missing, np.nan, values)

    return replace(raster, stored=read if fills else raster.stored, is_all_data=True)


def _outermost(image: Image, tiles: list[Tile]) -> tuple[Bands, bool]:
    """The tiles' pixels that lie at the edge or beside nodata, and whether they hold nodata."""

    def of_tile(tile: Tile) -> tuple[Bands, bool]:
        missing = np.isnan((values := image.around(tile.grown(1)))[0])
        outermost = ndimage.binary_dilation(missing) & ~missing
        return values[:, outermost], bool(missing[1:-1, 1:-1].any())

    pixels, have_nodata = zip(*map_jobs(of_tile, tiles), strict=True)
    return np.hstack(pixels), any(have_nodata)


def without_collar(image: Image, notes: Notes) -> Image:
    """A collar has one value in all bands, as real pixels seldom have. Few pixels are read."""
    tops, lefts = ({0, n // 2, max(n - EDGE_SIDE, 0)} for n in image.shape)
    edges = [
        Tile(t, x, t + EDGE_SIDE, x + EDGE_SIDE).clipped(image.shape) for t in tops for x in lefts
    ]
    pixels, has_nodata = _outermost(image, edges)
    if has_nodata:
        pixels = np.hstack([pixels, _outermost(image, glimpses(image.shape, most=4))[0]])
    counts = Counter(pixels[0, (pixels == pixels[0]).all(0)].tolist())
    # In a grey image every pixel has one value in all bands, so that says nothing.
    is_grey = len(counts) > 2 and counts.total() == pixels.shape[1]
    if len(image.bands) > 2 and not is_grey:
        fills = [value for value, n in counts.items() if n >= MIN_OUTLINE_SHARE * pixels.shape[1]]
    else:
        fills = [
            value for value, n in counts.items() if n >= pixels.shape[1] / 2 and is_fill(value)
        ]
    for fill in fills:
        notes.add(
            f"{image.name} has a collar of {fill:g} in all bands, which is taken for nodata.",
            f"{image.name} 的边缘在各波段均为 {fill:g}，按无数据处理。",
        )

    def read(tile: Tile) -> NDArray[np.float32]:
        values = image.read(tile)
        values[:, np.isin(values[0], fills) & (values == values[0]).all(0)] = np.nan
        return values

    return replace(image, read=read) if fills else image
