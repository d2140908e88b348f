"""Labels of an image's pixels, from a raster, polygons or points, a tile at a time."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import BLANKS, fold
from gengdi.geo.align import READ_SHAPE, Coded, TileReader, aligned
from gengdi.geo.crs.point_checks import Extent, locate
from gengdi.geo.grid import Grid, shape_of
from gengdi.geo.io.layers import Opened, files_of, open_layer
from gengdi.geo.io.raster import Raster
from gengdi.geo.io.tables.points import read_points
from gengdi.geo.io.tables.table import SPREADSHEETS
from gengdi.geo.io.vector_file import is_vector_table
from gengdi.geo.legend import MAX_CLASSES
from gengdi.geo.nodata.background import Naming, is_fill_code, nodata_codes, unnamed_code
from gengdi.geo.nodata.placement import Overview
from gengdi.geo.nodata.undeclared import note_nodata
from gengdi.geo.outlines import outline_of
from gengdi.geo.settings import Layer
from gengdi.geo.vector import Vector, tile_burner
from gengdi.runtime.tiles import Tile, map_tiles

SHEET = 256
TABLES = {".csv", ".txt", ".tsv", *SPREADSHEETS}
DEFAULT_FIELDS = (
    *("class", "label", "crop", "class_name", "classname", "class_id", "classvalue"),
    *("类别", "作物", "作物类型", "地类", "类型"),
)
MOSTLY = 0.8


@dataclass(frozen=True)
class Labels:
    read: TileReader
    """Numbers that stand for labels; NaN where there is none."""
    texts: dict[float, str]
    """The label behind each number that falls on the grid. Any other number is no label."""
    sheets: dict[Tile, Counter[float]]
    """The pixels per number in each square of 256 that has any."""
    names: dict[str, str]
    """What a raster's file calls its codes."""

    def by_name(self, known: Collection[str]) -> "Labels":
        """With names in place of the codes, for classes that another file may code otherwise."""
        names = {code: name for code, name in self.names.items() if fold(name) in map(fold, known)}
        return replace(self, texts={n: names.get(text, text) for n, text in self.texts.items()})


def open_labels(layer: Layer, name: str, grid: Grid, notes: Notes) -> Opened:
    """A table with coordinates becomes a layer of points."""
    if layer.paths:
        first = files_of(layer)[0]
        is_table = first.suffix.lower() in TABLES and not is_vector_table(first)
    else:
        is_table = isinstance(layer.path, pd.DataFrame) and not hasattr(layer.path, "crs")
    if not is_table:
        return open_layer(layer, name, notes, has_classes=True)
    points = read_points(layer, name, (None, None), None, DEFAULT_FIELDS)
    points = locate(points, [Extent.of_grid("the image", grid)], notes, has_axis_keys=False)
    columns = {
        header: points.labels(column)
        for column, header in enumerate(points.table.headers)
        if header and column not in (points.axes or ())
    }
    shapes = gpd.GeoSeries(points.geometry, crs=points.crs)
    if missing := listing(points.rows[~points.placed]):
        notes.add(
            f"{name}: rows without coordinates are left out: {missing}.",
            f"{name}：以下各行没有坐标，未使用：{missing}。",
        )
    return Vector(name, gpd.GeoDataFrame(columns, geometry=shapes)[points.placed])


def is_blank(label: object) -> bool:
    return fold(label) in {*BLANKS, "-9999"}


def label_field(fields: Collection[str], stated: str | None) -> str | None:
    usual = [name for own in DEFAULT_FIELDS for name in fields if fold(name) == own] or list(fields)
    return stated or (usual[0] if len(usual) == 1 else None)


def _from_vector(
    vector: Vector, field: str | None, grid: Grid, notes: Notes
) -> tuple[TileReader, list[str]]:
    labels, shapes = vector.labels(label_field(vector.fields, field)), vector.shapes_on(grid)
    labels = labels.mask(labels.map(is_blank))
    outside = ~shapes.intersects(outline_of(grid))
    for count, english, chinese in (
        (labels.isna().sum(), "have no class", "没有类别"),
        ((outside & labels.notna()).sum(), "lie outside the image", "位于影像之外"),
    ):
        if count:
            notes.add(
                f"{vector.name}: {count} of {len(labels)} shapes {english}, and are left out.",
                f"{vector.name}：{len(labels)} 个图形中有 {count} 个{chinese}，未使用。",
            )
    # The smaller of two shapes wins. One too small to hold a pixel's centre still gets a pixel.
    used = shapes[labels.notna() & ~outside]
    order = np.argsort(-np.tile(shapely.area(used.to_numpy()), 2), kind="stable")
    used = pd.concat([used.representative_point(), used]).iloc[order]
    numbers, texts = pd.factorize(labels[used.index])
    return tile_burner(used, numbers.astype(np.float64), grid, np.nan), list(texts)


def count_sheets(
    read: TileReader, grid: Grid, name: str, overview: Overview
) -> dict[Tile, Counter[float]]:
    def count(tile: Tile) -> list[tuple[Tile, Counter[float]]]:
        values, found = read(tile), []
        overview.take(tile, values)
        for left in range(0, values.shape[1], SHEET):
            own = values[:, left : left + SHEET]
            numbers, counts = np.unique_counts(own[~np.isnan(own)])
            if len(numbers) > MAX_CLASSES or (numbers != numbers.round()).any():
                raise InputError(
                    f"holds values such as {listing(numbers[1:4])}, and classes are up to "
                    f"{MAX_CLASSES} whole numbers. It may be an image, or interpolated"
                )
            if len(numbers):
                sheet = Tile(
                    tile.top, tile.left + left, tile.bottom, tile.left + left + own.shape[1]
                )
                found.append(
                    (sheet, Counter(dict(zip(numbers.tolist(), counts.tolist(), strict=True))))
                )
        return found

    found = map_tiles(count, shape_of(grid), label=f"Reading {name}", tile_shape=READ_SHAPE)
    return {sheet: counts for own in found for sheet, counts in own}


def _unlabelled(
    raster: Raster, coded: Coded, pixels: dict[str, int], named: Collection[str]
) -> set[str]:
    """The codes of a raster that mean no label."""
    blank = raster.unclassified.difference(named)
    if len(codes := set(pixels) - blank) < 3 or raster.is_all_data:
        return blank
    names = raster.class_names
    # 0, or a class called background, is all other land if something else marks the unlabelled.
    rest = {code for code, name in names.items() if fold(name) in ("background", "背景")}
    is_marked = raster.nodata is not None or any(
        code not in ("0", *named) and is_fill_code(code) for code in codes
    )
    rest |= {"0"} if is_marked or blank else set()
    named = {*named, *(set(names) - rest)}
    blank |= set(nodata_codes([coded.without(blank)], Naming(named, rest)))
    unnamed = codes - blank - named
    if (
        "0" in unnamed
        and raster.nodata is None
        and (share := pixels["0"] / sum(pixels.values())) > MOSTLY
    ):
        raise InputError(
            f"is {share:.0%} 0, which may mean unlabelled. If so, give it as "
            "{ path = …, nodata = 0 }; if 0 is a class, name it in `classes`, or give nodata = nan"
        )
    if len(unnamed) == 1 and len(codes & named) > 1 and not unnamed <= rest:
        raise unnamed_code(list(unnamed), "`classes`")
    return blank


def read_labels(
    opened: Opened, layer: Layer, grid: Grid, named: Collection[str], notes: Notes
) -> Labels:
    """`named` are the codes that the project calls classes."""
    if isinstance(opened, Raster):
        read, found = aligned(opened, grid, True, notes), list[str]()
    else:
        read, found = _from_vector(opened, layer.field, grid, notes)
    overview = Overview(shape_of(grid))
    sheets, pixels = count_sheets(read, grid, opened.name, overview), Counter[float]()
    for own in sheets.values():
        pixels.update(own)
    if not pixels:
        raise InputError("has no label on the image. Check its extent and coordinate system")
    numbers = sorted(pixels)
    if not isinstance(opened, Raster):
        return Labels(read, {number: found[int(number)] for number in numbers}, sheets, {})
    texts = dict(zip(numbers, opened.labels(numbers), strict=True))
    coded = overview.coded(numbers, list(texts.values()))
    blank = _unlabelled(opened, coded, {texts[n]: pixels[n] for n in numbers}, named)
    note_nodata(opened.name, [text for text in texts.values() if text in blank], "`classes`", notes)
    kept = {number: text for number, text in texts.items() if text not in blank}
    return Labels(read, kept, sheets, opened.class_names)
