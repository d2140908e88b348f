"""Points with attributes, from a table with coordinate columns or from a vector layer."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataSourceError

from gengdi.errors import InputError, listing
from gengdi.geo.arrays import Floats
from gengdi.geo.grid import LONGITUDE_LATITUDE, parse_crs
from gengdi.geo.settings import Layer
from gengdi.geo.table import Table, read_table, rows_of
from gengdi.geo.text import MISSING_CODES, as_label, fold
from gengdi.geo.vector_file import VECTOR_FILES, read_vector_file

LONGITUDES = ("lon", "longitude", "long", "lng", "经度", "东经", "經度", "jd")
LATITUDES = ("lat", "latitude", "纬度", "北纬", "緯度", "wd")
EASTINGS = (
    "x",
    "easting",
    "east",
    "x坐标",
    "坐标x",
    "横坐标",
    "东坐标",
    "point_x",
    "xcoord",
    "x_coord",
)
NORTHINGS = (
    "y",
    "northing",
    "north",
    "y坐标",
    "坐标y",
    "纵坐标",
    "北坐标",
    "point_y",
    "ycoord",
    "y_coord",
)
SUMMARIES = {
    *("total", "sum", "mean", "average", "median", "minimum", "maximum"),
    *("合计", "总计", "小计", "平均", "平均值", "均值", "中位数", "最小值", "最大值", "标准差"),
}
_NUMBER = r"(\d+(?:\.\d+)?)"
ANGLE = re.compile(
    rf"([-+nsew]|[东西]经|[南北]纬)?{_NUMBER}(?:[°度o](?:{_NUMBER}['′’分](?:{_NUMBER}['′’\"”秒]*)?)?)?"
    r"([nsew])?"
)
SPACED_ANGLE = re.compile(
    r"(?<![\d.,])(\d{1,3})[ :]+(\d\d?(?:\.\d+)?)(?:[ :]+(\d\d?(?:\.\d+)?))?(?!\d)"
)


@dataclass(frozen=True)
class PointTable:
    name: str
    table: Table
    x: Floats
    """One for each of the table's rows; NaN where it has no coordinates."""
    y: Floats
    crs: pyproj.CRS | None
    axes: tuple[int, int] | None = None
    """The columns of x and y; None for a vector layer."""
    nodata: float | None = None

    @property
    def rows(self) -> NDArray[np.int64]:
        """As the user sees them numbered."""
        return np.fromiter(self.table.rows, np.int64)

    @property
    def placed(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.x + self.y)

    def column(self, name: str) -> int:
        found = self.table.find([fold(name)])
        if found is None:
            raise InputError(f"has no column {name!r}; its columns are {self.headers}")
        return found

    @property
    def headers(self) -> str:
        return listing(filter(None, self.table.headers), 30)

    def labels(self, column: int) -> list[str]:
        return [as_label(row[column]) for row in self.table.rows.values()]

    def numbers(self, column: int) -> Floats:
        """NaN for blanks, text and the usual codes for a missing value."""
        values = _numbers(self.table, column)
        return np.where(np.isin(values, MISSING_CODES) | (values == self.nodata), np.nan, values)

    def frame(self) -> pd.DataFrame:
        """The table as given, with its coordinates as numbers and without unused columns."""
        table, columns = self.table, {}
        for column, header in enumerate(table.headers):
            cells = pd.Series([row[column] for row in table.rows.values()], dtype=object)
            if header or (cells != "").any():
                whole = cells.map(lambda cell: int(cell) if _is_whole(cell) else cell)
                columns[column] = whole.mask(cells == "").infer_objects()
        names = [table.headers[column] for column in columns]
        if self.axes is None:
            frame = pd.DataFrame(columns, range(len(self.x))).set_axis(names, axis=1)
            return frame.assign(point_x=self.x, point_y=self.y)
        for column, own in zip(self.axes, (self.x, self.y), strict=True):
            columns[column] = pd.Series(own).where(self.placed, columns[column])
        return pd.DataFrame(columns).set_axis(names, axis=1)


def _is_whole(cell: Any) -> bool:
    return isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53


def _numbers(table: Table, column: int) -> Floats:
    return np.array([table.number(row, column) for row in table.rows], float)


def parse_angle(cell: Any) -> float:
    """Degrees from text such as 116°46′12″E or 116 46 12; NaN for anything else."""
    text = SPACED_ANGLE.sub(r"\1°\2′\3", unicodedata.normalize("NFKC", str(cell)))
    found = ANGLE.fullmatch("".join(text.lower().split()))
    if not found:
        return np.nan
    before, *parts, after = found.groups("")
    degrees, minutes, seconds = (float(part or 0) for part in parts)
    sign = -1 if set(before + after) & set("-sw西南") else 1
    return (
        sign * (degrees + minutes / 60 + seconds / 3600) if max(minutes, seconds) <= 60 else np.nan
    )


def _coordinates(table: Table, column: int) -> Floats:
    values = _numbers(table, column)
    cells = [row[column] for row in table.rows.values()]
    for position, cell in enumerate(cells):
        if np.isnan(values[position]) or SPACED_ANGLE.search(str(cell)):
            values[position] = parse_angle(cell)
    return values


def _sums_up(row: list[Any]) -> bool:
    """A row of means has coordinates among the others', and would pass for a sample."""
    first = next((text for cell in row if (text := as_label(cell))), "")
    return fold(first).replace(" ", "").rstrip(":") in SUMMARIES


def _in_degrees(x: Floats, y: Floats, named: bool) -> bool:
    """Unnamed, a field's own metres could pass for degrees, but those start near their origin."""
    if np.mean(np.maximum(abs(x), abs(y)) <= 360) < 0.5:
        return False
    (west, east), (south, north) = np.quantile([x, y], [0.05, 0.95], axis=1).T
    in_china = west >= 73 and east <= 136 and south >= 3 and north <= 54
    compact = max(east - west, north - south) < 0.2 * np.hypot(west, south)
    return named or in_china or (compact and min(abs(north), abs(east)) <= 90)


def _from_vector(layer: Layer, name: str, crs: pyproj.CRS | None) -> PointTable:
    try:
        frame = read_vector_file(layer) if isinstance(layer.path, Path) else layer.path
    except DataSourceError as error:
        raise InputError(f"cannot be read as a vector layer ({str(error).split(';')[0]})") from None
    shapes = shapely.point_on_surface(np.asarray(frame.geometry))
    x, y, _, _ = shapely.bounds(shapes).T.copy()
    headers, *rows = rows_of(pd.DataFrame(frame.drop(columns=frame.geometry.name)))
    rows = [
        [str(own.tolist()) if isinstance(own, np.ndarray) else own for own in row] for row in rows
    ]
    table = Table([as_label(each) for each in headers], dict(enumerate(rows, 1)), ",")
    return PointTable(
        name, table, x, y, parse_crs(layer.crs or frame.crs) or crs, nodata=layer.nodata
    )


def point_heights(layer: Layer) -> Floats:
    """The Z values of a vector layer's points; NaN if it has none, or is a table."""
    frame = layer.path
    if isinstance(frame, Path) and frame.suffix.lower() in VECTOR_FILES:
        frame = read_vector_file(layer, flat=False)
    if not isinstance(frame, gpd.GeoDataFrame):
        return np.full(1, np.nan)
    return shapely.get_z(frame.geometry.to_numpy())


def _axes(table: Table, names: Sequence[Sequence[str]], degrees_first: bool) -> tuple[int, int]:
    """The named columns, or else the usual pair that fits the CRS and is filled in."""
    pairs = [(LONGITUDES, LATITUDES), (EASTINGS, NORTHINGS)][:: 1 if degrees_first else -1]
    found = []
    for usual in [*pairs, (LONGITUDES + EASTINGS, LATITUDES + NORTHINGS)]:
        x, y = (table.find([*own, *others]) for own, others in zip(names, usual, strict=True))
        if x is not None and y is not None:
            found.append((x, y))
    filled = [sum(as_label(row[x]) != "" for row in table.rows.values()) for x, _ in found]
    return found[int(np.argmax(filled))]


def read_points(
    layer: Layer,
    name: str,
    axes: tuple[str | None, str | None],
    crs: pyproj.CRS | None,
    beside: Collection[str] = (),
    like: PointTable | None = None,
) -> PointTable:
    """`axes` name the columns of x and y, if the usual names do not; `crs` is for want of another.

    Of a workbook's sheets, that with one of the columns `beside` is taken. Points `like` those of
    a field's own metres are not taken for degrees, however few they are.
    """
    if isinstance(layer.path, Path) and not layer.path.exists():
        raise InputError(f"no such file: {layer.path}")
    if not isinstance(layer.path, Path | pd.DataFrame):
        raise InputError("must be a table or a layer of points")
    is_file = isinstance(layer.path, Path) and layer.path.suffix.lower() in VECTOR_FILES
    if is_file or isinstance(layer.path, gpd.GeoDataFrame):
        return _from_vector(layer, name, crs)

    crs = parse_crs(layer.crs) or crs
    names = [[fold(own)] if own else [] for own in axes]
    keys = (
        [*names[0], *EASTINGS[:1], *LONGITUDES, *EASTINGS[1:]],
        [*names[1], *NORTHINGS[:1], *LATITUDES, *NORTHINGS[1:]],
    )
    table = read_table(layer.path, *keys, sheet=layer.layer, preferably=beside)
    columns = _axes(table, names, crs is None or crs.is_geographic)
    if columns[0] == columns[1]:
        raise InputError(f"x and y are both the column {table.headers[columns[0]]!r}")
    x, y = (_coordinates(table, column) for column in columns)
    placed = ~np.isnan(x + y) & [not _sums_up(row) for row in table.rows.values()]
    if ragged := [
        n for n, own in zip(table.rows, placed, strict=True) if own and n in table.ragged
    ]:
        raise InputError(
            f"rows {listing(ragged)} have more or fewer cells than the header, so their values may "
            "be in the wrong columns. Name every column, and quote text that holds the separator"
        )
    # A GPS that had no fix writes zeros. In a field's own metres, 0, 0 is a corner.
    unfixed = (x == 0) & (y == 0)
    rest = np.hypot(x, y)[placed & ~unfixed]
    if len(rest) and np.ptp(rest) < rest.min():
        placed &= ~unfixed
    if not placed.any():
        headers = " and ".join(table.headers[column] for column in columns)
        raise InputError(f"has no row with numbers in {headers}")
    named = columns[0] == table.find(LONGITUDES)
    local = like and not (like.crs and like.crs.is_geographic) and np.nanmin(abs(like.x)) <= 360
    settled = (local and not named) or (crs and crs.is_geographic)
    if not settled and _in_degrees(x[placed], y[placed], named):
        crs = LONGITUDE_LATITUDE
    x, y = np.where(placed, [x, y], np.nan)
    return PointTable(name, table, x, y, crs, columns, layer.nodata)
