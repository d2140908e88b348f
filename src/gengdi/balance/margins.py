"""Whether each zone's accounts close: credited gain, margin and verdict, with 90% intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gengdi.balance.accounts import ACCOUNTS, CAPACITY, PADDY, Account, AccountParameters
from gengdi.balance.ledger import total
from gengdi.core.arrays import Floats, Mask, ratio
from gengdi.land.exchange import Draws
from gengdi.learn.scores import prediction_interval

VERDICTS = "closes", "uncertain", "gap"
SIDES = "lower", "upper"
WITHOUT_INTERVAL = ("exchange_ha",)


def interval_columns(column: str) -> list[str]:
    """The columns of the lower and the upper bound of a column's prediction interval."""
    part, _, unit = column.rpartition("_")
    return [f"{part}_{side}_{unit}" for side in SIDES]


def _verdicts(lower: Any, upper: Any) -> Any:
    return np.take(VERDICTS, np.add(lower < 0, upper < 0, dtype=int))


def _rounded(account: Account, values: Floats) -> Floats:
    """Rounds away float errors, which would give a gap to an account that closes exactly."""
    return values.round(6 if account.unit == "ha" else 1) + 0


@dataclass(frozen=True)
class Margins:
    """Works out credited gain - loss + reserve, for the simulated map and for each random draw."""

    parameters: AccountParameters
    changes: Mapping[str, Floats]
    """Per zone, what the simulated map shows, with `reserve_ha` and `eligible_ha`."""
    required: Mapping[str, Floats]
    """The same for the conversions that a plan requires, if it does."""
    lost_to: Floats
    closed_gain: Floats
    """By zone and class: the loss to it, and the gain from it on land that fails the screen."""
    has_verdict: Mask

    @property
    def _accounts(self) -> list[Account]:
        """Those that have a stock, and a known gain per new hectare."""
        kept = (account for account in ACCOUNTS if account.stock in self.changes)
        return [account for account in kept if self.parameters.per_new_hectare(account) is not None]

    def _ungraded_kg(self) -> Floats:
        """What the lost land without a grade would have yielded at the best grade."""
        ungraded = np.nan_to_num(1 - self.changes["lost_graded_share"]).round(9)
        return ungraded * self.changes["lost_ha"] * self.parameters.kg_per_ha(1)

    def _figures(self, draws: Draws) -> dict[str, Floats]:
        changes, required = self.changes, self.required
        stocks = {"lost_to_built_ha": "", "basic_lost_ha": "basic_ha"}
        stocks |= {account.column("lost"): account.stock for account in ACCOUNTS}
        figures = {}
        for name in (name for name in stocks if name in changes):
            certain = np.nan_to_num(required.get(name, 0))
            figures[name] = draws.lost(changes[name], certain, changes.get(stocks[name]))
        gained = draws.gained(changes["gained_ha"], required.get("gained_ha", 0))
        loss = np.nan_to_num(ratio(figures["lost_ha"], changes["lost_ha"]), nan=1)
        gain = np.nan_to_num(ratio(gained, changes["gained_ha"]), nan=1)
        # Gain on closed land offsets only the loss to that same class.
        exchange = np.zeros_like(gained)
        for k in np.flatnonzero(self.closed_gain.any(axis=0)):
            exchange += np.minimum(self.closed_gain[:, k] * gain, self.lost_to[:, k] * loss)
        open_gain = np.maximum(changes["gained_ha"] - self.closed_gain.sum(axis=1), 0)
        further = np.minimum(open_gain * (gain - 1), np.nan_to_num(changes["eligible_ha"]))
        credited = open_gain + further + exchange
        # A gain beyond the map's takes the best land, which must not count as reserve too.
        reserve = np.maximum(changes["reserve_ha"] - np.maximum(further, 0), 0)
        figures["exchange_ha"] = exchange
        figures["end_cropland_ha"] = changes["cropland_ha"] + gained - figures["lost_ha"]
        if (target := self.parameters.per_zone.get("retention_ha")) is not None:
            figures["retention_margin_ha"] = figures["end_cropland_ha"] - target
        for account in self._accounts:
            per_ha = self.parameters.per_new_hectare(account)
            lost = figures[account.column("lost")]
            # Other cropland that is converted to paddy is a gain in that account alone.
            converted = changes["paddy_gained_ha"] * gain if account is PADDY else 0
            margin = per_ha * (credited + np.nan_to_num(reserve)) + converted - lost
            margin = np.where(self.has_verdict, _rounded(account, margin), 0)
            parts = {
                "gained": per_ha * gained + converted,
                "credited": per_ha * credited + converted,
                "net": per_ha * gained + converted - lost,
                "reserve": per_ha * reserve,
                "margin": margin,
                "gap": np.maximum(0 - margin, 0),
                "surplus": np.maximum(margin, 0),
            }
            figures |= {account.column(part): values for part, values in parts.items()}
        return figures

    def _expected(self) -> pd.DataFrame:
        rows = pd.DataFrame({**self.changes, **self._figures(Draws())})
        if PADDY not in self._accounts:
            rows = rows.drop(columns="paddy_gained_ha", errors="ignore")
        if (target := self.parameters.per_zone.get("retention_ha")) is not None:
            rows["retention_ha"] = target
        if CAPACITY in self._accounts:
            rows["gained_grade"] = self.parameters.per_zone["new_grade"]
            # Lost land without a grade may have had the best, so a small surplus is no proof.
            margin = rows[CAPACITY.column("margin")]
            unproven = (margin >= 0) & (margin < self._ungraded_kg()) & self.has_verdict
            rows.loc[unproven, [CAPACITY.column("gap"), CAPACITY.column("surplus")]] = np.nan
        return rows

    def _intervals(self, drawn: Mapping[str, Floats], expected: Any) -> dict[str, Any]:
        """For the zones, or for their sum. A blank figure has a blank interval."""
        columns: dict[str, Any] = {}
        for name in (name for name in drawn if name not in WITHOUT_INTERVAL):
            bounds = prediction_interval(drawn[name], expected[name])
            columns.update(zip(interval_columns(name), bounds, strict=True))
        for account in self._accounts:
            probability = (drawn[account.column("margin")] < 0).mean(axis=0)
            is_blank = pd.isna(expected[account.column("gap")])
            columns[account.gap_chance] = np.where(is_blank, np.nan, probability)
        columns["verdict"] = _verdicts(columns["margin_lower_ha"], columns["margin_upper_ha"])
        return columns

    def with_intervals(self, draws: Draws) -> tuple[pd.DataFrame, pd.Series]:
        """The zones' rows and the region's, whose margin is that of the zones with a verdict."""
        rows, drawn = self._expected(), self._figures(draws)
        if CAPACITY in self._accounts:
            surplus = CAPACITY.column("surplus")
            drawn[surplus] = np.maximum(drawn[surplus] - self._ungraded_kg(), 0)
        region = total(rows)
        sums = {name: np.nansum(values, axis=1) for name, values in drawn.items()}
        bounds = {name: value.item() for name, value in self._intervals(sums, region).items()}
        region = pd.Series({**region, **bounds})
        rows = rows.join(pd.DataFrame(self._intervals(drawn, rows)))
        verdict_columns = rows.filter(regex="(?<!retention_)margin_|gap_|surplus_|verdict").columns
        rows[verdict_columns] = rows[verdict_columns].where(pd.Series(self.has_verdict), axis=0)
        if not self.has_verdict.any():
            region[verdict_columns] = np.nan
        return rows, region
