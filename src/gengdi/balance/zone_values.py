"""The figures that the user gives per zone, in the project file or in a table."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from gengdi.balance.settings import EVERY_ZONE, BalanceSettings
from gengdi.core import InputError, Message, Notes, listing
from gengdi.core.arrays import Floats
from gengdi.core.text import BLANKS, as_label, fold
from gengdi.geo.io.tables.table import ZONE_COLUMN, Table, is_total, zone_named
from gengdi.geo.zones import DEFAULT_FIELDS

NAME_COLUMN = (*ZONE_COLUMN, *DEFAULT_FIELDS)
HEADERS = {
    "retention_ha": r"retention|保有量|耕地保护目标",
    "new_grade": r"new.?grade|(新增|补充).*等[别级]",
    "new_paddy_share": r"new.?paddy.?share|(新增|补充).*水田.*[比率]",
}
HECTARES_IN = {
    "万亩": 10_000 / 15,
    "万公顷": 10_000,
    "亩|mu": 1 / 15,
    "公顷|ha|hm2|hectares?": 1,
    "平方(千米|公里)|km2": 100,
}


def from_settings(key: str, given: Mapping[str, float], zones: Sequence[str]) -> Floats:
    if key == "retention_ha" and EVERY_ZONE in given and len(zones) > 1:
        raise InputError("balance.needs_figure_per_zone", zone=zones[0])
    values = np.full(len(zones), given.get(EVERY_ZONE, np.nan))
    for written in given.keys() - {EVERY_ZONE}:
        if (name := zone_named(written, zones)) not in zones:
            raise InputError("balance.unknown_zone", name=written, zones=listing(zones, 30))
        values[zones.index(name)] = given[written]
    return values


def _rows_of_zones(table: Table, zones: Sequence[str], name: str, notes: Notes) -> dict[str, int]:
    column, others = table.find(NAME_COLUMN), []
    rows: dict[str, int] = {}
    assert column is not None
    for row, cells in table.rows.items():
        zone = zone_named(as_label(cells[column]), zones)
        if zone in rows:
            raise InputError("balance.zone_twice", zone=zone, first=rows[zone], second=row)
        if zone in zones:
            rows[zone] = row
        elif not is_total(zone, zones) and sum(bool(as_label(cell)) for cell in cells) > 1:
            others.append(zone or Message("balance.row", row=row))
    missing = listing(zone for zone in zones if zone not in rows)
    if missing and others:
        raise InputError("balance.rows_mismatch", missing=missing, others=listing(others))
    if not rows:
        raise InputError("balance.no_zone_rows", missing=missing)
    if missing:
        notes.add("balance.zones_without_row", name=name, missing=missing)
    elif others:
        notes.add("balance.rows_without_zone", name=name, others=listing(others))
    if ragged := sorted(table.ragged & set(rows.values())):
        raise InputError("balance.ragged_rows", rows=listing(ragged))
    return rows


def _number(table: Table, row: int, column: int) -> float:
    text = fold(table.rows[row][column])
    if percent := re.fullmatch(r"(\d+([.,]\d+)?) ?%", text):
        return float(percent[1].replace(",", ".")) / 100
    value = table.number(row, column)
    if value is None and text not in BLANKS:
        raise InputError("balance.not_a_number", row=row, column=table.headers[column], text=text)
    return np.nan if value is None else value


def _scale(key: str, header: str, cells: list[str], values: Floats) -> float:
    """The factor from the unit in a column's header to hectares, or to a share."""
    if key == "retention_ha":
        for unit, hectares in HECTARES_IN.items():
            if re.search(rf"(?<![a-z0-9万千百])(?<![0-9] )({unit})(?![a-z])", fold(header)):
                return hectares
        raise InputError("balance.no_unit", column=header)
    if key != "new_paddy_share" or "%" not in fold(header) or any("%" in cell for cell in cells):
        return 1
    if 0 < np.nanmax(values) <= 1:
        raise InputError("balance.share_or_percent", column=header, high=np.nanmax(values))
    return 0.01


def from_table(
    table: Table, zones: Sequence[str], settings: BalanceSettings, name: str, notes: Notes
) -> dict[str, Floats]:
    rows, figures = _rows_of_zones(table, zones, name, notes), {}
    ranges = {"new_grade": (1, settings.worst_grade), "new_paddy_share": (0, 1)}
    for key, pattern in HEADERS.items():
        headers = [h for h in table.headers if re.search(pattern, fold(h).replace(" ", ""))]
        if len(headers) > 1:
            raise InputError("balance.several_columns", key=key, columns=listing(headers))
        if not headers:
            continue
        column = table.headers.index(header := headers[0])
        values = np.array([_number(table, rows[z], column) if z in rows else np.nan for z in zones])
        if np.isnan(values).all():
            continue
        if "等级" in header:  # Officials write this for 等别 too.
            notes.add("balance.grade_header", name=name, column=header, worst=settings.worst_grade)
        cells = [fold(table.rows[row][column]) for row in rows.values()]
        figures[key] = values = values * _scale(key, header, cells, values)
        low, high = ranges.get(key, (0, np.inf))
        if (beyond := (values < low) | (values > high)).any():
            first = beyond.argmax()
            cell = {"row": rows[zones[first]], "column": header, "value": values[first]}
            raise InputError("balance.out_of_range", low=low, high=high, **cell)
    if not figures:
        raise InputError("balance.no_known_column", keys=listing(HEADERS))
    return figures
