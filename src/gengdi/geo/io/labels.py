"""Labels of an image's pixels, from a raster, polygons or points, a tile at a time."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from gengdi.core import InputError, Message, Notes, listing
from gengdi.core.text import BLANKS, fold
from gengdi.geo.align import READ_SHAPE, CategoricalLayer, TileReader, aligned
from gengdi.geo.crs.point_checks import Extent, locate
from gengdi.geo.grid import Grid, shape_of
from gengdi.geo.io.layers import OpenedLayer, files_of, open_layer
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.points import read_points
from gengdi.geo.io.tables.table import SPREADSHEETS
from gengdi.geo.io.vector_file import has_shapes, is_vector_table
from gengdi.geo.legend import MAX_CLASSES
from gengdi.geo.nodata.background import (
    DeclaredCodes,
    is_fill_code,
    nodata_codes,
    unnamed_code_error,
)
from gengdi.geo.nodata.placement import Overview
from gengdi.geo.nodata.undeclared import note_nodata
from gengdi.geo.settings import Layer
from gengdi.geo.vector import Vector, outline_of, tile_burner
from gengdi.runtime.tiles import Tile, map_tiles

BLOCK_SIDE = 256
TABLE_SUFFIXES = {".csv", ".txt", ".tsv", *SPREADSHEETS}
DEFAULT_FIELDS = (
    *("class", "label", "crop", "class_name", "classname", "class_id", "classvalue"),
    *("类别", "作物", "作物类型", "地类", "类型"),
)
MAX_ZERO_SHARE = 0.8  # If more of the pixels are 0, it may mean unlabelled.


@dataclass(frozen=True)
class Labels:
    read: TileReader
    """Gives a number for each pixel's label, and NaN where there is none."""
    texts: dict[float, str]
    """The label behind each number that falls on the grid. Any other number is no label."""
    sheets: dict[Tile, Counter[float]]
    """The pixels per number in each block of 256 by 256 that has any."""
    names: dict[str, str]
    """The class names in a raster's file, by code."""

    def by_name(self, known: Collection[str]) -> "Labels":
        """These labels with class names in place of codes, which may differ between files."""
        names = {code: name for code, name in self.names.items() if fold(name) in map(fold, known)}
        return replace(self, texts={n: names.get(text, text) for n, text in self.texts.items()})


def open_labels(layer: Layer, name: str, grid: Grid, notes: Notes) -> OpenedLayer:
    """A table with coordinates becomes a layer of points."""
    if layer.paths:
        first = files_of(layer)[0]
        is_table = first.suffix.lower() in TABLE_SUFFIXES and not is_vector_table(first)
    else:
        is_table = isinstance(layer.path, pd.DataFrame) and not has_shapes(layer.path)
    if not is_table:
        return open_layer(layer, name, notes, has_classes=True)
    points = read_points(layer, name, (None, None), None, DEFAULT_FIELDS)
    extent = Extent.of_grid(Message("geo.io.the_image"), grid)
    points = locate(points, [extent], notes, has_axis_keys=False)
    columns = {
        header: points.labels(column)
        for column, header in enumerate(points.table.headers)
        if header and column not in (points.axes or ())
    }
    shapes = gpd.GeoSeries(points.geometry, crs=points.crs)
    if missing := listing(points.rows[~points.placed]):
        notes.add("geo.io.rows_without_coordinates", name=name, rows=missing)
    return Vector(name, gpd.GeoDataFrame(columns, geometry=shapes)[points.placed])


def is_blank(label: object) -> bool:
    return fold(label) in {*BLANKS, "-9999"}


def label_field(fields: Collection[str], stated: str | None) -> str | None:
    defaults = [name for default in DEFAULT_FIELDS for name in fields if fold(name) == default]
    candidates = defaults or list(fields)
    return stated or (candidates[0] if len(candidates) == 1 else None)


def _from_vector(
    vector: Vector, field: str | None, grid: Grid, notes: Notes
) -> tuple[TileReader, list[str]]:
    labels, shapes = vector.labels(label_field(vector.fields, field)), vector.shapes_on(grid)
    labels = labels.mask(labels.map(is_blank))
    outside = ~shapes.intersects(outline_of(grid))
    if count := labels.isna().sum():
        notes.add("geo.io.shapes_without_class", name=vector.name, count=count, total=len(labels))
    if count := (outside & labels.notna()).sum():
        notes.add("geo.io.shapes_outside", name=vector.name, count=count, total=len(labels))
    # The smaller of two shapes wins. One too small to hold a pixel's centre still gets a pixel.
    used = shapes[labels.notna() & ~outside]
    order = np.argsort(-np.tile(shapely.area(used.to_numpy()), 2), kind="stable")
    used = pd.concat([used.representative_point(), used]).iloc[order]
    numbers, texts = pd.factorize(labels[used.index])
    return tile_burner(used, numbers.astype(np.float64), grid, np.nan), list(texts)


def _count_blocks(
    read: TileReader, grid: Grid, name: str, overview: Overview
) -> dict[Tile, Counter[float]]:
    """The pixels per label in each block that has any. Fills `overview` in the same pass."""

    def count(tile: Tile) -> dict[Tile, Counter[float]]:
        values, blocks = read(tile), {}
        overview.take(tile, values)
        for left in range(tile.left, tile.right, BLOCK_SIDE):
            block = tile & Tile(tile.top, left, tile.bottom, left + BLOCK_SIDE)
            cells = values[block.within(tile)]
            numbers, counts = np.unique_counts(cells[~np.isnan(cells)])
            if len(numbers) > MAX_CLASSES or (numbers != numbers.round()).any():
                shown = listing(numbers[1:4])
                raise InputError("geo.io.labels_not_classes", values=shown, limit=MAX_CLASSES)
            if len(numbers):
                blocks[block] = Counter(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))
        return blocks

    label = Message("geo.io.reading", name=name)
    by_tile = map_tiles(count, shape_of(grid), label=label, tile_shape=READ_SHAPE)
    return {block: counts for blocks in by_tile for block, counts in blocks.items()}


def _unlabelled(
    raster: Raster, coded: CategoricalLayer, pixels: dict[str, int], named: Collection[str]
) -> set[str]:
    """The codes of a raster that mean no label."""
    blank = raster.unclassified.difference(named)
    if len(codes := set(pixels) - blank) < 3 or raster.nodata_is_known:
        return blank
    names = raster.class_names
    # 0, or a class called background, is all other land if something else marks the unlabelled.
    rest = {code for code, name in names.items() if fold(name) in ("background", "背景")}
    is_marked = raster.nodata is not None or any(
        code not in ("0", *named) and is_fill_code(code) for code in codes
    )
    rest |= {"0"} if is_marked or blank else set()
    named = {*named, *(set(names) - rest)}
    blank |= set(nodata_codes([coded.without(blank)], DeclaredCodes(named, rest)))
    unnamed = codes - blank - named
    share = pixels.get("0", 0) / sum(pixels.values())
    if "0" in unnamed and raster.nodata is None and share > MAX_ZERO_SHARE:
        raise InputError("geo.io.mostly_zero", share=share)
    if len(unnamed) == 1 and len(codes & named) > 1 and not unnamed <= rest:
        raise unnamed_code_error(list(unnamed), "`classes`")
    return blank


def read_labels(
    opened: OpenedLayer, layer: Layer, grid: Grid, named: Collection[str], notes: Notes
) -> Labels:
    """`named` are the codes that the project calls classes."""
    if isinstance(opened, Raster):
        read, shape_labels = aligned(opened, grid, True, notes), list[str]()
    else:
        read, shape_labels = _from_vector(opened, layer.field, grid, notes)
    overview = Overview(shape_of(grid))
    blocks, pixels = _count_blocks(read, grid, opened.name, overview), Counter[float]()
    for counts in blocks.values():
        pixels.update(counts)
    if not pixels:
        raise InputError("geo.io.no_label_on_image")
    numbers = sorted(pixels)
    if not isinstance(opened, Raster):
        return Labels(read, {number: shape_labels[int(number)] for number in numbers}, blocks, {})
    texts = dict(zip(numbers, opened.labels(numbers), strict=True))
    coded = overview.coded(numbers, list(texts.values()))
    blank = _unlabelled(opened, coded, {texts[n]: pixels[n] for n in numbers}, named)
    note_nodata(opened.name, [text for text in texts.values() if text in blank], "`classes`", notes)
    kept = {number: text for number, text in texts.items() if text not in blank}
    return Labels(read, kept, blocks, opened.class_names)
