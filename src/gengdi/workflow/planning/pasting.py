"""Reading demand that is typed, or copied from a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np

from gengdi.core import InputError, listing
from gengdi.core.text import fold, without_unit
from gengdi.geo.io.tables.table import Table, is_total
from gengdi.geo.legend import Legend
from gengdi.land.settings import AREA_UNITS
from gengdi.workflow.planning.demand import CELLS, Measure, Rows, units_of

YEAR = re.compile(r"((?:19|2[0-2])\d\d) ?(年度?)?")
UNITS = AREA_UNITS | {CELLS: "cells?|pixels?|像元数?|个"}
UNIT_TOLERANCE = 0.05  # A total this near to the map's in another unit is in that unit.
Cells = list[list[str]]


def _numbers(cells: Cells) -> Table:
    return Table([""] * len(cells[0]), dict(enumerate(cells)), ",")


def _amount(table: Table, row: int, column: int) -> float:
    if (value := table.number(row, column)) is None or value < 0:
        if not (text := table.rows[row][column]):
            raise InputError("workflow.planning.blank")
        raise InputError("workflow.planning.not_amount", text=text)
    return value


def typed_amount(text: str) -> float:
    return _amount(_numbers([[text.strip().replace("。", ".")]]), 0, 0)


def _split(text: str) -> Cells:
    text = text.strip("\r\n")
    if "\t" not in text and re.search(r"\S\s+\S", max(text.splitlines(), key=len, default="")):
        rows = [re.split(r"[,，;；]?\s+", line.strip()) for line in text.splitlines()]
    elif "\t" not in text and re.search(r"^\W*[^\W\d]|^\d{4}年?[,，]", text, re.M):
        rows = list(csv.reader(io.StringIO(text.replace("，", ","), newline=None)))
    else:
        rows = list(csv.reader(io.StringIO(text, newline=None), delimiter="\t"))
    rows = [[fold(cell) for cell in row] for row in rows if any(map(fold, row))]
    if not rows:
        raise InputError("workflow.planning.nothing_pasted")
    width = max(index for row in rows for index, cell in enumerate(row, 1) if cell)
    return [(row + [""] * width)[:width] for row in rows]


def _classes(header: str, legend: Legend) -> list[int]:
    return legend.matches(header) or legend.matches(without_unit(header).removesuffix("面积"))


def _is_header(row: list[str], legend: Legend) -> bool:
    """Classes may be given by their codes, which a row of areas does not begin with."""
    named = [bool(_classes(cell, legend)) for cell in row]
    if any(is_named and not cell.isdecimal() for is_named, cell in zip(named, row, strict=True)):
        return any(named[1:]) or len(row) == 1
    return any(named[1:]) and not row[0][:1].isdecimal()


def _under_header(cells: Cells, legend: Legend) -> tuple[list[str] | None, Cells]:
    """The header and the rows below it. A table with the years across is turned."""
    for top, row in enumerate(cells):
        if _is_header(row, legend):
            return row, cells[top + 1 :]
        is_across = any(YEAR.fullmatch(without_unit(cell)) for cell in row[1:])
        if is_across and any(_classes(below[0], legend) for below in cells[top + 1 :]):
            header, *rows = map(list, zip(*cells[top:], strict=True))
            return header, rows
    return None, cells


def _named_columns(header: list[str], table: Table, legend: Legend, first: int) -> dict[int, int]:
    columns: dict[int, int] = {}
    for column, name in list(enumerate(header))[first:]:
        if len(classes := _classes(name, legend)) == 1 and classes[0] not in columns.values():
            columns[column] = classes[0]
        elif not is_total(without_unit(name), ()) and any(
            table.number(row, column) for row in table.rows
        ):
            known = listing(map(legend.title, range(len(legend))), 30)
            raise InputError("workflow.planning.unknown_column", name=name, classes=known)
    return columns


def _unit_of(text: str, rows: Rows, measure: Measure) -> str:
    """The unit that the text states, or else the one in which its rows add up to the map."""
    units = units_of(ground := measure.ground)
    for unit in units:
        if re.search(rf"[(\[/:] ?({UNITS[unit]})(?!\w)", fold(text)):
            return unit
    for unit in (measure.unit, *units):
        total = Measure(ground, unit).stock(ground.mapped).sum()
        if all(abs(np.nansum(row) / total - 1) < UNIT_TOLERANCE for row in rows.values()):
            return unit
    return measure.unit


def read_pasted(
    text: str, measure: Measure, years: Sequence[int], first_class: int = 0
) -> tuple[Rows, str]:
    """The amounts, with NaN for the classes that are not given, and their unit.

    As in a spreadsheet, a block without years or classes fills `years` from `first_class` on.
    """
    legend, last = measure.ground.legend, measure.ground.years[-1]
    header, cells = _under_header(_split(text), legend)
    if not cells:
        raise InputError("workflow.planning.nothing_pasted")
    table, width = _numbers(cells), len(cells[0])
    stated = [YEAR.fullmatch(without_unit(row[0])) for row in cells]
    dated = {row: int(year[1]) for row, year in enumerate(stated) if year}
    if header:
        has_years = not _classes(header[0], legend)
        columns = _named_columns(header, table, legend, has_years)
        # A remark may stand under the table, but no row of figures is passed over.
        for row in table.rows.keys() - dated.keys() if has_years else ():
            if any(table.number(row, column) for column in columns):
                raise InputError("workflow.planning.not_year", text=cells[row][0])
    else:
        has_years = width > 1 and len(dated) == len(cells)
        has_years &= width > len(legend) or {*dated.values()} <= {*years}
        start, count = (0, width - 1) if has_years else (first_class, width)
        if start == 0 and count == len(legend) + 1:
            *parts, total = (_amount(table, 0, column) for column in range(has_years, width))
            count -= bool(np.isclose(sum(parts), total, 1e-3))
        if start + count > len(legend) or (has_years and count < len(legend)):
            raise InputError("workflow.planning.columns", count=count, classes=len(legend) - start)
        columns = {has_years + offset: start + offset for offset in range(count)}
    if not has_years:
        if len(cells) > len(years):
            raise InputError("workflow.planning.rows", count=len(cells), years=len(years))
        dated = dict(zip(table.rows, years, strict=False))
    if len(set(dated.values())) < len(dated):
        raise InputError("workflow.planning.year_twice")
    rows = {year: np.full(len(legend), np.nan) for year in dated.values() if year > last}
    if not rows:
        raise InputError("workflow.planning.no_future_year", last=last)
    for row, year in dated.items():
        for column, position in columns.items() if year in rows else ():
            rows[year][position] = _amount(table, row, column)
    return rows, _unit_of(text, rows, measure)
