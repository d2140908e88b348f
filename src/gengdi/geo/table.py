"""Reading a table as people and spreadsheets save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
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
UNIT = re.compile(r"\s*([(\[【].*[)\]】]|/?\s*(m?g\s*[/·.]\s*kg(-1|−1)?|%)|/\s*[m°])$")
TITLE_ROWS = 100
TELLING_ROWS = 0.2  # so many must show a decimal mark for it to hold in other columns too

Rows = list[list[Any]]


def without_unit(header: object) -> str:
    return UNIT.sub("", fold(header))


def _compact(cell: str) -> str:
    """Without the spaces and apostrophes that group digits, and with plain digits and signs."""
    return re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", cell)).replace("−", "-")


def _marks(cell: Any) -> str:
    """The decimal marks with which a cell's text is a number."""
    text = _compact(cell) if isinstance(cell, str) else ""
    return "".join(mark for mark, number in NUMBER.items() if number.fullmatch(text))


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: dict[int, list[Any]]
    """By the row numbers that the user sees in the file."""
    separator: str = ""
    """Of a text file."""
    ragged: frozenset[int] = frozenset()
    """Rows whose cells may have slipped out of their columns."""

    def find(self, names: Iterable[str]) -> int | None:
        """The column of the first of these names; a unit in brackets after it does not matter."""
        for name in names:
            for form in (fold, without_unit):
                found = [i for i, header in enumerate(self.headers) if form(header) == name]
                if len({tuple(row[i] for row in self.rows.values()) for i in found}) > 1:
                    headers = listing(self.headers[i] for i in found)
                    raise InputError(f"has several columns named {name}: {headers}")
                if found:
                    return found[0]
        return None

    @cached_property
    def _decimal_marks(self) -> list[str]:
        """For each column, the marks that its own numbers leave possible, or else the others'."""
        shown = [[_marks(cell) for cell in row[: len(self.headers)]] for row in self.rows.values()]
        least = TELLING_ROWS * len(shown)
        usual = "".join(mark for mark in NUMBER if sum(mark in row for row in shown) >= least)
        usual = usual or ("." if self.separator == "," else ".,")
        columns = (set(NUMBER).intersection(own) for own in zip(*shown, strict=True))
        return ["".join(own) or usual for own in columns]

    def number(self, row: int, column: int) -> float | None:
        """A cell's value; None if it is blank or no number."""
        cell = self.rows[row][column]
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, int | float) and math.isfinite(cell) else None
        text = _compact(cell)
        values = {
            float(text.replace("," if mark == "." else ".", "").replace(",", "."))
            for mark in self._decimal_marks[column]
            if NUMBER[mark].fullmatch(text)
        }
        if len(values) > 1:
            raise InputError(
                f"row {row}, column {self.headers[column]}: {cell} may be {min(values):g} or "
                f"{max(values):g}. Save the table without thousands separators"
            )
        return next(filter(math.isfinite, values), None)


def rows_of(frame: pd.DataFrame) -> Rows:
    """The header, then the rows, with blanks for missing values."""
    return [list(frame.columns), *frame.astype(object).where(frame.notna(), "").to_numpy().tolist()]


def _readings(source: Path | pd.DataFrame, sheet: str | None) -> Iterable[tuple[Rows, str]]:
    """Each way to see the source as rows: its sheets, or its text split at each separator."""
    if isinstance(source, pd.DataFrame):
        yield rows_of(source.reset_index() if source.index.name else source), ""
    elif source.suffix.lower() in SPREADSHEETS:
        with load_workbook(source) as book:
            names = [each for each in book.sheet_names if not sheet or fold(each) == fold(sheet)]
            if not names:
                raise InputError(f"has the sheets {listing(book.sheet_names)}; none is {sheet!r}")
            for name in names:
                own = book.get_sheet_by_name(name, load_merged_cells=False)
                yield own.to_python(skip_empty_area=False), ""
    else:
        text = str(decode(source.read_bytes()))
        for separator in (each for each in SEPARATORS if each in text or each == ","):
            lines = io.StringIO(text, newline=None)
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            yield list(rows), separator


def _table_in(rows: Rows, keys: Sequence[Collection[str]], separator: str) -> Table | None:
    def is_key(cell: object, key: Collection[str]) -> bool:
        return isinstance(cell, str) and (fold(cell) in key or without_unit(cell) in key)

    filled = {n: row for n, row in enumerate(rows, 1) if any(as_label(cell) for cell in row)}
    headers = [
        n
        for n in islice(filled, TITLE_ROWS)
        if all(any(is_key(cell, key) for cell in filled[n]) for key in keys)
    ]
    if not headers:
        return None
    top = max(headers, key=lambda n: sum(bool(as_label(cell)) for cell in filled[n]))
    names = [as_label(cell) for cell in filled[top]]
    first = next(i for i, name in enumerate(names) if is_key(name, keys[0]))
    body = {n: row + [""] * (len(names) - len(row)) for n, row in filled.items() if n > top}
    # A long table may repeat its header.
    body = {n: row for n, row in body.items() if not is_key(row[first], keys[0])}
    ragged = {n for n in body if any(map(as_label, filled[n][len(names) :]))}
    if separator == " ":  # a blank cell leaves no trace
        ragged |= {n for n in body if sum(map(bool, filled[n])) < sum(map(bool, names))}
    return Table(names, body, separator, frozenset(ragged))


def read_table(
    source: Path | pd.DataFrame,
    *keys: Collection[str],
    sheet: str | None = None,
    preferably: Collection[str] = (),
) -> Table:
    """The table whose header holds one name from each key. Names are in lower case.

    Among several sheets, one that also has a column in `preferably` is taken.
    """
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"no such file: {source}")
    try:
        readings = (_table_in(rows, keys, mark) for rows, mark in _readings(source, sheet))
        tables = [table for table in readings if table]
    except (CalamineError, csv.Error, OSError) as error:
        raise InputError(f"cannot be read as a table ({error})") from None
    if not tables:
        wanted = ", beside one named ".join(listing(dict.fromkeys(key), 7) for key in keys)
        raise InputError(f"has no column named {wanted}")
    tables = [table for table in tables if table.find(preferably) is not None] or tables
    if isinstance(source, Path) and source.suffix.lower() in SPREADSHEETS and len(tables) > 1:
        raise InputError("has such a table on several sheets; save the one to use by itself")
    table = max(tables, key=lambda table: (len(table.headers) > 1, *_fit(table)))
    _check_quotes(table)
    return table


def _check_quotes(table: Table) -> None:
    """A stray quotation mark, such as a ditto, draws the rows after it into one cell."""
    for number, row in table.rows.items() if table.separator else ():
        later = [line for cell in row if "\n" in cell for line in cell.split("\n")[1:]]
        if any(line.count(table.separator) >= max(len(table.headers) - 2, 2) for line in later):
            raise InputError(
                f"row {number} opens a quotation mark that takes in the rows after it. Remove it"
            )


def _fit(table: Table) -> tuple[int, int]:
    """The right separator gives rows as long as the header, with the most cells filled."""
    width = len(table.headers)
    even = sum(len(row) == width and bool(as_label(row[-1])) for row in table.rows.values())
    return even, sum(bool(header) for header in table.headers)
