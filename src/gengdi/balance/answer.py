"""The balance's answer in plain sentences, for the report and the workbook."""

from collections.abc import Callable, Iterator
from itertools import product

import pandas as pd

from gengdi.balance.accounts import AREA, CAPACITY, Account
from gengdi.balance.ledger import FULL_COVERAGE
from gengdi.balance.margins import VERDICTS, interval_columns
from gengdi.balance.tables.sheets import BalanceSheets
from gengdi.core import Message, listing, sentences
from gengdi.report.presentation import scenario_name

MAX_CLASSES_NAMED = 6


class Answer:
    """For one scenario and year. Each private generator gives the sentences on one subject."""

    def __init__(self, sheets: BalanceSheets, scenario: str, year: int) -> None:
        self._sheets, self._scenario, self._year = sheets, scenario, year
        self._result = result = sheets.result
        rows = self._rows_of(result.table)
        self._total = result.totals.loc[scenario, year]
        self._judged = rows.dropna(subset="verdict")
        self._unjudged = rows["zone"][rows["verdict"].isna()]
        # Some sentences have a wording for a region that is not divided into zones.
        self._scope = "_region" if len(rows) == 1 else ""

    def paragraphs(self) -> list[Message]:
        """The area account first, then what else the project has."""
        paragraphs = (
            sentences(*self._change()),
            sentences(*self._building()),
            sentences(*self._destinations(), *self._credit()),
            sentences(*self._reserve(), *self._verdicts(), *self._conditions()),
            sentences(*self._other_accounts()),
            sentences(*self._protection(), *self._sites()),
        )
        return [paragraph for paragraph in paragraphs if paragraph]

    def _rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["scenario"] == self._scenario) & (table["year"] == self._year)]

    def _amount(self, key: str, value: float | None = None) -> Message:
        """A value in the unit of a column; by default the column's total."""
        return self._sheets.column(key).amount(self._total[key] if value is None else value)

    def _with_interval(self, key: str) -> Message:
        lower, upper = map(self._sheets.column(key).figure, self._total[interval_columns(key)])
        if lower == upper:
            return self._amount(key)
        return Message("balance.with_range", amount=self._amount(key), lower=lower, upper=upper)

    def _change(self) -> Iterator[Message]:
        yield Message(
            "balance.answer_account",
            cropland=self._amount("cropland_ha"),
            scenario=scenario_name(self._scenario),
            start=self._result.ledger.land.years[-1],
            year=self._year,
            **{part: self._with_interval(f"{part}_ha") for part in ("lost", "gained", "net")},
        )

    def _building(self) -> Iterator[Message]:
        if "lost_to_built_ha" in self._total:
            yield Message("balance.answer_built", lost=self._with_interval("lost_to_built_ha"))
        else:
            yield Message("balance.answer_built_unknown")

    def _destinations(self) -> Iterator[Message]:
        legend, lost_to = self._result.ledger.land.legend, self._rows_of(self._result.lost_to)
        built = [legend.codes[k] for k in legend.roles.get("built", ())]
        others = lost_to[~lost_to["to_code"].isin(built)].groupby("to_class")["lost_ha"].sum()
        if classes := listing(
            Message("balance.class_amount", name=name, amount=self._amount("lost_ha", hectares))
            for name, hectares in others[others > 0].nlargest(MAX_CLASSES_NAMED).items()
        ):
            yield Message("balance.answer_destinations", classes=classes)

    def _credit(self) -> Iterator[Message]:
        total = self._total
        yield Message("balance.answer_credited", credited=self._amount("credited_ha"))
        if total["exchange_ha"] > 0:
            yield Message("balance.answer_exchange", exchange=self._amount("exchange_ha"))
        if "lost_to_built_ha" in total and total["credited_ha"] > 0:
            cap = total["credited_ha"] - total["lost_ha"] + total["lost_to_built_ha"]
            key = "balance.answer_cap" if cap > 0 else "balance.answer_no_cap"
            yield Message(key, cap=self._amount("lost_ha", cap))

    def _reserve(self) -> Iterator[Message]:
        if cause := self._result.no_reserve:
            yield Message(f"balance.answer_no_reserve_{cause}")
        else:
            yield Message("balance.answer_reserve_is", reserve=self._amount("reserve_ha"))

    def _verdicts(self) -> Iterator[Message]:
        total, rows, unjudged = self._total, self._judged, self._unjudged
        if rows.empty:
            yield Message("balance.answer_unmapped_all")
            return
        margin, percent = self._with_interval("margin_ha"), f"{100 * total['gap_chance']:.0f}"
        yield Message(f"balance.answer_region_{total['verdict']}", margin=margin, percent=percent)
        if not self._scope:
            counts = rows["verdict"].value_counts().reindex(VERDICTS, fill_value=0)
            yield Message("balance.answer_verdicts", zones=len(rows), **counts)
        if not self._scope and total["gap_ha"] > 0:
            yield Message("balance.answer_gaps", gap=self._with_interval("gap_ha"))
            given = self._rows_of(self._result.transfers).query("account == 'area'")["amount"].sum()
            extent = "all" if given > total["gap_ha"] - 1e-3 else "part"
            key = f"balance.answer_surplus_{extent}" if given else "balance.answer_surplus_none"
            yield Message(key, given=self._amount("gap_ha", given))
        if len(unjudged):
            yield Message("balance.answer_unmapped", names=listing(unjudged), count=len(unjudged))

    def _conditions(self) -> Iterator[Message]:
        assumptions = self._result.assumptions[self._scenario]
        if assumptions.has_demand_table:
            yield Message("balance.answer_demand_table")
        if effect := assumptions.restrictions.get(self._year):
            yield Message(f"balance.answer_restrictions_{effect}")
            if self._result.cropland_outside_zones_ha > 0:
                yield Message("balance.answer_restrictions_outside")
        if assumptions.backtest_obstacle and self._result.backtest:
            yield Message(f"balance.not_backtested_{assumptions.backtest_obstacle}")
            yield Message("balance.answer_baselines_backtest")

    def _other_accounts(self) -> Iterator[Message]:
        for account in (account for account in self._result.accounts if account is not AREA):
            if account is CAPACITY and self._total["lost_graded_share"] == 0:
                yield Message("balance.answer_no_grades")
                continue
            lost = self._amount(account.column("lost"))
            yield Message(f"balance.answer_lost_{account.name}", lost=lost)
            if account is CAPACITY:
                yield from self._grades()
            if account.column("gap") in self._judged and len(self._judged):
                yield from self._gaps(account)

    def _grades(self) -> Iterator[Message]:
        total = self._total
        if (graded := total["lost_graded_share"]) < FULL_COVERAGE:
            yield Message("balance.answer_ungraded", share=f"{100 * graded:.0f}")
        if total["lost_ha"] > 0:
            yield Message("balance.answer_grade", lost=f"{total['lost_grade']:.1f}")
            if total.get("gained_grade", 0) > 0:
                yield Message("balance.answer_new_grade", gained=f"{total['gained_grade']:.1f}")

    def _gaps(self, account: Account) -> Iterator[Message]:
        rows, key = self._judged, account.column("gap")
        counts = {
            "gap": (rows[key] > 0).sum(),
            "unknown": rows[key].isna().sum(),
            "uncertain": ((rows[key] == 0) & (rows[account.column("margin_lower")] < 0)).sum(),
        }
        values = {"zones": len(rows), "gap": self._amount(key, rows[key].sum())}
        for state, count in counts.items():
            if count:
                yield Message(f"balance.answer_other_{state}{self._scope}", count=count, **values)
        if not any(counts.values()):
            yield Message("balance.answer_other_closed")

    def _protection(self) -> Iterator[Message]:
        rows = self._judged
        if "basic_lost_ha" in rows:
            is_lost = self._total["basic_lost_ha"]
            key = "balance.answer_basic" if is_lost else "balance.answer_basic_kept"
            yield Message(key, lost=self._amount("basic_lost_ha"))
        if (margins := rows.get("retention_margin_ha")) is None or margins.isna().all():
            return
        if len(shortfalls := -margins[margins.round(6) < 0]):
            counts = {"short": len(shortfalls), "zones": len(rows)}
            gap = self._amount("retention_ha", shortfalls.sum())
            yield Message(f"balance.answer_retention_missed{self._scope}", gap=gap, **counts)
        elif len(self._unjudged):
            yield Message("balance.answer_retention_met_mapped")
        else:
            yield Message("balance.answer_retention_met")

    def _can_close(self, account: Account) -> bool:
        """Whether new land can close this account in every zone, by a known amount."""
        rows, per_ha = self._judged, self._result.ledger.parameters.per_new_hectare(account)
        if per_ha is None or rows[account.column("gap")].isna().any():
            return False
        is_short = rows[account.column("credited")] < rows[account.column("lost")]
        return not ((per_ha == 0) & is_short).any()

    def _sites(self) -> Iterator[Message]:
        total, result = self._total, self._result
        if total["needed_ha"] > 0:
            covered = [account.name for account in result.accounts if self._can_close(account)]
            if "retention_ha" in total:
                covered.append("retention")
            key = "balance.answer_sites" if total["sites"] else "balance.answer_no_sites"
            yield Message(
                "balance.answer_unranked" if result.no_reserve else key,
                needed=self._amount("needed_ha"),
                parts=listing(Message(f"balance.part_{name}") for name in covered),
                count=f"{total['sites']:,.0f}",
                area=self._amount("sites_ha"),
            )
        if total["fallback_ha"] > 0:
            yield Message("balance.answer_fallback", area=self._amount("fallback_ha"))


def backtest_paragraph(sheets: BalanceSheets) -> Message:
    """How far off the balance would have been in the last observed period."""
    if not (test := sheets.result.backtest):
        return Message(f"balance.not_backtested_{sheets.result.not_backtested}")
    amount, (start, end) = sheets.column("lost_ha").amount, test.years

    def amounts(measure: Callable[[str, str], float], *sources: str) -> dict[str, Message]:
        pairs = product(sources, ("lost", "net"))
        return {f"{source}_{part}": amount(measure(source, part)) for source, part in pairs}

    totals = amounts(test.total_ha, "forecast", "observed")
    errors = amounts(test.error_ha, "forecast", "naive", "no_change")
    key = "balance.backtest_errors" if len(test.table) > 1 else "balance.backtest_errors_region"
    parts = [Message("balance.backtest_totals", start=start, end=end, **totals)]
    parts.append(Message(key, **errors))
    for source, part in (("naive", "lost"), ("naive", "net"), ("no_change", "net")):
        if not test.beats(source, part):
            parts.append(Message(f"balance.backtest_behind_{source}_{part}"))
    if sites := test.sites:
        top, random = (f"{100 * share:.1f}" for share in (sites.top_share, sites.eligible_share))
        area = amount(sites.top_ha)
        parts.append(Message("balance.backtest_sites", area=area, top=top, random=random))
    return sentences(*parts)
