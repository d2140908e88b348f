"""Class totals from the user's table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError, Problems
from gengdi.core.messages import listing
from gengdi.core.text import as_label, fold
from gengdi.geo.io.tables.table import Table
from gengdi.geo.io.tables.zone_table import ZONE_COLUMN, is_total, zone_named
from gengdi.geo.legend import Legend

YEAR_COLUMN = ("year", "years", "年份", "年", "年度")


def _class_columns(table: Table, legend: Legend, present: NDArray[np.bool_]) -> dict[int, int]:
    columns: dict[int, int] = {}
    for column, header in enumerate(table.headers):
        matches = legend.matches(header)
        if len(matches) > 1:
            raise InputError(f"column {header} fits several classes; head each with its code")
        if matches and columns.setdefault(matches[0], column) != column:
            raise InputError(f"has two columns for class {legend.title(matches[0])}")
        is_code = header.isdecimal()
        if is_code and not matches and any(table.number(row, column) for row in table.rows):
            raise InputError(f"asks for class {header}, which is on none of the land maps")
    # Under a header of several rows, a class may be named in one of them only.
    named = dict(columns)
    for column in sorted(set(range(len(table.headers))) - set(named.values())):
        matches = next(filter(None, map(legend.matches, table.names_of(column))), [])
        is_new = len(matches) == 1 and matches[0] not in named
        if is_new and (first := columns.setdefault(matches[0], column)) != column:
            table.only([first, column], legend.title(matches[0]))
    if missing := [legend.title(i) for i in np.flatnonzero(present) if i not in columns]:
        raise InputError(
            f"has no column for class {listing(missing)}; its columns are {listing(table.headers)}"
        )
    return columns


def _rows_by_year(table: Table) -> dict[int, list[int]]:
    column = table.find(YEAR_COLUMN)
    assert column is not None
    rows: dict[int, list[int]] = {}
    for row, cells in table.rows.items():
        text = re.sub(r"(?<=^\d)[,. ](?=\d{3}$)", "", fold(as_label(cells[column])))
        if year := re.search(r"(?<!\d)\d{4}(?!\d)", text):
            rows.setdefault(int(year[0]), []).append(row)
    return rows


def read_demand(
    table: Table,
    years: Sequence[int],
    legend: Legend,
    last_cells: NDArray[np.int64],
    optional: Sequence[int] = (),
) -> dict[int, NDArray[np.float64]]:
    """Each year's cells per class, as written."""
    columns, rows = _class_columns(table, legend, last_cells > 0), _rows_by_year(table)
    demand, problems = {}, Problems()
    for year in sorted({*years, *(own for own in optional if own in rows)}):
        if year not in rows:
            problems.add(f"has no row for {year}; its years are {listing(rows) or 'none'}")
            continue
        if len(rows[year]) > 1:
            problems.add(f"has several rows for {year}: {listing(rows[year])}")
            continue
        row, demand[year] = rows[year][0], np.zeros(len(legend))
        if any(as_label(cell) for cell in table.rows[row][len(table.headers) :]):
            problems.add(f"row {row} has more cells than the header; a comma may split a number")
            continue
        for position, column in columns.items():
            with problems.collect():
                cells = table.number(row, column)
                if cells is None or cells < 0:
                    written = as_label(table.rows[row][column]) or "blank"
                    raise InputError(
                        f"row {row}: the demand for class {legend.title(position)} in {year} is "
                        f"{written}, and must be a number of cells"
                    )
                demand[year][position] = cells
    problems.raise_any()
    return demand


def split_by_zone(table: Table, zones: Sequence[str]) -> dict[str, Table] | None:
    """Each zone's rows; None if the table is for the whole region."""
    column, years = _zone_column(table, zones), table.find(YEAR_COLUMN)
    if column is None or years is None:
        return None
    rows: dict[str, dict[int, list[Any]]] = {}
    above = dict.fromkeys((column, years), "")
    for row, written in table.rows.items():
        name = zone_named(as_label(written[column]), zones)
        if not _is_data(written):
            continue
        # Merged cells leave blanks below them.
        above |= {own: written[own] for own in above if as_label(written[own])}
        if not is_total(name, zones):
            cells = [above.get(own, cell) for own, cell in enumerate(written)]
            rows.setdefault(zone_named(as_label(cells[column]), zones), {})[row] = cells
    if len(rows) <= 1 and (len(zones) == 1 or not set(rows) & set(zones)):
        return None
    if unknown := [name or "a blank" for name in rows if name not in zones]:
        known = f"the zones are {listing(zones, 30)}" if len(zones) > 1 else "`zones` is not set"
        raise InputError(f"has rows for {listing(unknown)}, which is no zone; {known}")
    if missing := [name for name in zones if name not in rows]:
        raise InputError(f"has no row for the zone {listing(missing)}")
    return {name: replace(table, rows=rows[name]) for name in zones}


def _is_data(cells: list[Any]) -> bool:
    """Not a remark, or a source."""
    return sum(bool(as_label(cell)) for cell in cells) > 1


def _zone_column(table: Table, zones: Sequence[str]) -> int | None:
    """By its header, or else as the one that holds the name of every zone."""
    if (column := table.find(ZONE_COLUMN)) is not None or len(zones) < 2:
        return column
    # With a year in every row it is for the whole region, whatever else a column resembles.
    if len(_rows_by_year(table)) >= sum(_is_data(cells) for cells in table.rows.values()):
        return None
    for column in range(len(table.headers)):
        names = {as_label(cells[column]) for cells in table.rows.values()}
        if {zone_named(name, zones) for name in names} >= set(zones):
            return column
    return None
