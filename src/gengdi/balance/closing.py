"""Whether each zone's accounts close: credited gain, margin and verdict, with their limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gengdi.balance.ledger import share
from gengdi.balance.terms import CAPACITY, KINDS, PADDY, Kind, Terms
from gengdi.balance.totals import total
from gengdi.core.arrays import Floats, Mask
from gengdi.learn.draws import Draws
from gengdi.learn.scores import limits_of

VERDICTS = "closes", "uncertain", "gap"
SIDES = "lower", "upper"
WITHOUT_LIMITS = ("exchange_ha",)


def limit_column(column: str, side: str) -> str:
    part, _, unit = column.rpartition("_")
    return f"{part}_{side}_{unit}"


def _verdicts(lower: Any, upper: Any) -> Any:
    return np.take(VERDICTS, (lower < 0) * 1 + (upper < 0))


def _rounded(kind: Kind, values: Floats) -> Floats:
    """So that an account that closes exactly does not miss by a rounding error."""
    return values.round(6 if kind.unit == "ha" else 1) + 0


@dataclass(frozen=True)
class Closing:
    terms: Terms
    moved: Mapping[str, Floats]
    """Per zone, what the map shows, with `reserve_ha` and `eligible_ha`."""
    required: Mapping[str, Floats]
    """The same for the conversions that a plan requires, if it does."""
    lost_to: Floats
    closed_gain: Floats
    """By zone and class: the loss to it, and the gain from it on land that fails the screen."""
    has_verdict: Mask

    @property
    def _kinds(self) -> list[Kind]:
        known = (kind for kind in KINDS if self.terms.of_new_land(kind) is not None)
        return [kind for kind in known if kind.stock in self.moved]

    def _ungraded_kg(self) -> Floats:
        """What the lost land without a grade would have yielded at the best grade."""
        ungraded = np.nan_to_num(1 - self.moved["lost_graded_share"]).round(9)
        return ungraded * self.moved["lost_ha"] * self.terms.kg_per_ha(1)

    def _figures(self, draws: Draws) -> dict[str, Floats]:
        moved, required = self.moved, self.required
        stocks = {"lost_to_built_ha": "", "basic_lost_ha": "basic_ha"}
        stocks |= {kind.column("lost"): kind.stock for kind in KINDS}
        found = {
            name: draws.lost(moved[name], np.nan_to_num(required.get(name, 0)), moved.get(stock))
            for name, stock in stocks.items()
            if name in moved
        }
        gained = draws.gained(moved["gained_ha"], required.get("gained_ha", 0))
        loss = np.nan_to_num(share(found["lost_ha"], moved["lost_ha"]), nan=1)
        gain = np.nan_to_num(share(gained, moved["gained_ha"]), nan=1)
        exchange = np.zeros_like(gained)
        for k in np.flatnonzero(self.closed_gain.any(axis=0)):
            exchange += np.minimum(self.closed_gain[:, k] * gain, self.lost_to[:, k] * loss)
        open_gain = np.maximum(moved["gained_ha"] - self.closed_gain.sum(axis=1), 0)
        further = np.minimum(open_gain * (gain - 1), np.nan_to_num(moved["eligible_ha"]))
        credited = open_gain + further + exchange
        # A gain beyond the map's takes the best land, which must not count as reserve too.
        reserve = np.maximum(moved["reserve_ha"] - np.maximum(further, 0), 0)
        found["exchange_ha"] = exchange
        found["end_cropland_ha"] = moved["cropland_ha"] + gained - found["lost_ha"]
        if (target := self.terms.per_zone.get("retention_ha")) is not None:
            found["retention_margin_ha"] = found["end_cropland_ha"] - target
        for kind in self._kinds:
            per_ha, taken = self.terms.of_new_land(kind), found[kind.column("lost")]
            turned = moved["paddy_gained_ha"] * gain if kind is PADDY else 0
            margin = per_ha * (credited + np.nan_to_num(reserve)) + turned - taken
            margin = np.where(self.has_verdict, _rounded(kind, margin), 0)
            parts = {
                "gained": per_ha * gained + turned,
                "credited": per_ha * credited + turned,
                "net": per_ha * gained + turned - taken,
                "reserve": per_ha * reserve,
                "margin": margin,
                "gap": np.maximum(0 - margin, 0),
                "surplus": np.maximum(margin, 0),
            }
            found |= {kind.column(part): values for part, values in parts.items()}
        return found

    def _expected(self) -> pd.DataFrame:
        rows = pd.DataFrame({**self.moved, **self._figures(Draws())})
        if PADDY not in self._kinds:
            rows = rows.drop(columns="paddy_gained_ha", errors="ignore")
        if (target := self.terms.per_zone.get("retention_ha")) is not None:
            rows["retention_ha"] = target
        if CAPACITY in self._kinds:
            rows["gained_grade"] = self.terms.per_zone["new_grade"]
            # Lost land without a grade may have had the best, so a small surplus is no proof.
            margin = rows[CAPACITY.column("margin")]
            unproven = (margin >= 0) & (margin < self._ungraded_kg()) & self.has_verdict
            rows.loc[unproven, [CAPACITY.column(part) for part in ("gap", "surplus")]] = np.nan
        return rows

    def _limits(self, drawn: Mapping[str, Floats], expected: Any) -> dict[str, Any]:
        """Of the zones, or of their sum. A blank figure has blank limits."""
        found: dict[str, Any] = {}
        for name in (name for name in drawn if name not in WITHOUT_LIMITS):
            limits = limits_of(drawn[name], expected[name])
            found |= {limit_column(name, side): limits[i] for i, side in enumerate(SIDES)}
        for kind in self._kinds:
            chance = (drawn[kind.column("margin")] < 0).mean(axis=0)
            found[kind.gap_chance] = np.where(pd.isna(expected[kind.column("gap")]), np.nan, chance)
        found["verdict"] = _verdicts(found["margin_lower_ha"], found["margin_upper_ha"])
        return found

    def settle(self, draws: Draws) -> tuple[pd.DataFrame, pd.Series]:
        """The zones' rows and the region's, whose margin is that of the zones with a verdict."""
        rows, drawn = self._expected(), self._figures(draws)
        if CAPACITY in self._kinds:
            surplus = CAPACITY.column("surplus")
            drawn[surplus] = np.maximum(drawn[surplus] - self._ungraded_kg(), 0)
        region = total(rows)
        sums = {name: np.nansum(values, axis=1) for name, values in drawn.items()}
        limits = {name: value.item() for name, value in self._limits(sums, region).items()}
        region = pd.Series({**region, **limits})
        rows = rows.join(pd.DataFrame(self._limits(drawn, rows)))
        judged = rows.filter(regex="(?<!retention_)margin_|gap_|surplus_|verdict").columns
        rows[judged] = rows[judged].where(pd.Series(self.has_verdict), axis=0)
        if not self.has_verdict.any():
            region[judged] = np.nan
        return rows, region
