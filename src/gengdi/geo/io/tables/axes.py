"""Finding a table's columns of coordinates, and reading them."""

import re
from collections.abc import Sequence

import numpy as np

from gengdi.core import InputError, listing
from gengdi.core.arrays import Floats
from gengdi.core.text import as_label, fold, without_unit
from gengdi.geo.io.tables.angles import SPACED_ANGLE, parse_angle, unpack, with_angle_joined
from gengdi.geo.io.tables.table import Table

LONGITUDES = ("lon", "longitude", "long", "lng", "经度", "东经", "經度", "jd")
LATITUDES = ("lat", "latitude", "纬度", "北纬", "緯度", "wd")
# Surveyors call the northing X, and may say so.
EASTINGS = (
    *("y(东)", "y坐标(东)", "y(e)", "横坐标y", "东坐标y"),
    *("x", "easting", "east", "x坐标", "坐标x", "横坐标", "东坐标", "横坐标x", "东坐标x"),
    *("point_x", "xcoord", "x_coord"),
)
NORTHINGS = (
    *("x(北)", "x坐标(北)", "x(n)", "纵坐标x", "北坐标x"),
    *("y", "northing", "north", "y坐标", "坐标y", "纵坐标", "北坐标", "纵坐标y", "北坐标y"),
    *("point_y", "ycoord", "y_coord"),
)
_SYSTEM = r"gcj\W?(02)?|高德|火星|腾讯|amap|gaode|bd\W?09|百度|wgs\W?84|cgcs\W?2000"
_FORM = r"度\W?分\W?秒|d+\.?m+s+|(?<![经纬經緯])度|(?<=东经|北纬)度|deg(rees?)?"
AFFIXES = re.compile(rf"^({_SYSTEM})(坐标)?[ _-]?|[ _/-]?({_SYSTEM}|{_FORM})$|_d$")
"""What may be added to the name of a longitude or latitude, as in gcj02_lng or lon_deg."""
ONE_NUMBER = re.compile(r"\D*\d+(,\d{3})*([.,]\d*)?\D*")


def _is_degrees(name: str, known_names: Sequence[str]) -> bool:
    return AFFIXES.sub("", without_unit(name)) in known_names


class AxisNames(tuple[str, ...]):
    """The names that a column of x, or of y, may have."""

    def __contains__(self, name: object) -> bool:
        plain = AFFIXES.sub("", str(name))
        return super().__contains__(plain if plain in LONGITUDES + LATITUDES else name)


def axis_keys(given: Sequence[str | None]) -> list[AxisNames]:
    defaults = ("x", *LONGITUDES, *EASTINGS), ("y", *LATITUDES, *NORTHINGS)
    return [
        AxisNames([*([fold(name)] if name else []), *others])
        for name, others in zip(given, defaults, strict=True)
    ]


def is_longitude(table: Table, column: int) -> bool:
    return any(_is_degrees(name, LONGITUDES) for name in table.names_of(column))


def _degree_columns(table: Table, known_names: Sequence[str]) -> list[int]:
    columns = range(len(table.headers))
    return [i for i in columns if any(_is_degrees(name, known_names) for name in table.names_of(i))]


def join_angles(table: Table) -> Table:
    """Joins the columns of degrees, minutes and seconds of each longitude and latitude."""
    for column in _degree_columns(table, LONGITUDES + LATITUDES)[::-1]:
        table = with_angle_joined(table, column)
    return table


def _column(table: Table, names: Sequence[str]) -> int | None:
    if (column := table.find(names)) is not None:
        return column
    degrees = [name for name in names if name in LONGITUDES + LATITUDES]
    return table.only(columns, degrees[0]) if (columns := _degree_columns(table, degrees)) else None


def find_axes(table: Table, given: Sequence[str | None], degrees_first: bool) -> tuple[int, int]:
    """The named columns, or else the default pair that fits the CRS and is filled in."""
    pairs = [(LONGITUDES, LATITUDES), (EASTINGS, NORTHINGS)][:: 1 if degrees_first else -1]
    candidates = []
    for defaults in [*pairs, (LONGITUDES + EASTINGS, LATITUDES + NORTHINGS)]:
        x, y = (
            _column(table, [*([fold(name)] if name else []), *others])
            for name, others in zip(given, defaults, strict=True)
        )
        if x is not None and y is not None:
            candidates.append((x, y))
    if not candidates:
        raise InputError("geo.io.tables.no_axes", headers=listing(table.headers, 30))
    filled = [sum(as_label(row[x]) != "" for row in table.rows.values()) for x, _ in candidates]
    x, y = candidates[int(np.argmax(filled))]
    if x == y:
        raise InputError("geo.io.tables.same_axis", column=table.headers[x])
    return x, y


def read_axis(table: Table, column: int, packed: int) -> Floats:
    """`packed` is how many of minutes and seconds a plain number holds behind its degrees."""
    cells = [str(row[column]) for row in table.rows.values()]
    values = np.array([table.number(row, column) for row in table.rows], float)
    for position, cell in enumerate(cells):
        if np.isnan(values[position]) or SPACED_ANGLE.search(cell):
            values[position] = parse_angle(cell)
    if not packed:
        return values
    is_packed = np.array([bool(ONE_NUMBER.fullmatch(cell)) for cell in cells]) & ~np.isnan(values)
    values = np.where(is_packed, unpack(values, packed), values)
    if (faulty := is_packed & np.isnan(values)).any():
        rows = listing(np.fromiter(table.rows, int)[faulty])
        raise InputError("geo.io.tables.not_sexagesimal", column=table.headers[column], rows=rows)
    return values
