"""The figures of the region, the zones and the sites, written as the report writes them."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from gengdi.app.explore.atlas import full_title
from gengdi.app.explore.stored import Outlook, Stored
from gengdi.balance.accounts import AREA, Account
from gengdi.balance.margins import interval_columns
from gengdi.balance.notebook.view import verdict_title
from gengdi.balance.tables.sheets import Column, ColumnFormats, column_header
from gengdi.core import InputError, Message, Text, translate
from gengdi.geo.webmap.plane import Plane
from gengdi.geo.webmap.polygons import Polygons
from gengdi.report.gis.layers import HECTARES, Field, VectorLayer
from gengdi.report.numbers import PER_HECTARE, area_decimals, decimals_for

Record = Mapping[str, Any]
VERDICT_ORDER = {"gap": 0, "uncertain": 1, "closes": 2}


class Figure(NamedTuple):
    text: str
    small: str = ""
    """A second line, such as the limits."""
    order: float | str | None = None
    style: str = ""


class Listing(NamedTuple):
    """A table as table.js takes it. A row is its key, its zone and its figures."""

    header: list[Figure]
    rows: list[tuple[Any, str, tuple[Figure, ...]]]
    note: str = ""


def _rows_of(table: pd.DataFrame, outlook: Outlook) -> pd.DataFrame:
    return table[(table["scenario"] == outlook[0]) & (table["year"] == outlook[1])]


class Tables:
    def __init__(self, stored: Stored, plane: Plane | None, language: str) -> None:
        self._stored, self._balance, self._plane = stored, stored.balance, plane
        self._language, self._unit = language, stored.results.summary.get("area_unit", "ha")
        self.say = cache(lambda text: translate(text, language))
        self._layers = [
            layer
            for layer in stored.layers
            if isinstance(layer, VectorLayer) and layer.is_zones and layer.fields[1:]
            if not layer.year
        ]
        self._accounts: list[Account] = []
        self._sites: Any = None
        if balance := self._balance:
            self._formats = ColumnFormats(balance.table, balance.totals, self._unit)
            self._accounts = balance.accounts
            with suppress(InputError):
                self._sites = balance.sites_on_map()

    def _header(self, column: Column) -> Figure:
        style = "text" if column.decimals is None else ""
        style += " verdict" * (column.key == "verdict")
        return Figure(self.say(column.header), self.say(column.unit), style=style)

    def _figure(self, column: Column, row: Record) -> Figure:
        if column.key == "verdict":
            verdict = row["verdict"]
            title, style = self.say(verdict_title(verdict)), f"text verdict {verdict}"
            return Figure(title, "", VERDICT_ORDER.get(verdict), style)
        if pd.isna(value := row[column.key]):
            return Figure("–")
        if column.decimals is None:
            return Figure(str(value), "", str(value), "text")
        limits = [row.get(key, math.nan) for key in interval_columns(column.key)]
        small = "" if any(map(pd.isna, limits)) else column.span(limits)
        style = "bad" if "margin" in column.key and value < 0 else ""
        return Figure(column.figure(value), small, float(value), style)

    def _listing(self, columns: list[Column], rows: pd.DataFrame, key: str, note: Text) -> Listing:
        lines = [
            (row[key], row["zone"], tuple(self._figure(column, row) for column in columns))
            for row in rows.to_dict("records")
        ]
        return Listing(list(map(self._header, columns)), lines, self.say(note))

    def region(self, outlook: Outlook | None) -> Iterator[tuple[Figure, Figure]]:
        """Headers with their figures. An older account has no margins and no verdicts."""
        if not self._balance:
            return
        row = self._balance.totals.loc[outlook].to_dict()
        if "lost_lower_ha" in row:
            yield Figure(""), Figure("", self.say(Message("app.explore.limits")), style="quiet")
        last = "margin_ha" if "margin_ha" in row else "gap_ha"
        for key in ("lost_ha", "gained_ha", "net_ha", "reserve_ha", last):
            column = self._formats.column(key)
            figure = self._figure(column, row)
            yield self._header(column), figure._replace(style=f"{figure.style} {key}")
        if "verdict" in row:
            percent = self._formats.column("gap_chance").figure(row["gap_chance"])
            chance = self.say(Message("app.explore.gap_chance", percent=percent))
            verdict = self._figure(self._formats.column("verdict"), row)
            yield Figure(self.say(Message("app.explore.region"))), verdict._replace(small=chance)

    @property
    def zone_titles(self) -> list[Text]:
        """The accounts, and then the other steps' tables by zone."""
        accounts = [Message(f"balance.sheet_{account.name}") for account in self._accounts]
        return [*accounts, *(full_title(layer.group, layer.title) for layer in self._layers)]

    def zones(self, position: int, outlook: Outlook | None) -> Listing:
        if position >= len(self._accounts):
            layer = self._layers[position - len(self._accounts)]
            rows = pd.DataFrame(self._stored.reader.read(layer).drop(columns="geometry"))
            columns = [self._field(field, rows[field.name]) for field in layer.fields]
            return self._listing(columns, rows, "zone", "")
        assert outlook
        account, rows = self._accounts[position], _rows_of(self._balance.table, outlook)
        has_margin = account.column("margin") in rows
        parts = "lost", "gained", "margin" if has_margin else "gap"
        keys = ["zone", *map(account.column, parts)]
        keys.append("verdict" if account is AREA else f"{account.name}_gap_chance")
        columns = [self._formats.column(key) for key in keys if key in rows]
        note = Message("app.explore.margin_is") if has_margin else ""
        return self._listing(columns, rows, "zone", note)

    def _field(self, field: Field, values: pd.Series) -> Column:
        if values.dtype.kind not in "iuf":
            return Column(field.name, field.title)
        largest = values.abs().max()
        if field.unit == HECTARES:
            unit, decimals = Message(f"report.{self._unit}"), area_decimals(largest, self._unit, 2)
            return Column(field.name, field.title, unit, PER_HECTARE[self._unit], decimals)
        decimals = decimals_for(largest, 3.99, 12) if values.dtype.kind == "f" else 0
        return Column(field.name, field.title, field.unit, 1, decimals)

    @property
    def has_sites(self) -> bool:
        return self._sites is not None

    def sites(self, outlook: Outlook) -> tuple[Listing, Polygons | None]:
        """In the report's order. A site's number is its row in the file, from 1."""
        rows = _rows_of(self._sites.assign(site=self._sites.index + 1), outlook)
        rows = rows.sort_values(["rank", "score"], ascending=[True, False], kind="stable")
        polygons = Polygons(self._plane, rows) if self._plane else None
        columns = [Column("site", column_header("site"))]
        columns += [self._formats.column(key) for key in ("zone", "rank")]
        columns += [self._formats.site_area(), self._formats.column("score")]
        columns += [self._formats.column("present_use")] if "present_use" in rows else []
        if "fallback" in rows and rows["fallback"].any():
            kinds = {True: Message("balance.fallback"), False: column_header("reserve")}
            rows["fallback"] = rows["fallback"].map({k: self.say(v) for k, v in kinds.items()})
            columns.append(self._formats.column("fallback"))
        table = pd.DataFrame(rows.drop(columns="geometry"))
        return self._listing(columns, table, "site", Message("app.explore.sites_are")), polygons
