"""The files of the account."""

from functools import partial
from pathlib import Path
from typing import Any

from gengdi.balance.inputs import BalancePlan
from gengdi.balance.result import BalanceResult
from gengdi.balance.workbook import write_workbook
from gengdi.core.messages import translate
from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.io.write import write_geopackage
from gengdi.step import Writer


def _table(name: str, path: Path, result: BalanceResult) -> None:
    write_csv(path, getattr(result, name))


def _backtest(path: Path, result: BalanceResult) -> None:
    assert result.backtest
    write_csv(path, result.backtest.table)


def _workbook(path: Path, result: BalanceResult) -> None:
    context = result.context
    assert context
    project = context.project
    write_workbook(
        path,
        result,
        name=project.name,
        language=project.language,
        area_unit=project.area_unit,
        trust=[translate(score.sentence, project.language) for score in context.scores],
        notes=[note.text(project.language) for note in context.notes],
    )


def balance_outputs(plan: BalancePlan) -> dict[str, Writer[BalanceResult]]:
    tables = ["lost_to", "past", "past_lost_to", "transfers", "sites"]
    if plan.uses_crops:
        tables.append("lost_crops")
    if plan.soil and plan.soil.has_grades:
        tables.append("soil_grades")
    files: dict[str, Writer[BalanceResult]] = {
        "balance.csv": partial(_table, "table"),
        "totals.csv": lambda path, result: write_csv(path, result.totals.reset_index()),
        "balance.xlsx": _workbook,
        "balance.gpkg": lambda path, result: write_geopackage(path, result.on_map()),
        "sites.gpkg": lambda path, result: write_geopackage(path, result.sites_on_map()),
        **{f"{name}.csv": partial(_table, name) for name in tables},
    }
    return files | ({"backtest.csv": _backtest} if plan.has_backtest else {})


def summary(account: BalanceResult) -> dict[str, Any]:
    return {
        "totals": account.totals.reset_index().to_dict("records"),
        "past": account.past_totals.reset_index().to_dict("records"),
        "backtest": account.backtest and account.backtest.summary(),
        "not_backtested": account.not_backtested,
        "left_out": account.left_out,
        "rules": account.screen.rules,
        "cropland_outside_zones_ha": account.cropland_outside_zones_ha,
    }
