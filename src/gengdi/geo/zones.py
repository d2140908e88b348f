"""Zones, such as townships: the units that the account is kept for."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gengdi.errors import InputError, listing
from gengdi.geo.align import read_codes
from gengdi.geo.background import Naming, nodata_codes
from gengdi.geo.grid import Grid
from gengdi.geo.land import ClassMap, Land
from gengdi.geo.layers import Opened
from gengdi.geo.outlines import outline_of, trace
from gengdi.geo.raster import Raster
from gengdi.geo.settings import ZoneLayer
from gengdi.geo.tally import crosstab, tally
from gengdi.geo.text import fold
from gengdi.geo.tiles import Tile
from gengdi.geo.undeclared import note_nodata
from gengdi.geo.vector import Vector, burn_values
from gengdi.notes import Notes

NO_ZONE = 65_535
USUAL_FIELDS = ("name", "名称", "xzqmc", "zldwmc", "乡镇", "乡镇名称")
UNIT_CODES = ("zldwdm", "坐落单位代码")
MOST_OVERLAP = 0.005  # of the zones' area; less is slivers from digitising


@dataclass(frozen=True)
class Zones:
    index: NDArray[np.uint16]
    """Each cell's position in `names`, or NO_ZONE."""
    names: tuple[str, ...]
    shapes: tuple[shapely.Geometry, ...] | None = None

    def outlines(self, grid: Grid) -> dict[str, shapely.Geometry]:
        """Each zone's polygons: as given, or traced from its cells."""
        shapes = self.shapes or trace(self.index, len(self.names), grid.affine)
        return dict(zip(self.names, shapes, strict=True))

    def with_outside(self, tile: Tile) -> NDArray[np.uint16]:
        """Each cell's zone, where the land outside all zones counts as one more."""
        return np.minimum(self.index[tile.window], len(self.names))

    def cells(self, land: Land, *maps: ClassMap) -> NDArray[np.int64]:
        """As `Land.cells`, per zone and for the land outside them."""

        def categories(tile: Tile) -> list[NDArray[Any]]:
            return [self.with_outside(tile), *(classes[tile.window] for classes in maps)]

        return tally(categories, [len(self.names) + 1, *[len(land.legend)] * len(maps)], land.shape)

    def divide(self, land: Land) -> bool:
        """Whether the land is in several parts, be it only one zone and the rest."""
        return len(self.names) > 1 or bool((land.mapped & (self.index == NO_ZONE)).any())

    def shares_in(self, area: NDArray[np.bool_], grid: Grid) -> NDArray[np.float64]:
        """How much of each zone lies in an area. Polygons may reach beyond the grid."""
        cells = crosstab([self.index, area], [len(self.names), 2])
        shares = cells[:, 1] / cells.sum(1)
        if self.shapes is None:
            return shares
        on_grid = shapely.intersection(self.shapes, outline_of(grid))
        return shares * shapely.area(on_grid) / shapely.area(self.shapes)


def one_zone(name: str, mapped: NDArray[np.bool_]) -> Zones:
    return Zones(np.where(mapped, np.uint16(0), np.uint16(NO_ZONE)), (name,))


def read_zones(
    opened: Opened, layer: ZoneLayer, grid: Grid, mapped: NDArray[np.bool_], notes: Notes
) -> Zones:
    shapes = None
    if isinstance(opened, Raster):
        if layer.digits:
            raise InputError("`digits` needs a vector layer with a `field` of codes")
        coded = read_codes(opened, grid, NO_ZONE - 1, notes)
        naming = Naming({*layer.names, *opened.class_names}, key="`names`", is_numbering=True)
        blank = {*nodata_codes([coded], naming), *opened.unclassified.difference(layer.names)}
        note_nodata(opened.name, sorted(blank.intersection(coded.labels)), naming.key, notes)
        coded = coded.without(blank)
        if len(set(opened.class_names.values())) == len(opened.class_names):
            layer = layer.model_copy(update={"names": opened.class_names | layer.names})
        index, labels = coded.index, coded.labels
    else:
        polygons = polygon_per_zone(opened, layer, grid, notes)
        labels, shapes = list(polygons.index), list(polygons)
        index = burn_zones(polygons, grid)
    names = zone_names(labels, layer)
    used = crosstab([index, mapped], [len(names), 2])[:, 1] > 0
    if not used.any():
        raise InputError("no zone overlaps the mapped area. Check its coordinate system")
    if not used.all():
        unused = listing(np.array(names)[~used])
        notes.add(
            f"{opened.name}: zones that hold no mapped cell are left out: {unused}.",
            f"{opened.name}：以下分区不含有效像元，未计入：{unused}。",
        )
    table = np.full(NO_ZONE + 1, NO_ZONE, np.uint16)
    table[np.flatnonzero(used)] = np.arange(used.sum())
    kept = np.flatnonzero(used)
    return Zones(
        table[index],
        tuple(names[i] for i in kept),
        None if shapes is None else tuple(shapes[i] for i in kept),
    )


def zone_names(labels: list[str], layer: ZoneLayer) -> list[str]:
    names = [layer.names.get(label, label) for label in labels]
    if repeated := [name for name, times in pd.Series(names).value_counts().items() if times > 1]:
        raise InputError(f"`names` gives several zones the name {listing(repeated)}")
    return names


def _row_names(vector: Vector, field: str | None) -> pd.Series:
    usual = [name for name in vector.fields if fold(name) in USUAL_FIELDS] or vector.fields
    names = vector.labels(usual[0] if field is None and len(usual) == 1 else field)
    if names.isna().any():
        raise InputError(f"has no name in rows {listing(names.index[names.isna()] + 1)}")
    return names


def polygon_per_zone(vector: Vector, layer: ZoneLayer, grid: Grid, notes: Notes) -> gpd.GeoSeries:
    vector.require_polygons()
    names, shapes = _row_names(vector, layer.field), vector.shapes_on(grid).make_valid()
    if layer.digits:
        names = names.str[: layer.digits]
    are_codes = bool(layer.digits) or fold(layer.field) in UNIT_CODES
    if are_codes and layer.same_name is None:  # of parcels, which need not touch
        return gpd.GeoSeries({name: rows.union_all() for name, rows in shapes.groupby(names)})
    cell = abs(grid.affine.determinant) ** 0.5
    polygons: dict[str, shapely.Geometry] = {}
    merged, separated, apart = [], [], []
    for name, rows in shapes.groupby(names, sort=False):
        if len(rows) > 1 and layer.same_name == "separate":
            polygons |= {f"{name} (row {row + 1})": shape for row, shape in rows.items()}
            separated.append(name)
            continue
        polygons[name] = rows.union_all()
        if len(rows) > 1:
            merged.append(name)
            pieces = shapely.get_parts(polygons[name].buffer(cell / 2))
            joined = any(rows.intersects(piece).all() for piece in pieces)
            if not joined and layer.same_name is None:
                apart.append(name)
    if apart:
        raise InputError(
            f"rows that do not touch share a name: {listing(apart)}. If they are parts of one "
            'zone, set same_name = "merge"; if not, set same_name = "separate", or use a `field` '
            "of unique codes"
        )
    if merged:
        notes.add(
            f"{vector.name}: rows that share a name are one zone: {listing(merged)}.",
            f"{vector.name}：同名的多行已合并为一个分区：{listing(merged)}。",
        )
    if separated:
        notes.add(
            f"{vector.name}: rows that share a name are separate zones: {listing(separated)}.",
            f"{vector.name}：同名的多行按不同分区处理：{listing(separated)}。",
        )
    return gpd.GeoSeries(polygons)


def burn_zones(polygons: gpd.GeoSeries, grid: Grid) -> NDArray[np.uint16]:
    if len(polygons) >= NO_ZONE:
        raise InputError(f"has {len(polygons):,} zones, and the limit is {NO_ZONE - 1:,}")
    numbers = np.arange(len(polygons), dtype=np.uint16)
    index = burn_values(polygons, numbers, grid, NO_ZONE)
    reverse = burn_values(polygons.iloc[::-1], numbers[::-1], grid, NO_ZONE)
    shared = index != reverse
    if shared.sum() > MOST_OVERLAP * np.count_nonzero(index != NO_ZONE):
        names = polygons.index[np.union1d(index[shared], reverse[shared])]
        raise InputError(f"its zones overlap, so land would count twice: {listing(names)}")
    return index
