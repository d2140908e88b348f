"""Reading a table as people and spreadsheets save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, load_workbook

from gengdi.errors import InputError, listing
from gengdi.geo.text import as_label, decode, fold

SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
SEPARATORS = ",;\t|，； "
NUMBER = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.I),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?", re.I),
}

Rows = list[list[Any]]


def _compact(cell: str) -> str:
    """Without the spaces and apostrophes that group digits, and with plain digits and signs."""
    return re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", cell)).replace("−", "-")


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: dict[int, list[Any]]
    """By the row numbers that the user sees in the file."""
    comma_separated: bool = False

    def column(self, names: Collection[str]) -> int:
        return next(i for i, header in enumerate(self.headers) if fold(header) in names)

    @cached_property
    def _decimal_marks(self) -> str:
        """The marks that the table's own numbers leave possible."""
        cells = [cell for row in self.rows.values() for cell in row if isinstance(cell, str)]
        readings = {
            "".join(mark for mark, number in NUMBER.items() if number.fullmatch(_compact(cell)))
            for cell in cells
        }
        certain = readings & set(NUMBER)
        if len(certain) == 1:
            return certain.pop()
        return "." if self.comma_separated and not certain else ".,"

    def number(self, row: int, column: int) -> float | None:
        """A cell's value; None if it is blank or no number."""
        cell = self.rows[row][column]
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, int | float) and math.isfinite(cell) else None
        text = _compact(cell)
        values = {
            float(text.replace("," if mark == "." else ".", "").replace(",", "."))
            for mark in self._decimal_marks
            if NUMBER[mark].fullmatch(text)
        }
        if len(values) > 1:
            raise InputError(
                f"row {row}, column {self.headers[column]}: {cell} may be {min(values):g} or "
                f"{max(values):g}. Save the table without thousands separators"
            )
        return next(filter(math.isfinite, values), None)


def _readings(source: Path | pd.DataFrame) -> Iterable[tuple[Rows, bool]]:
    """Each way to see the source as rows: its sheets, or its text split at each separator."""
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index() if source.index.name else source
        yield [list(frame.columns), *frame.astype(object).to_numpy().tolist()], False
    elif source.suffix.lower() in SPREADSHEETS:
        with load_workbook(source) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                yield sheet.to_python(skip_empty_area=False), False
    else:
        text = str(decode(source.read_bytes()))
        for separator in SEPARATORS:
            lines = io.StringIO(text, newline=None)
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            yield list(rows), separator == ","


def read_table(source: Path | pd.DataFrame, key: Collection[str]) -> Table:
    """The table whose header holds one of the column names in `key`, which are in lower case."""
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"no such file: {source}")
    tables = []
    try:
        for rows, comma_separated in _readings(source):
            filled = {
                number: row
                for number, row in enumerate(rows, 1)
                if any(as_label(cell) for cell in row)
            }
            headers = [n for n, row in filled.items() if any(fold(cell) in key for cell in row)]
            if headers:
                top = max(headers, key=lambda n: sum(bool(as_label(cell)) for cell in filled[n]))
                names = [as_label(cell) for cell in filled[top]]
                body = {
                    n: row + [""] * (len(names) - len(row))
                    for n, row in filled.items()
                    if n > top and n not in headers
                }
                tables.append(Table(names, body, comma_separated))
    except (CalamineError, csv.Error, OSError) as error:
        raise InputError(f"cannot be read as a table ({error})") from None
    if not tables:
        raise InputError(f"has no column named {listing(key)}")
    if isinstance(source, Path) and source.suffix.lower() in SPREADSHEETS and len(tables) > 1:
        raise InputError("has such a table on several sheets; save the one to use by itself")
    return max(tables, key=lambda table: (len(table.headers) > 1, *_fit(table)))


def _fit(table: Table) -> tuple[int, int]:
    """The right separator gives rows as long as the header, with the most cells filled."""
    width = len(table.headers)
    even = sum(len(row) == width and bool(as_label(row[-1])) for row in table.rows.values())
    return even, sum(bool(header) for header in table.headers)
