"""The figures that the user gives per zone, in the project file or in a table."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from gengdi.balance.settings import EVERY_ZONE, BalanceSettings
from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import BLANKS, as_label, fold
from gengdi.geo.io.tables.table import Table
from gengdi.geo.io.tables.zone_table import ZONE_COLUMN, is_total, zone_named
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
        raise InputError(f'needs a figure per zone, as in {{ "{zones[0]}" = 1200 }}')
    values = np.full(len(zones), given.get(EVERY_ZONE, np.nan))
    for written in given.keys() - {EVERY_ZONE}:
        if (name := zone_named(written, zones)) not in zones:
            raise InputError(f"{written} is no zone; the zones are {listing(zones, 30)}")
        values[zones.index(name)] = given[written]
    return values


def _rows_of_zones(table: Table, zones: Sequence[str], name: str, notes: Notes) -> dict[str, int]:
    column, others = table.find(NAME_COLUMN), []
    rows: dict[str, int] = {}
    assert column is not None
    for row, cells in table.rows.items():
        zone = zone_named(as_label(cells[column]), zones)
        if zone in rows:
            raise InputError(f"has {zone} in rows {rows[zone]} and {row}")
        if zone in zones:
            rows[zone] = row
        elif not is_total(zone, zones) and sum(bool(as_label(cell)) for cell in cells) > 1:
            others.append(zone or f"row {row}")
    if missing := [zone for zone in zones if zone not in rows]:
        if others or not rows:
            raise InputError(
                f"has no row for {listing(missing)}"
                + f", and rows for {listing(others)}, which is no zone" * bool(others)
            )
        notes.add(
            f"{name} has no row for {listing(missing)}.", f"{name} 中没有 {listing(missing)}。"
        )
    elif others:
        notes.add(
            f"{name}: rows that are for no zone are left out: {listing(others)}.",
            f"{name}：以下各行不属于任何分区，未使用：{listing(others)}。",
        )
    if ragged := sorted(table.ragged & set(rows.values())):
        raise InputError(f"the cells of row {listing(ragged)} do not line up with the header")
    return rows


def _number(table: Table, row: int, column: int) -> float:
    text = fold(table.rows[row][column])
    if percent := re.fullmatch(r"(\d+([.,]\d+)?) ?%", text):
        return float(percent[1].replace(",", ".")) / 100
    value = table.number(row, column)
    if value is None and text not in BLANKS:
        raise InputError(f"row {row}, column {table.headers[column]}: {text} is no number")
    return np.nan if value is None else value


def _scale(key: str, header: str, cells: list[str], values: Floats) -> float:
    if key == "retention_ha":
        for unit, hectares in HECTARES_IN.items():
            if re.search(rf"(?<![a-z0-9万千百])(?<![0-9] )({unit})(?![a-z])", fold(header)):
                return hectares
        raise InputError(f"column {header} has no unit; head it retention_ha, or 耕地保有量（亩）")
    if key != "new_paddy_share" or "%" not in fold(header) or any("%" in own for own in cells):
        return 1
    if 0 < np.nanmax(values) <= 1:
        raise InputError(
            f"column {header} goes up to {np.nanmax(values):g}, which may be a share or a "
            "percentage. Give shares, and take the % out of the header"
        )
    return 0.01


def from_table(
    table: Table, zones: Sequence[str], settings: BalanceSettings, name: str, notes: Notes
) -> dict[str, Floats]:
    rows, found = _rows_of_zones(table, zones, name, notes), {}
    ranges = {"new_grade": (1, settings.worst_grade), "new_paddy_share": (0, 1)}
    for key, pattern in HEADERS.items():
        headers = [own for own in table.headers if re.search(pattern, fold(own).replace(" ", ""))]
        if len(headers) > 1:
            raise InputError(f"has several columns for {key}: {listing(headers)}")
        for header in headers:
            column = table.headers.index(header)
            values = np.array(
                [_number(table, rows[z], column) if z in rows else np.nan for z in zones]
            )
            if np.isnan(values).all():
                continue
            if "等级" in header:  # Officials write this for 等别 too.
                notes.add(
                    f"{name}: {header} is taken for the 等别 of 1 to {settings.worst_grade}, and "
                    "not for the 等级 of GB/T 33469.",
                    f"{name}：{header} 按 1～{settings.worst_grade} 的等别使用，"
                    "不是 GB/T 33469 的质量等级。",
                )
            cells = [fold(table.rows[row][column]) for row in rows.values()]
            found[key] = values = values * _scale(key, header, cells, values)
            low, high = ranges.get(key, (0, np.inf))
            if (beyond := (values < low) | (values > high)).any():
                raise InputError(
                    f"row {rows[zones[beyond.argmax()]]}, column {header}: "
                    f"{values[beyond][0]:g} is not between {low} and {high}"
                )
    if not found:
        raise InputError(f"has no figure under {', '.join(HEADERS)}, or their Chinese names")
    return found
