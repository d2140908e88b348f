"""Reading a table as people and spreadsheets save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CellError, load_workbook

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.text import as_label, decode, fold, unescaped, without_unit
from gengdi.geo.io.tables.headers import Keys, find_header, is_named, run_together

SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
SEPARATORS = ",;\t|，； "
NUMBER = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.I),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?", re.I),
}
MAX_SHEET_ROWS = 1_048_576
MAX_XLS_ROWS = 65_536
TELLING_ROWS = 0.2  # so many must show a decimal mark for it to hold in other columns too

Rows = list[list[Any]]

# One cell may hold a whole polygon.
csv.field_size_limit(2**31 - 1)


class MissingColumnError(InputError):
    """No row of a file holds the names that its header must have."""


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
    aliases: Sequence[Sequence[str]] = ()
    """What else each column answers to, under a header of several rows."""
    title: str = ""

    def names_of(self, column: int) -> list[str]:
        return [self.headers[column], *(self.aliases[column] if column < len(self.aliases) else ())]

    def columns_named(self, name: str) -> list[int]:
        """All that a folded name fits: by their headers, or else by their aliases."""
        for form in (fold, without_unit):
            if found := [i for i, header in enumerate(self.headers) if form(header) == name]:
                return found
        spellings = (
            {run_together(form(alias)) for alias in aliases for form in (fold, without_unit)}
            for aliases in self.aliases
        )
        return [i for i, each in enumerate(spellings) if run_together(name) in each]

    def only(self, columns: Sequence[int], name: str) -> int:
        """The one column that a name means. Copies of it do no harm."""
        if len({tuple(row[i] for row in self.rows.values()) for i in columns}) > 1:
            headers = [self.headers[i] for i in columns]
            cure = "Name the one to use in full, or remove the others"
            raise InputError(f"has several columns named {name}: {listing(headers)}. {cure}")
        return columns[0]

    def find(self, names: Iterable[str]) -> int | None:
        """The column of the first of these names; a unit in brackets after it does not matter."""
        for name in names:
            if found := self.columns_named(name):
                return self.only(found, name)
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


def _text_of(path: Path, encoding: str | None) -> str:
    if encoding is None:
        return str(decode(path.read_bytes()))
    try:
        return path.read_bytes().decode(encoding).removeprefix("\ufeff")
    except (ValueError, LookupError):
        raise InputError(f"is not text in {encoding}; correct `encoding`, or remove it") from None


def _readings(
    source: Path | pd.DataFrame, sheet: str | None, encoding: str | None
) -> Iterable[tuple[Rows, str]]:
    """Each way to see the source as rows: its sheets, or its text split at each separator."""
    if isinstance(source, pd.DataFrame):
        yield rows_of(source.reset_index() if source.index.name else source), ""
    elif source.suffix.lower() in SPREADSHEETS:
        with load_workbook(source) as book:
            names = [each for each in book.sheet_names if not sheet or fold(each) == fold(sheet)]
            if not names:
                raise InputError(f"has the sheets {listing(book.sheet_names)}; none is {sheet!r}")
            for name in names:
                cells = book.get_sheet_by_name(name, load_merged_cells=False)
                yield cells.to_python(skip_empty_area=False, preserve_errors=True), ""
    else:
        text = _text_of(source, encoding)
        for separator in (each for each in SEPARATORS if each in text or each == ","):
            lines = io.StringIO(text, newline=None)
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            yield list(rows), separator


def _as_given(cell: Any) -> Any:
    """A formula's error is text such as #REF!, as it is in a CSV."""
    if isinstance(cell, str):
        return unescaped(cell)
    return cell.value if isinstance(cell, CellError) else cell


def _table_in(rows: Rows, keys: Keys, wanted: Collection[str], separator: str) -> Table | None:
    filled = {
        n: list(map(_as_given, row)) for n, row in enumerate(rows, 1) if any(map(as_label, row))
    }
    if not (header := find_header(filled, keys, wanted, has_blanks=separator != " ")):
        return None
    names = header.names
    body = {
        n: row + [""] * (len(names) - len(row)) for n, row in filled.items() if n > header.rows[-1]
    }
    # A long table may repeat its header.
    repeated = [filled[n] for n in header.rows]
    body = {
        n: row
        for n, row in body.items()
        if not is_named(row[header.key_column], keys[0]) and filled[n] not in repeated
    }
    ragged = {n for n in body if any(map(as_label, filled[n][len(names) :]))}
    if separator == " ":  # a blank cell leaves no trace
        ragged |= {n for n in body if sum(map(bool, filled[n])) < sum(map(bool, names))}
    return Table(names, body, separator, frozenset(ragged), header.aliases, header.title)


def check_source(source: object) -> None:
    """A table is one file, or a DataFrame."""
    if isinstance(source, tuple):
        raise InputError(f"is a list of {len(source)} files; put their rows into one file")
    if not isinstance(source, Path | pd.DataFrame):
        raise InputError("must be a table or a layer of points")


def read_table(
    source: Path | pd.DataFrame,
    *keys: Collection[str],
    sheet: str | None = None,
    encoding: str | None = None,
    preferably: Collection[str] = (),
) -> Table:
    """The table whose header holds one name from each key. Names are in lower case.

    Among several sheets, one that also has a column in `preferably` is taken.
    """
    check_source(source)
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"no such file: {source}")
    suffix = source.suffix.lower() if isinstance(source, Path) else None
    try:
        readings = _readings(source, sheet, encoding)
        tables = [
            table for rows, mark in readings if (table := _table_in(rows, keys, preferably, mark))
        ]
    except (CalamineError, csv.Error, OSError) as error:
        raise InputError(f"cannot be read as a table ({error})") from None
    if not tables:
        wanted = ", beside one named ".join(str(listing(dict.fromkeys(key), 7)) for key in keys)
        raise MissingColumnError(f"has no column named {wanted}")
    tables = [table for table in tables if any(map(table.columns_named, preferably))] or tables
    if not (tables := [table for table in tables if table.rows]):
        raise InputError("has no rows below its header")
    if suffix in SPREADSHEETS and len(tables) > 1:
        raise InputError("has such a table on several sheets; save the one to use by itself")
    table = max(tables, key=lambda table: (len(table.headers) > 1, *_fit(table)))
    _check_quotes(table)
    if suffix and (last := max(table.rows)) == (
        MAX_XLS_ROWS if suffix == ".xls" else MAX_SHEET_ROWS
    ):
        raise InputError(
            f"ends in row {last:,}, where Excel cuts off a longer table. Give the CSV as it was "
            "before Excel saved it"
        )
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
