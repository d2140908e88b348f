"""The account's answer for one scenario and year, in plain sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from gengdi.balance.closing import SIDES, VERDICTS, limit_column
from gengdi.balance.ledger import WHOLE
from gengdi.balance.result import BalanceResult
from gengdi.balance.sheets import AccountSheets
from gengdi.balance.terms import AREA, CAPACITY, Kind
from gengdi.core.messages import listing

MAX_TAKERS = 6


def verdict(
    account: BalanceResult,
    sheets: AccountSheets,
    words: Mapping[str, str],
    scenario: str,
    year: int,
) -> list[str]:
    """Paragraphs: the area account first, then what else the project has."""
    rows, transfers = (
        own[(own["scenario"] == scenario) & (own["year"] == year)]
        for own in (account.table, account.transfers)
    )
    total, region = account.totals.loc[scenario, year], "_region" * (len(rows) == 1)
    unjudged, rows = rows["zone"][rows["verdict"].isna()], rows.dropna(subset="verdict")
    basis = account.bases[scenario]

    def amount(key: str, value: float | None = None) -> str:
        column = sheets.column(key, key)
        return (
            f"{column.text(total[key] if value is None else value)}\N{NO-BREAK SPACE}{column.unit}"
        )

    def ranged(key: str) -> str:
        lower, upper = (total[limit_column(key, side)] for side in SIDES)
        text = sheets.column(key, key).text
        if text(lower) == text(upper):
            return amount(key)
        return words["with_range"].format(amount=amount(key), lower=text(lower), upper=text(upper))

    def say(key: str, **values: Any) -> str:
        return words.get(key + region, words[key]).format(zones=len(rows), **values)

    def change() -> Iterator[str]:
        moved = {part: ranged(f"{part}_ha") for part in ("lost", "gained", "net")}
        when = {"start": account.ledger.land.years[-1], "year": year}
        stock, name = amount("cropland_ha"), sheets.scenario(scenario)
        yield say("answer_account", cropland=stock, scenario=name, **moved, **when)

    def building() -> Iterator[str]:
        if "lost_to_built_ha" in total:
            yield say("answer_built", lost=ranged("lost_to_built_ha"))
        else:
            yield say("answer_built_unknown")

    def takers() -> Iterator[str]:
        legend, lost_to = account.ledger.land.legend, account.lost_to
        built = [legend.codes[k] for k in legend.roles.get("built", ())]
        lost_to = lost_to[(lost_to["scenario"] == scenario) & (lost_to["year"] == year)]
        others = lost_to[~lost_to["to_code"].isin(built)].groupby("to_class")["lost_ha"].sum()
        largest = others[others > 0].nlargest(MAX_TAKERS).items()
        if named := [f"{name} {amount('lost_ha', hectares)}" for name, hectares in largest]:
            yield say("answer_takers", classes=words["separator"].join(named))
        yield say("answer_credited", credited=amount("credited_ha"))
        if total["exchange_ha"] > 0:
            yield say("answer_exchange", exchange=amount("exchange_ha"))
        if "lost_to_built_ha" in total and total["credited_ha"] > 0:
            cap = total["credited_ha"] - total["lost_ha"] + total["lost_to_built_ha"]
            yield say("answer_cap" if cap > 0 else "answer_no_cap", cap=amount("lost_ha", cap))

    def area() -> Iterator[str]:
        if account.no_reserve:
            yield say(f"answer_no_reserve_{account.no_reserve}")
        else:
            yield say("answer_reserve_is", reserve=amount("reserve_ha"))
        if len(rows):
            chance = f"{100 * total['gap_chance']:.0f}"
            yield say(f"answer_{total['verdict']}", margin=ranged("margin_ha"), chance=chance)
            counts = rows["verdict"].value_counts().reindex(VERDICTS, fill_value=0)
            if not region:
                yield say("answer_verdicts", **counts)
            if total["gap_ha"] > 0 and not region:
                yield say("answer_gaps", gap=ranged("gap_ha"))
                given = transfers.query("account == 'area'")["amount"].sum()
                extent = "_none" if not given else "_all" * bool(given > total["gap_ha"] - 1e-3)
                yield say(f"answer_surplus{extent}", given=amount("gap_ha", given))
        if len(unjudged):
            key = "answer_unmapped" if len(rows) else "answer_unmapped_all"
            yield say(key, names=listing(unjudged), count=len(unjudged))

    def conditions() -> Iterator[str]:
        if basis.has_demand_table:
            yield say("answer_demand_table")
        if effect := basis.restrictions.get(year):
            yield say(f"answer_restrictions_{effect}")
            if account.cropland_outside_zones_ha > 0:
                yield say("answer_restrictions_outside")
        if basis.untested and account.backtest:
            yield say(f"not_backtested_{basis.untested}")
            yield say("answer_baselines_backtest")

    def other_accounts() -> Iterator[str]:
        for kind in (own for own in account.kinds if own is not AREA):
            if kind is CAPACITY and total["lost_graded_share"] == 0:
                yield say("answer_no_grades")
                continue
            yield say(f"answer_{kind.name}", lost=amount(kind.column("lost")))
            if kind is CAPACITY and total["lost_graded_share"] < WHOLE:
                yield say("answer_ungraded", share=f"{100 * total['lost_graded_share']:.0f}")
            if kind is CAPACITY and total["lost_ha"] > 0:
                yield say("answer_grade", lost=f"{total['lost_grade']:.1f}")
                if total.get("gained_grade", 0) > 0:
                    yield say("answer_new_grade", gained=f"{total['gained_grade']:.1f}")
            if (key := kind.column("gap")) not in rows or not len(rows):
                continue
            if short := (rows[key] > 0).sum():
                yield say("answer_kind_gap", gap=amount(key, rows[key].sum()), short=short)
            if unknown := rows[key].isna().sum():
                yield say("answer_kind_unknown", unknown=unknown)
            doubtful = ((rows[key] == 0) & (rows[kind.column("margin_lower")] < 0)).sum()
            if doubtful:
                yield say("answer_kind_uncertain", doubtful=doubtful)
            if not (short or unknown or doubtful):
                yield say("answer_kind_closed")

    def protection() -> Iterator[str]:
        if "basic_lost_ha" in rows:
            key = "answer_basic" if total["basic_lost_ha"] else "answer_basic_kept"
            yield say(key, lost=amount("basic_lost_ha"))
        if "retention_margin_ha" in rows and rows["retention_margin_ha"].notna().any():
            below = -rows["retention_margin_ha"][rows["retention_margin_ha"].round(6) < 0]
            key = "answer_retention" if len(below) else "answer_retention_met"
            key += "_mapped" * bool(len(unjudged) and not len(below))
            yield say(key, short=len(below), gap=amount("retention_ha", below.sum()))

    def is_covered(kind: Kind) -> bool:
        """Whether new land can close this account in every zone, by a known amount."""
        per_ha = account.ledger.terms.of_new_land(kind)
        if per_ha is None or rows[kind.column("gap")].isna().any():
            return False
        return not (
            (per_ha == 0) & (rows[kind.column("credited")] < rows[kind.column("lost")])
        ).any()

    def sites() -> Iterator[str]:
        if total["needed_ha"] > 0:
            found = {"count": f"{total['sites']:,.0f}", "area": amount("sites_ha")}
            key = "answer_sites" if total["sites"] else "answer_no_sites"
            key = "answer_unranked" if account.no_reserve else key
            covered = [own.name for own in account.kinds if is_covered(own)]
            covered += ["retention"] * ("retention_ha" in rows)
            parts = words["separator"].join(words[f"part_{own}"] for own in covered)
            yield say(key, needed=amount("needed_ha"), parts=parts, **found)
        if total["fallback_ha"] > 0:
            yield say("answer_fallback", area=amount("fallback_ha"))

    parts = (
        [*change()],
        [*building()],
        [*takers()],
        [*area(), *conditions()],
        [*other_accounts()],
        [*protection(), *sites()],
    )
    return [words["space"].join(sentences) for sentences in parts if sentences]


def backtest_sentences(
    account: BalanceResult, sheets: AccountSheets, words: Mapping[str, str]
) -> list[str]:
    """How far off the account would have been in the last observed period."""
    if not (test := account.backtest):
        return [words[f"not_backtested_{account.not_backtested}"]]
    column = sheets.column("lost_ha")

    def amount(hectares: float) -> str:
        return f"{column.text(hectares)}\N{NO-BREAK SPACE}{column.unit}"

    totals = {
        f"{source}_{part}": amount(test.total_ha(source, part))
        for source in ("forecast", "observed")
        for part in ("lost", "net")
    }
    errors = {
        f"{source}_{part}": amount(test.error_ha(source, part))
        for source in ("forecast", "naive", "no_change")
        for part in ("lost", "net")
    }
    start, end = test.years
    found = [
        words["backtest_totals"].format(start=start, end=end, **totals),
        words["backtest_errors" + "_region" * (len(test.table) == 1)].format(**errors),
    ]
    found += [
        words[f"backtest_behind_{source}_{part}"]
        for source, part in (("naive", "lost"), ("naive", "net"), ("no_change", "net"))
        if not test.beats(source, part)
    ]
    if sites := test.sites:
        top, random = (f"{100 * each:.1f}" for each in (sites.top_share, sites.eligible_share))
        found.append(
            words["backtest_sites"].format(area=amount(sites.top_ha), top=top, random=random)
        )
    return found
