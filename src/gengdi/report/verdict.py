"""The account's answer for one scenario and year, in plain sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from gengdi.balance.ledger import WHOLE
from gengdi.balance.result import Account
from gengdi.balance.terms import AREA, CAPACITY, Kind
from gengdi.report.account_sheets import AccountSheets


def verdict(
    account: Account, sheets: AccountSheets, words: Mapping[str, str], scenario: str, year: int
) -> list[str]:
    """Paragraphs: the area account first, then what else the project has."""
    rows, transfers = (
        own[(own["scenario"] == scenario) & (own["year"] == year)]
        for own in (account.table, account.transfers)
    )
    total, region = account.totals.loc[scenario, year], "_region" * (len(rows) == 1)

    def amount(key: str, value: float | None = None) -> str:
        column = sheets.column(key, key)
        return (
            f"{column.text(total[key] if value is None else value)}\N{NO-BREAK SPACE}{column.unit}"
        )

    def say(key: str, **values: Any) -> str:
        return words.get(key + region, words[key]).format(zones=len(rows), **values)

    def area() -> Iterator[str]:
        moved = {part: amount(f"{part}_ha") for part in ("cropland", "lost", "gained")}
        when = {"start": account.ledger.land.years[-1], "year": year}
        yield say("answer_account", **moved, **when, scenario=sheets.scenario(scenario))
        if not (short := (rows["gap_ha"] > 0).sum()):
            by_trend = (rows["net_ha"].round(6) >= 0).all()
            yield say(
                "answer_no_loss" if by_trend else "answer_closed", reserve=amount("reserve_ha")
            )
            return
        yield say("answer_gap", reserve=amount("reserve_ha"), gap=amount("gap_ha"), short=short)
        if given := transfers.query("account == 'area'")["amount"].sum():
            is_all = given > total["gap_ha"] - 1e-3
            yield say("answer_surplus" + "_all" * bool(is_all), given=amount("gap_ha", given))

    def other_accounts() -> Iterator[str]:
        for kind in (own for own in account.kinds if own is not AREA):
            if kind is CAPACITY and total["lost_graded_share"] == 0:
                yield say("answer_no_grades")
                continue
            yield say(f"answer_{kind.name}", lost=amount(kind.column("lost")))
            if kind is CAPACITY and total["lost_graded_share"] < WHOLE:
                yield say("answer_ungraded", share=f"{100 * total['lost_graded_share']:.0f}")
            if (key := kind.column("gap")) not in rows:
                continue
            if short := (rows[key] > 0).sum():
                yield say("answer_kind_gap", gap=amount(key, rows[key].sum()), short=short)
            if unknown := rows[key].isna().sum():
                yield say("answer_kind_unknown", unknown=unknown)
            if not (short or unknown):
                yield say("answer_kind_closed")

    def protection() -> Iterator[str]:
        if "basic_lost_ha" in rows:
            key = "answer_basic" if total["basic_lost_ha"] else "answer_basic_kept"
            yield say(key, lost=amount("basic_lost_ha"))
        if "retention_margin_ha" in rows:
            below = -rows["retention_margin_ha"][rows["retention_margin_ha"].round(6) < 0]
            key = "answer_retention" if len(below) else "answer_retention_met"
            yield say(key, short=len(below), gap=amount("retention_ha", below.sum()))

    def is_covered(kind: Kind) -> bool:
        """Whether new land can close this account in every zone, by a known amount."""
        per_ha = account.ledger.terms.of_new_land(kind)
        if per_ha is None or rows[kind.column("gap")].isna().any():
            return False
        return not ((per_ha == 0) & (rows[kind.column("net")] < 0)).any()

    def sites() -> Iterator[str]:
        if total["needed_ha"] > 0:
            found = {"count": f"{total['sites']:,.0f}", "area": amount("sites_ha")}
            key = "answer_sites" if total["sites"] else "answer_no_sites"
            covered = [own.name for own in account.kinds if is_covered(own)]
            covered += ["retention"] * ("retention_ha" in rows)
            parts = words["separator"].join(words[f"part_{own}"] for own in covered)
            yield say(key, needed=amount("needed_ha"), parts=parts, **found)

    parts = [*area()], [*other_accounts()], [*protection(), *sites()]
    return [words["space"].join(own) for own in parts if own]
