"""The balance step: each zone's accounts per scenario and year, and where to close them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.balance.backtest import Backtest, backtest_sites, backtest_table
from gengdi.balance.closing import Closing
from gengdi.balance.cover import (
    Chosen,
    Classes,
    Soil,
    class_areas,
    covered_shares,
    grade_areas,
    means,
)
from gengdi.balance.ledger import Ledger, Measures
from gengdi.balance.result import BalanceResult, Places, in_order
from gengdi.balance.sites import find_sites
from gengdi.balance.totals import total
from gengdi.balance.transfers import centres_km, match_gaps, new_land_ha
from gengdi.core import progress
from gengdi.core.arrays import Floats, Mask
from gengdi.geo.tally import tally
from gengdi.geo.zones import NO_ZONE
from gengdi.land.exchange import ScenarioForecast
from gengdi.land.maps import ClassMap, keep
from gengdi.land.screen.rules import Screen
from gengdi.runtime.tiles import Cells, Tile


@dataclass(frozen=True)
class Hindsight:
    """The last observed period, as the other steps would have forecast it."""

    flows: NDArray[np.int64] | None = None
    """Cells by zone, source and target."""
    scores: Cells | None = None


@dataclass(frozen=True)
class Evidence:
    """What the other steps have found."""

    screen: Screen
    scores: Cells | None
    """The reserve's, if there was any inflow to learn from."""
    crops: Classes | None = None
    soil: Soil | None = None
    hindsight: Hindsight = field(default_factory=Hindsight)

    @property
    def no_reserve(self) -> str | None:
        if not self.screen.has_open_class:
            return "roles"
        return "inflow" if self.scores is None else None


@dataclass(frozen=True)
class _Book:
    """One scenario in one year."""

    ledger: Ledger
    evidence: Evidence
    outlook: ScenarioForecast
    year: int

    @property
    def end(self) -> ClassMap:
        return self.outlook.maps[self.year]

    def eligible(self, tile: Tile) -> Mask:
        """Land that the scenario converts is either gained already, or taken."""
        at, last = tile.window, self.ledger.land.last
        left_alone = (self.end[at] == last[at]) & ~self.outlook.closed[at]
        return self.evidence.screen.eligible[at] & left_alone

    def reserve(self, tile: Tile) -> tuple[Mask, Floats]:
        scores, least = self.evidence.scores, self.ledger.terms.settings.min_probability
        likely = scores is not None and scores[tile.window] >= least
        return self.eligible(tile) & likely, self.ledger.new_hectares(tile)

    def lost(self, tile: Tile) -> tuple[Mask, Floats]:
        land, at = self.ledger.land, tile.window
        cropland = land.legend.having("cropland")
        hectares = self.ledger.hectares(tile, land.years[-1], self.end)
        return cropland[land.last[at]] & ~cropland[self.end[at]], hectares

    def closing(self, has_verdict: Mask) -> Closing:
        ledger, screen = self.ledger, self.evidence.screen
        land, cropland = ledger.land, ledger.land.legend.having("cropland")

        def measure(tile: Tile) -> Measures:
            reserve = self.reserve(tile)
            return {"reserve_ha": reserve, "eligible_ha": (self.eligible(tile), reserve[1])}

        def closed_sources(tile: Tile) -> ClassMap:
            before, after = land.last[tile.window], self.end[tile.window]
            return keep(before, cropland[after] & ~cropland[before] & ~screen.eligible[tile.window])

        moved = ledger.moved(land.years[-1], self.end) | ledger.sums(measure)
        if self.evidence.no_reserve:
            moved["reserve_ha"][:] = np.nan
        if not screen.has_open_class:
            moved["eligible_ha"][:] = np.nan
        lost_to = ledger.lost_to(land.years[-1], self.end)
        closed_gain = ledger.by_class(closed_sources, ledger.new_hectares)
        planned = self.outlook.planned.get(self.year, land.last)
        required = {} if planned is land.last else ledger.moved(land.years[-1], planned)
        return Closing(ledger.terms, moved, required, lost_to, closed_gain, has_verdict)

    def describe(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Adds to `rows` what the crops and the soil say, and returns their own tables."""
        zones, crops, soil, tables = self.ledger.zones, self.evidence.crops, self.evidence.soil, {}
        if crops:
            tables["lost_crops"] = class_areas(crops, zones, self.lost)
            rows["lost_crops_share"] = covered_shares(tables["lost_crops"], zones.names)
        if not soil:
            return tables
        lands: dict[str, Chosen] = {"lost": self.lost, "reserve": self.reserve}
        for name, chosen in lands.items():
            rows[f"{name}_soil"], rows[f"{name}_soil_share"] = means(soil.values, zones, chosen)
        if soil.grades:
            graded = {name: grade_areas(soil.grades, zones, own) for name, own in lands.items()}
            tables["soil_grades"] = pd.concat(graded, names=["land"]).reset_index(0)
        return tables

    def close_gaps(
        self, rows: pd.DataFrame, centres: Floats
    ) -> tuple[dict[str, pd.DataFrame], Places]:
        """Adds to `rows` each zone's need and its sites."""
        ledger, names, soil = self.ledger, self.ledger.zones.names, self.evidence.soil
        transfers = match_gaps(rows, names, centres)
        needed, wanted = (
            new_land_ha(rows, ledger.terms, given, names) for given in (transfers[:0], transfers)
        )
        reserve = cells = ledger.cells_where(lambda tile: self.reserve(tile)[0])
        if not self.evidence.no_reserve:
            cells = ledger.cells_where(self.eligible)
        # No site lies where the scenario puts something else by a later year.
        cropland, last = ledger.land.legend.having("cropland"), ledger.land.last
        for later in (end for date, end in self.outlook.maps.items() if date > self.year):
            cells = cells[(later.take(cells) == last.take(cells)) | cropland[later.take(cells)]]
        sites = find_sites(
            ledger, cells, self.evidence.scores, soil.values if soil else None, needed, wanted
        )
        hectares = sites.table["cropland_ha"]
        sums = {"sites": 1, "sites_ha": hectares, "fallback_ha": hectares * sites.table["fallback"]}
        by_zone = pd.DataFrame(sums).groupby(sites.table["zone"]).sum()
        rows["needed_ha"], rows["for_others_ha"] = needed, wanted - needed
        for name, values in by_zone.reindex(names, fill_value=0).items():
            rows[name] = values.to_numpy(int if name == "sites" else float)
        return {"transfers": transfers, "sites": sites.table}, Places(reserve, sites.cells)


def _keyed(table: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    rest = [name for name in table if name != "zone"]
    return table.assign(**keys)[["zone", *keys, *rest]]


def compute_balance(
    ledger: Ledger, outlooks: Sequence[ScenarioForecast], evidence: Evidence
) -> BalanceResult:
    land, zones = ledger.land, ledger.zones
    centres, mapped = centres_km(ledger), zones.shares_in(land.mapped, land.grid)
    tables: dict[str, list[pd.DataFrame]] = {}
    totals, places = {}, {}

    def add(found: Mapping[str, pd.DataFrame], **keys: Any) -> None:
        for name, table in found.items():
            tables.setdefault(name, []).append(_keyed(table, **keys))

    has_verdict = mapped.round(6) >= ledger.terms.settings.min_mapped_share
    books = [
        _Book(ledger, evidence, outlook, year) for outlook in outlooks for year in outlook.maps
    ]
    with progress.task("Keeping the account", len(books)) as advance:
        for book in books:
            view, closing = (book.outlook.name, book.year), book.closing(has_verdict)
            rows, region = closing.settle(book.outlook.draws(book.year))
            described = book.describe(rows)
            advice, places[view] = book.close_gaps(rows, centres)
            totals[view] = {**total(rows.drop(columns="verdict")), **region}
            found = {
                "table": rows.assign(zone=zones.names, mapped_share=mapped),
                "lost_to": ledger.takers(closing.lost_to),
            }
            add(found | described | advice, scenario=view[0], year=view[1])
            advance()
    past = {period: ledger.past(*period) for period in land.periods}
    for (start, year), rows in past.items():
        takers = ledger.takers(ledger.lost_to(start, land.maps[year], year))
        add(
            {"past": rows.assign(zone=zones.names), "past_lost_to": takers},
            from_year=start,
            year=year,
        )
    past_totals = {period: total(rows) for period, rows in past.items()}

    joined = {
        name: in_order(pd.concat([t for t in own if len(t)] or own[:1], ignore_index=True))
        for name, own in tables.items()
    }
    lacking = ledger.terms.left_out(land)
    lacking += ["crops"] * (not evidence.crops) + ["soil"] * (not evidence.soil)
    return BalanceResult(
        ledger=ledger,
        screen=evidence.screen,
        totals=in_order(pd.DataFrame.from_dict(totals, "index")).rename_axis(["scenario", "year"]),
        past_totals=in_order(pd.DataFrame(past_totals).T).rename_axis(["from_year", "year"]),
        places=places,
        left_out=lacking,
        soil_title=evidence.soil.title if evidence.soil else "",
        cropland_outside_zones_ha=_outside_zones(ledger),
        bases={outlook.name: outlook.basis for outlook in outlooks},
        backtest=_backtest(ledger, evidence, list(past.values())),
        no_reserve=evidence.no_reserve,
        site_shapes=list(joined["sites"].pop("geometry")),
        **joined,
    )


def _backtest(ledger: Ledger, evidence: Evidence, past: Sequence[pd.DataFrame]) -> Backtest | None:
    flows, scores = evidence.hindsight.flows, evidence.hindsight.scores
    if flows is None:
        return None
    sites = None if scores is None else backtest_sites(ledger, evidence.screen, scores)
    return Backtest(backtest_table(ledger, flows, *past[-2:]), sites)


def _outside_zones(ledger: Ledger) -> float:
    land, cropland = ledger.land, ledger.land.legend.having("cropland")
    areas = tally(
        lambda t: [cropland[land.last[t.window]] & (ledger.zones.index[t.window] == NO_ZONE)],
        [2],
        land.shape,
        lambda tile: ledger.hectares(tile, land.years[-1], land.last),
    )
    return float(areas[1])
