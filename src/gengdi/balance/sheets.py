"""The account's tables as an official reads them, for both the page and the workbook."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gengdi.balance.backtest import FORECASTS, PARTS
from gengdi.balance.closing import SIDES, VERDICTS, limit_column
from gengdi.balance.ledger import WHOLE
from gengdi.balance.result import BalanceResult
from gengdi.balance.terms import AREA, CAPACITY, KINDS, Kind
from gengdi.core.messages import Message, catalogue
from gengdi.land.settings import BASELINE
from gengdi.report.numbers import PER_HECTARE, decimals_for, number

VIEW, PERIOD = ["scenario", "year"], ["from_year", "year"]
MAX_CLASSES = 10
WORDS = (
    *("zone", "from_zone", "present_use", "account", "for_others", "land", "range", "unit"),
    *("verdict", "fallback"),
)
DECIMALS = {"rank": 0, "sites": 0, "grade": 0, "score": 3, "lon": 5, "lat": 5, "x": 2, "y": 2}


class Column(NamedTuple):
    key: str
    header: str
    unit: str = ""
    scale: float = 1
    decimals: int | None = None
    """None for text."""

    def text(self, value: Any) -> str:
        if self.decimals is None:
            return str(value)
        shown = number(value * self.scale, self.decimals)
        # A gap must not read as none.
        if value and not shown.strip("0.") and self.unit != "%":
            return ("< " if value > 0 else "> −") + number(10.0**-self.decimals, self.decimals)
        return shown


@dataclass(frozen=True)
class Sheet:
    name: str
    """Its key among the words."""
    keys: list[str]
    """The columns that tell one scenario and year, or one period, from the next."""
    columns: list[Column]
    rows: pd.DataFrame
    totals: pd.DataFrame | None = None

    def block(self, *key: Any) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
        """The rows of one scenario and year, and their total."""
        rows = self.rows[(self.rows[self.keys] == list(key)).all(axis=1)]
        has_total = self.totals is not None and len(rows) > 1
        total = self.totals.loc[key].to_dict() if has_total and self.totals is not None else None
        return rows.to_dict("records"), total

    def limits(self, column: Column) -> list[Column]:
        """The lower and the upper one, where it has them."""
        keys = (limit_column(column.key, side) for side in SIDES)
        return [
            column._replace(key=key, header=f"{column.header} {share}")
            for key, share in zip(keys, ("5%", "95%"), strict=True)
            if key in self.rows
        ]


class AccountSheets:
    def __init__(self, account: BalanceResult, words: Mapping[str, str], unit: str) -> None:
        self._account, self._words, self._unit = account, words, unit
        verdicts = {name: words[f"verdict_{name}"] for name in VERDICTS}
        self._table, self._totals = (
            rows.assign(verdict=rows["verdict"].map(verdicts).fillna(words["verdict_none"]))
            for rows in (account.table, account.totals)
        )
        largest = account.totals.max(numeric_only=True)
        moved = max(*largest[["lost_ha", "gained_ha", "reserve_ha"]], largest["cropland_ha"] / 100)
        self._area_decimals = decimals_for(moved * PER_HECTARE[unit], 4.5, 2)
        self._grain_decimals = decimals_for(largest.get("capacity_lost_kg", 0) / 1000, 4.5, 1)
        soil = account.table.get("lost_soil", pd.Series([0])).abs().max()
        self._soil_decimals = decimals_for(soil, 3.99, 12)

    def scenario(self, name: str) -> str:
        return self._words[BASELINE] if name == BASELINE else name

    def column(self, key: str, header: str | None = None) -> Column:
        words, ending = self._words, key.rpartition("_")[2]
        header = header or words.get(f"column_{key}") or words[f"column_{_part_of(key)}"]
        if key in WORDS:
            return Column(key, header)
        if ending == "ha":
            return Column(
                key, header, words[self._unit], PER_HECTARE[self._unit], self._area_decimals
            )
        if ending == "kg":
            return Column(key, header, words["tonnes"], 0.001, self._grain_decimals)
        if ending in ("share", "chance"):
            return Column(key, header, "%", 100, 0)
        decimals = self._soil_decimals if ending == "soil" else DECIMALS.get(key, 1)
        return Column(key, header, decimals=decimals)

    def _of_zones(self, name: str, keys: Sequence[str], past: bool = False) -> Sheet:
        account = self._account
        rows, totals = (account.past, account.past_totals) if past else (self._table, self._totals)
        # A share of coverage is news only where it is not whole.
        keys = [
            own for own in keys if own in rows and ("_share" not in own or rows[own].min() < WHOLE)
        ]
        columns = [self.column(own) for own in ("zone", *keys)]
        return Sheet(name, PERIOD if past else VIEW, columns, rows, totals)

    def kind(self, kind: Kind, past: bool = False) -> Sheet:
        keys = [kind.stock, *map(kind.column, ("lost", "gained", "net", "credited", "reserve"))]
        keys += [*map(kind.column, ("gap", "surplus")), kind.gap_chance]
        if kind is CAPACITY:
            keys += ["lost_grade", "gained_grade"]
            keys += ["graded_share", "lost_graded_share", "gained_graded_share"]
        if kind is AREA:
            keys += ["lost_to_built_ha", "basic_lost_ha"] * past
            keys = ["verdict", *keys, "mapped_share"]
        return self._of_zones(f"{'past' if past else 'sheet'}_{kind.name}", keys, past)

    def past(self) -> list[Sheet]:
        kinds = (own for own in KINDS if {own.stock, own.column("gained")} & {*self._account.past})
        return [self.kind(own, past=True) for own in kinds]

    def overview(self) -> Sheet:
        keys = ["cropland_ha", "lost_ha", "lost_to_built_ha", "gained_ha", "net_ha"]
        keys += ["credited_ha", "reserve_ha", "gap_ha", "verdict"]
        columns = [self.column(key) for key in keys if key in self._totals]
        columns += [
            self.column(key, self._words[f"gap_of_{own.name}"])
            for own in KINDS[1:]
            if (key := own.column("gap")) in self._account.totals
        ]
        return Sheet("sheet_summary", VIEW, columns, self._totals.reset_index())

    def credit(self) -> Sheet:
        keys = ["lost_ha", "lost_to_built_ha", "gained_ha", "credited_ha", "exchange_ha"]
        return self._of_zones("sheet_credit", [*keys, "eligible_ha", "reserve_ha", "margin_ha"])

    def backtest(self) -> Sheet | None:
        if not (test := self._account.backtest):
            return None
        columns = [
            self.column(
                f"{source}_{part}_ha",
                self._words["backtest_column"].format(
                    part=self._words[f"column_{part}"], source=self._words[f"source_{source}"]
                ),
            )
            for part in PARTS
            for source in (*FORECASTS, "observed")
        ]
        totals = test.table.groupby(PERIOD).sum(numeric_only=True)
        return Sheet("sheet_backtest", PERIOD, [self.column("zone"), *columns], test.table, totals)

    def protection(self) -> Sheet | None:
        keys = ["basic_ha", "basic_lost_ha"]
        if "retention_ha" in self._account.table:
            keys += ["end_cropland_ha", "retention_ha", "retention_margin_ha"]
        sheet = self._of_zones("sheet_protection", keys)
        return sheet if len(sheet.columns) > 1 else None

    def _by_class(self, name: str, long: pd.DataFrame, code: str, title: str, area: str) -> Sheet:
        """One column for each of the largest classes."""
        sizes = long.groupby(code, sort=False)[area].sum().sort_values(ascending=False)
        shown = sizes.index[sizes > 0][:MAX_CLASSES]
        titles = long.groupby(code)[title].first()
        columns = [self.column(f"class_{own}_ha", titles[own]) for own in shown]
        columns += [self.column("class_other_ha")] * int((sizes > 0).sum() > len(shown))
        keys = np.where(
            long[code].isin(shown), "class_" + long[code].astype(str) + "_ha", "class_other_ha"
        )
        wide = long.groupby([*VIEW, "zone", keys])[area].sum(min_count=1).unstack()
        table = self._account.table
        rows = table.join(wide, on=[*VIEW, "zone"])
        totals = self._account.totals.join(wide.groupby(level=VIEW).sum(min_count=1))
        first = [self.column("zone"), self.column("lost_ha")]
        return Sheet(
            name,
            VIEW,
            first + columns,
            rows.drop(columns=table.filter(regex="_(lower|upper)_")),
            totals,
        )

    def lost_to(self) -> Sheet:
        lost = self._account.lost_to
        return self._by_class("sheet_lost_to", lost, "to_code", "to_class", "lost_ha")

    def crops(self) -> Sheet | None:
        if (lost := self._account.lost_crops) is None:
            return None
        sheet = self._by_class("sheet_crops", lost, "code", "crop", "area_ha")
        coverage = self._of_zones(sheet.name, ["lost_crops_share"]).columns[1:]
        return replace(sheet, columns=sheet.columns + coverage)

    def soil(self) -> Sheet | None:
        keys = ["lost_soil", "reserve_soil", "lost_soil_share", "reserve_soil_share"]
        return self._of_zones("sheet_soil", keys) if self._account.soil_title else None

    def soil_grades(self) -> Sheet | None:
        if (grades := self._account.soil_grades) is None:
            return None
        rows = grades.assign(land=[self._words[f"land_{own}"] for own in grades["land"]])
        keys = ("zone", "land", "grade", "range", "area_ha")
        return Sheet("sheet_soil_grades", VIEW, [self.column(own) for own in keys], rows)

    def transfers(self) -> Sheet:
        rows, words = self._account.transfers, self._words
        units = {own.name: self.column(own.column("gap")) for own in KINDS}
        rows = rows.assign(
            amount=rows["amount"] * [units[own].scale for own in rows["account"]],
            unit=[units[own].unit for own in rows["account"]],
            account=[words[f"sheet_{own}"] for own in rows["account"]],
        )
        keys = ("zone", "account", "from_zone", "amount", "unit", "distance_km")
        columns = [self.column(own) for own in keys]
        columns[3] = columns[3]._replace(decimals=max(self._area_decimals, 1))
        return Sheet("sheet_transfers", VIEW, columns, rows)

    def needs(self) -> Sheet:
        gives = ["for_others_ha"] * bool(self._account.table["for_others_ha"].any())
        keys = ["needed_ha", *gives, "reserve_ha", "sites", "sites_ha", "fallback_ha"]
        return self._of_zones("sheet_needs", keys)

    def sites(self) -> Sheet:
        sites = self._account.sites
        keys = ["zone", "rank", "area_ha", "score", "present_use", "slope_degrees", "soil"]
        keys += [key for key in ("fallback", "for_others") if sites[key].any()] + ["lon", "lat"]
        if "x" in sites and sites["x"].abs().max() > 360:  # A map in degrees adds nothing to them.
            keys += ["x", "y"]
        columns = [self.column(own) for own in keys if sites[own].notna().any() or sites.empty]
        decimals = max(self._area_decimals, decimals_for(PER_HECTARE[self._unit], 2, 4))
        columns[2] = columns[2]._replace(decimals=decimals)
        marks = [self._words["for_others" if own else "for_itself"] for own in sites["for_others"]]
        kinds = [
            self._words["fallback" if poor else "column_reserve"] for poor in sites["fallback"]
        ]
        rows = sites.assign(for_others=marks, fallback=kinds, site=sites.index)
        return Sheet("sheet_sites", VIEW, columns, rows)

    def all(self) -> Iterator[Sheet]:
        yield from map(self.kind, self._account.kinds)
        more = self.protection(), self.lost_to(), self.crops(), self.soil(), self.soil_grades()
        yield from (sheet for sheet in (self.credit(), *more, self.backtest()) if sheet)
        yield from (self.transfers(), self.needs(), self.sites(), *self.past())

    def settings(self) -> list[tuple[str, str]]:
        """The values that the account was kept with."""
        account, words, terms = self._account, self._words, self._account.ledger.terms
        settings, names, site = terms.settings, account.ledger.zones.names, self.column("area_ha")
        limits = (
            f"{own * site.scale:,g}" for own in (settings.min_site_ha, settings.site_limit_ha)
        )
        rows = [
            (words["setting_probability"], f"{settings.min_probability:g}"),
            (words["setting_mapped"], f"{100 * settings.min_mapped_share:g}%"),
            (words["setting_sites"], f"{' – '.join(limits)} {site.unit}"),
            (words["setting_areas"], words["areas_net" if terms.net_shares else "areas_gross"]),
        ]
        if CAPACITY in account.kinds:
            formula = {"top": settings.worst_grade + 1, "kg": f"{settings.grade_kg:,g}"}
            rows.append((words["sheet_capacity"], words["capacity_formula"].format(**formula)))
        for key in ("new_grade", "new_paddy_share"):
            if (values := terms.per_zone.get(key)) is not None:
                each = [f"{z} {own:g}" for z, own in zip(names, values, strict=True) if own == own]
                text = f"{values[0]:g}" if np.ptp(values) == 0 else words["separator"].join(each)
                rows.append((words[f"setting_{key}"], text))
        for rule in account.screen.applied:
            name = rule.name if rule.is_custom else words[f"rule_{rule.name}"]
            value = (
                words["rule_without_data"] if rule.value is None else rule.value or words["none"]
            )
            rows.append((words["setting_rule"].format(rule=name), value))
        return rows


def _part_of(key: str) -> str:
    """The three accounts' columns share their headers."""
    return (
        key.removeprefix("paddy_").removeprefix("capacity_").removesuffix("_kg").removesuffix("_ha")
    )


def load_words(language: str) -> dict[str, str]:
    packages = "report", "land.screen", "balance"
    texts = {
        key.rpartition(".")[2]: text[language]
        for name in packages
        for key, text in catalogue(name).items()
    }
    joints = {
        "separator": "core.list_separator",
        "space": "core.sentence_separator",
        "none": "core.none",
    }
    return texts | {name: Message(key).text(language).strip("|") for name, key in joints.items()}
