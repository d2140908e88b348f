"""The balance, read back from its files."""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gengdi.balance.accounts import PERIOD_KEYS, SCENARIO_KEYS
from gengdi.balance.backtest import Backtest, SiteTest
from gengdi.balance.notebook.view import BalanceView
from gengdi.geo.io.results import read_features
from gengdi.report.notebook.loaded import LoadedResult, with_nan


class LoadedBalance(BalanceView, LoadedResult):
    column_types: ClassVar = {
        **dict.fromkeys(("from_zone", "verdict", "present_use", "crop", "range"), str),
        **dict.fromkeys(("account", "unit", "land"), str),
        **{"rank": int, "for_others": bool, "fallback": bool},
    }

    def _totals(self, key: str, index: list[str]) -> pd.DataFrame:
        return pd.DataFrame(map(with_nan, self._entry[key])).set_index(index)

    @cached_property
    def table(self) -> pd.DataFrame:
        table = self._table("balance")
        return table.replace({"verdict": {"": np.nan}})

    @cached_property
    def totals(self) -> pd.DataFrame:
        return self._totals("totals", SCENARIO_KEYS)

    @cached_property
    def past_totals(self) -> pd.DataFrame:
        return self._totals("past", PERIOD_KEYS)

    @cached_property
    def lost_crops(self) -> pd.DataFrame | None:
        return self._table_or_none("lost_crops")

    @cached_property
    def soil_grades(self) -> pd.DataFrame | None:
        return self._table_or_none("soil_grades")

    @cached_property
    def backtest(self) -> Backtest | None:
        if not (entry := self._entry.get("backtest")):
            return None
        return Backtest(self._table("backtest"), entry.sites and SiteTest(**with_nan(entry.sites)))

    @property
    def site_shapes(self) -> list[Any]:
        return list(self.sites_on_map().geometry)

    def on_map(self) -> pd.DataFrame:
        return read_features(self._file("balance.gpkg"))

    def sites_on_map(self) -> pd.DataFrame:
        return read_features(self._file("sites.gpkg"))
