"""The files of the account."""

from functools import partial
from pathlib import Path
from typing import Any

from gengdi.balance.inputs import BalancePlan
from gengdi.balance.result import BalanceResult
from gengdi.balance.workbook import write_workbook
from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.io.write import write_geopackage
from gengdi.step import Writer


def _table(name: str, path: Path, result: BalanceResult) -> None:
    write_csv(path, getattr(result, name))


def _backtest(path: Path, result: BalanceResult) -> None:
    assert result.backtest
    write_csv(path, result.backtest.table)


def outputs(plan: BalancePlan) -> dict[str, Writer[BalanceResult]]:
    tables = ["lost_to", "past", "past_lost_to", "transfers", "sites"]
    if plan.uses_crops:
        tables.append("lost_crops")
    if plan.soil and plan.soil.has_grades:
        tables.append("soil_grades")
    files: dict[str, Writer[BalanceResult]] = {
        "balance.csv": partial(_table, "table"),
        "totals.csv": lambda path, result: write_csv(path, result.totals.reset_index()),
        "balance.xlsx": partial(write_workbook, project=plan.project, notes=plan.notes),
        "balance.gpkg": lambda path, result: write_geopackage(path, result.on_map()),
        "sites.gpkg": lambda path, result: write_geopackage(path, result.sites_on_map()),
        **{f"{name}.csv": partial(_table, name) for name in tables},
    }
    return files | ({"backtest.csv": _backtest} if plan.has_backtest else {})


def summary(result: BalanceResult) -> dict[str, Any]:
    return {
        "totals": result.totals.reset_index().to_dict("records"),
        "past": result.past_totals.reset_index().to_dict("records"),
        "backtest": result.backtest and result.backtest.summary(),
        "not_backtested": result.not_backtested,
        "left_out": result.left_out,
        "rules": result.screen.rules,
        "cropland_outside_zones_ha": result.cropland_outside_zones_ha,
    }
