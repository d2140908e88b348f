"""The answer and the plot of a balance, whether it was run or loaded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gengdi.balance.accounts import ACCOUNTS, SCENARIO_KEYS, Account
from gengdi.core import InputError, Message, Text, listing, sentences
from gengdi.land.settings import BASELINE
from gengdi.report.blocks import Cell, Paragraph, Table
from gengdi.report.names import scenario_name
from gengdi.report.notebook.display import Headline, Shown
from gengdi.report.notebook.plots import plot_shapes
from gengdi.report.numbers import AreaFormat

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VERDICT_COLOURS = {"closes": "#77bbdd", "uncertain": "#fde3b8", "gap": "#e8834a", "none": "#eeeeee"}
SITE_COLOUR = "#332288"
PARTS = "lost", "gained", "net", "reserve", "gap"


def verdict_title(verdict: Any) -> Message:
    return Message("balance.verdict_none" if pd.isna(verdict) else f"balance.verdict_{verdict}")


def _verdicts(table: pd.DataFrame) -> pd.Series:
    """An older table has no verdicts, as it has no intervals: it has a gap, or it closes."""
    if "verdict" in table:
        return table["verdict"].fillna("none")
    return pd.Series(np.where(table["gap_ha"] > 0, "gap", "closes"), table.index)


class BalanceView(Shown):
    """What the result of a run and a loaded one do alike."""

    @property
    def accounts(self: Any) -> list[Account]:
        """Those of area, paddy area and grain capacity that the inputs allow."""
        return [account for account in ACCOUNTS if account.stock in self.totals]

    def _year(self: Any, year: int | None, scenario: str) -> int:
        years = [of_view for name, of_view in self.totals.index if name == scenario]
        if not years:
            known = listing(self.totals.index.unique("scenario"))
            raise InputError("change.no_scenario", name=scenario, known=known)
        if year not in (None, *years):
            raise InputError("change.no_year", name=scenario, year=repr(year), known=listing(years))
        return year or max(years)

    def headline(self: Any) -> Iterator[Headline]:
        totals, year = self.totals, self._year(None, BASELINE)
        area = AreaFormat(self.display.area_unit, totals[["lost_ha", "gained_ha"]].max().max())
        is_judged = "verdict" in totals  # Older totals have no intervals, and so no verdicts.

        def cell(row: pd.Series, part: str) -> Cell:
            bounds = row.filter([f"{part}_lower_ha", f"{part}_upper_ha"]).dropna()
            ends = dict(zip(("lower", "upper"), map(area, bounds), strict=False))
            return Cell(area(row[f"{part}_ha"]), Message("balance.range", **ends) if ends else "")

        last = totals.loc[BASELINE, year]
        figures = {part: area(last[f"{part}_ha"]) for part in ("lost", "gained", "net")}
        period = {"start": self.display.start_year, "year": year, "unit": area.unit}
        parts = [Message("balance.headline", **period, **figures)]
        if is_judged:
            parts.append(
                Message("balance.headline_verdict", verdict=verdict_title(last["verdict"]))
            )
        yield Paragraph(sentences(*parts))

        header = [Message(f"balance.column_{key}") for key in (*SCENARIO_KEYS, *PARTS)]
        header += [Message("balance.column_verdict")] if is_judged else []
        rows: list[list[Cell | Text]] = []
        for (scenario, year), row in totals.iterrows():
            rows.append([scenario_name(scenario), str(year), *(cell(row, part) for part in PARTS)])
            rows[-1] += [verdict_title(row["verdict"])] if is_judged else []
        intervals = Message("balance.with_intervals") if is_judged else None
        yield Table(header, rows, sentences(area.caption, intervals))

    def plot(
        self: Any, year: int | None = None, scenario: str = BASELINE, *, ax: Axes | None = None
    ) -> Axes:
        """Draws the zones' verdicts and the sites, by default of the baseline's last year."""
        year = self._year(year, scenario)
        zones, sites = (
            frame[(frame["scenario"] == scenario) & (frame["year"] == year)]
            for frame in (self.on_map(), self.sites_on_map())
        )
        verdicts, language = _verdicts(zones), self.display.language
        layers = [
            (verdict_title(name).text(language), colour, zones[verdicts == name])
            for name, colour in VERDICT_COLOURS.items()
        ]
        layers.append((Message("balance.site").text(language), SITE_COLOUR, sites))
        title = Message("balance.states", year=year, scenario=scenario_name(scenario))
        return plot_shapes(layers, zones.set_index("zone").geometry, title.text(language), ax)
