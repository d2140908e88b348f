"""The account as an Excel workbook: one sheet for programs, and the others for people."""

import io
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from gengdi.balance.result import BalanceResult
from gengdi.balance.sheets import AccountSheets, Column, Sheet, load_words
from gengdi.balance.verdict import backtest_sentences, verdict
from gengdi.geo.io.tables.table import MAX_SHEET_ROWS

HEADER = {"bold": True, "text_wrap": True, "align": "center", "valign": "vcenter"}
HEADER |= {"bg_color": "#f3e9b8", "border": 1}
TEXT_WIDTH, LINE_HEIGHT = 110, 15  # characters; points
A4 = 9
MAX_CELL_LENGTH, MAX_NAME_LENGTH = 32_767, 31  # Excel's limits


def _width(text: object) -> int:
    return sum(1 + (unicodedata.east_asian_width(own) in "WF") for own in str(text))


def _pieces(items: Any, length: int) -> list[Any]:
    """At least one, so that an empty table or text keeps its place."""
    return [items[start : start + length] for start in range(0, len(items) or 1, length)]


def _numbered(name: str, part: int) -> str:
    """The name of a sheet, or of one that continues it."""
    ending = f" ({part + 1})" if part else ""
    return name[: MAX_NAME_LENGTH - len(ending)] + ending


class _Book:
    def __init__(
        self, book: Any, account: BalanceResult, name: str, language: str, unit: str
    ) -> None:
        self._book, self._account, self._name = book, account, name
        self._words = load_words(language)
        self._sheets = AccountSheets(account, self._words, unit)
        self._style = cache(lambda **properties: book.add_format(properties))

    def _page(self, name: str, part: int = 0, parts: int = 1) -> Any:
        page = self._book.add_worksheet(_numbered(self._words[name], part))
        title = self._words["sheet_title"].format(name=self._name, sheet=self._words[name])
        if parts > 1:
            title += self._words["sheet_part"].format(part=part + 1, parts=parts)
        page.write_string(0, 0, title, self._style(bold=True, font_size=14))
        page.set_paper(A4)
        page.set_landscape()
        page.fit_to_pages(1, 0)
        page.set_footer("&C&P / &N")
        return page

    def _cell(self, page: Any, at: tuple[int, int], value: Any, form: str, **style: Any) -> None:
        if isinstance(value, str):
            text = value if len(value) <= MAX_CELL_LENGTH else value[: MAX_CELL_LENGTH - 1] + "…"
            page.write_string(*at, text, self._style(**style))
        elif pd.isna(value):
            page.write_blank(*at, None, self._style(**style))
        else:
            page.write_number(*at, value, self._style(num_format=form, **style))

    def _paragraphs(
        self, page: Any, row: int, texts: Iterable[str], last: int, width: float
    ) -> None:
        for number, text in enumerate(texts, row):
            page.merge_range(number, 0, number, last, "")
            page.write_string(number, 0, text, self._style(text_wrap=True, valign="top"))
            page.set_row(number, LINE_HEIGHT * (_width(text) // int(0.95 * width) + 1) + 4)

    def data(self) -> list[str]:
        """Returns a remark if it takes more than one sheet."""
        tables = _pieces(self._account.table, MAX_SHEET_ROWS - 1)
        for part, table in enumerate(tables):
            self._data_page(self._book.add_worksheet(_numbered("balance", part)), table)
        return [self._words["balance_continues"].format(parts=len(tables))] if tables[1:] else []

    def _data_page(self, page: Any, table: pd.DataFrame) -> None:
        page.freeze_panes(1, 3)
        page.fit_to_pages(1, 0)
        for column, (header, values) in enumerate(table.items()):
            page.write_string(0, column, header, self._style(bold=True))
            page.set_column(column, column, max(len(header) + 2, 14))
            form = "General" if header in ("year", "sites") else "#,##0.00"
            for row, value in enumerate(values.tolist(), 1):
                self._cell(page, (row, column), value, form)

    def table(self, sheet: Sheet, remarks: Sequence[str] = ()) -> Any:
        """Returns its first page. Rows that Excel has no room for go on to further ones."""
        words = self._words
        columns = [Column(own, words[f"column_{own}"]) for own in sheet.keys]
        columns += sheet.columns
        lines = []
        for key in sheet.rows[sheet.keys].drop_duplicates().itertuples(index=False, name=None):
            rows, total = sheet.block(*key)
            keys = dict(zip(sheet.keys, key, strict=True))
            lines += [(own, False) for own in rows]
            lines += [(total | keys | {"zone": words["total"]}, True)] if total else []
        how = words.get(f"{sheet.name}_how", "").format(soil=self._account.soil_title)
        texts = [*remarks, how] if how else remarks
        texts = [piece for text in texts for piece in _pieces(text, MAX_CELL_LENGTH)]
        parts, pages = _pieces(lines, MAX_SHEET_ROWS - 3 - len(texts)), []
        for part, shown in enumerate(parts):
            pages.append(page := self._page(sheet.name, part, len(parts)))
            width = self._lines(page, columns, shown)
            if not remarks:
                page.freeze_panes(2, 3)
                page.autofilter(1, 0, len(shown) + 1, len(columns) - 1)
            self._paragraphs(page, len(shown) + 3, texts, len(columns) - 1, width)
        return pages[0]

    def _lines(
        self, page: Any, columns: Sequence[Column], lines: Sequence[tuple[dict[str, Any], bool]]
    ) -> int:
        """Writes the header and the rows, and returns their width."""
        words, widths = self._words, []
        for position, column in enumerate(columns):
            header = words["with_unit"].format(**column._asdict()) if column.unit else column.header
            page.write_string(1, position, header, self._style(**HEADER))
            decimals = 0 if column.unit == "%" else max(column.decimals or 0, 2 * bool(column.unit))
            form = "0" if column.decimals is None else ("#,##0." + "0" * decimals).rstrip(".")
            longest = 0
            for row, (line, is_total) in enumerate(lines, 2):
                value = line.get(column.key)
                if column.key == "scenario":
                    value = self._sheets.scenario(line["scenario"])
                elif column.decimals is not None and value is not None:
                    value *= column.scale
                side = {"align": "center"} if column.key.endswith("year") else {}
                self._cell(page, (row, position), value, form, border=1, bold=is_total, **side)
                longest = max(longest, _width(value) if isinstance(value, str) else 0)
            widths.append(min(max(longest + 2, 10 if position < 2 else 15), 40))
            page.set_column(position, position, widths[-1])
        page.set_row(1, 3 * LINE_HEIGHT)
        page.repeat_rows(1)
        return sum(widths)

    def for_people(self, trust: Sequence[str], notes: Sequence[str]) -> None:
        account, sheets, words = self._account, self._sheets, self._words
        answers = [
            words["space"].join(verdict(account, sheets, words, *key))
            for key in account.totals.index
        ]
        years = words["separator"].join(map(str, account.ledger.land.years))
        left_out = [words[f"left_out_{own}"] for own in account.left_out]
        tested = words["space"].join(backtest_sentences(account, sheets, words))
        remarks = [*answers, tested, *trust, *left_out, words["subtitle"].format(years=years)]
        self.table(sheets.overview(), remarks).activate()
        filled = [own for own in sheets.all() if len(own.rows)]
        for sheet in filled:
            self.table(sheet)
        for sheet in filled[: len(account.kinds)]:
            ranges = [[own, *sheet.limits(own)] for own in sheet.columns if sheet.limits(own)]
            if ranges:
                columns = [sheet.columns[0], *(own for each in ranges for own in each)]
                self.table(replace(sheet, name=f"{sheet.name}_limits", columns=columns))
        page = self._page("sheet_settings")
        page.set_column(0, 0, 45)
        page.set_column(1, 1, TEXT_WIDTH)
        pairs = [*sheets.settings(), *((words["note"], note) for note in notes)]
        pairs = [(key, piece) for key, text in pairs for piece in _pieces(text, MAX_CELL_LENGTH)]
        for row, pair in enumerate(pairs, 1):
            for column, text in enumerate(pair):
                self._cell(page, (row, column), text, "", border=1, text_wrap=True, valign="top")


def write_workbook(
    path: Path,
    account: BalanceResult,
    *,
    name: str,
    language: str,
    area_unit: str,
    trust: Sequence[str],
    notes: Sequence[str],
) -> None:
    memory = io.BytesIO()
    with xlsxwriter.Workbook(memory, {"in_memory": True}) as file:
        book = _Book(file, account, name, language, area_unit)
        continued = book.data()
        book.for_people([*trust, *continued], notes)
    path.write_bytes(memory.getbuffer())
