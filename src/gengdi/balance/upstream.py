"""The earlier steps' results, on the land maps' grid and in the form that the account takes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gengdi.balance.account import Evidence, Hindsight, compute_balance
from gengdi.balance.cover import Classes, Soil, SoilGrades
from gengdi.balance.ledger import Ledger
from gengdi.balance.result import BalanceResult
from gengdi.geo.grid import Grid
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.overlay import Overlay
from gengdi.land.exchange import CropCover, Forecast, ReserveScores, SoilCover
from gengdi.land.screen.inputs import final_screen
from gengdi.step import Context


def crops_on(grid: Grid, crops: CropCover) -> Classes:
    keys = pd.DataFrame({"code": crops.legend.codes, "crop": crops.legend.names})
    return Classes(Overlay(crops.grid, crops.classes, NO_CLASS, grid), keys)


def soil_on(grid: Grid, soil: SoilCover) -> Soil:
    values, grades = Overlay(soil.grid, soil.prediction, np.nan, grid), None
    if soil.grade_probabilities:
        numbers = range(1, len(soil.grade_ranges) + 1)
        keys = pd.DataFrame({"grade": numbers, "range": soil.grade_ranges}, numbers)
        std = Overlay(soil.grid, soil.std, np.nan, grid)
        grades = SoilGrades(values, std, soil.grade_probabilities, keys)
    return Soil(soil.title, values, grades)


def balance_of(
    ledger: Ledger, uses_crops: bool, uses_soil: bool, context: Context
) -> BalanceResult:
    exchange, grid = context.exchange, ledger.land.grid
    forecast, reserve = exchange.get(Forecast), exchange.get(ReserveScores)
    crops, soil = exchange.get(CropCover), exchange.get(SoilCover)
    assert forecast
    evidence = Evidence(
        final_screen(exchange, context.notes),
        reserve.scores if reserve else None,
        crops_on(grid, crops) if crops and uses_crops else None,
        soil_on(grid, soil) if soil and uses_soil else None,
        Hindsight(forecast.backtest_flows, reserve.held_out if reserve else None),
    )
    result = compute_balance(ledger, forecast.of_cropland(), evidence)
    return replace(result, simulated=forecast.simulated, context=context)
