"""The files of a run, each with the function that writes it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from gengdi.balance.account import Account
from gengdi.change.agreement import OUTCOME_COLOURS, Outcome
from gengdi.change.forecast import Forecast
from gengdi.geo.colours import class_colours
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.write import write_classes, write_geopackage, write_raster
from gengdi.report.page import render
from gengdi.reserve.potential import Potential
from gengdi.workflow.inputs import Inputs
from gengdi.workflow.steps import Results
from gengdi.workflow.summary import write_summary
from gengdi.workflow.workbook import write_workbook

Writer = Callable[[Path, Results], None]


def outputs(inputs: Inputs) -> dict[str, Writer]:
    """Known before any training, so that the folder can be checked first."""
    files: dict[str, Writer] = {"legend.csv": _write_legend}
    if inputs.scenarios:
        files |= _change_outputs(inputs)
    if inputs.reserve:
        files["reserve/probability.tif"] = _reserve_raster(lambda own: own.chances)
        files["reserve/expected_inflow_ha.tif"] = _reserve_raster(lambda own: own.expected_ha)
    if inputs.screen:
        files |= {
            "balance/balance.csv": lambda path, own: _write_csv(path, _account(own).table),
            "balance/lost_to.csv": lambda path, own: _write_csv(path, _account(own).lost_to),
            "balance/past.csv": lambda path, own: _write_csv(path, _account(own).past),
            "balance/balance.xlsx": lambda path, own: write_workbook(path, _account(own)),
            "balance/balance.gpkg": lambda path, own: write_geopackage(
                path, _account(own).on_map()
            ),
        }
    return files | {"report.html": _write_report, "summary.json": write_summary}


def _forecast(results: Results) -> Forecast:
    assert results.change
    return results.change


def _account(results: Results) -> Account:
    assert results.balance
    return results.balance


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    # Without the byte order mark, Excel garbles Chinese names.
    table.round(6).to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\n")


def _write_legend(path: Path, results: Results) -> None:
    legend = results.inputs.land.legend
    columns = {"code": legend.codes, "label": legend.labels, "name": legend.names}
    _write_csv(path, pd.DataFrame(columns).assign(colour=class_colours(legend)))


def _change_outputs(inputs: Inputs) -> dict[str, Writer]:
    land = inputs.land

    def simulated(scenario: str, year: int) -> Writer:
        return lambda path, own: write_classes(
            path, _forecast(own).simulated[scenario][year], land.grid, land.legend
        )

    def validation(path: Path, own: Results) -> None:
        names = {int(each): each.name.lower() for each in Outcome}
        colours = dict(enumerate(OUTCOME_COLOURS))
        write_raster(path, _forecast(own).validation.outcomes, land.grid, NO_CLASS, colours, names)

    maps = {
        f"change/{scenario.name}/{year}.tif": simulated(scenario.name, year)
        for scenario in inputs.scenarios
        for year in scenario.flows
    }
    return maps | {
        "change/validation.tif": validation,
        "change/transitions.csv": lambda path, own: _write_csv(path, _forecast(own).transitions),
        "change/flows.csv": lambda path, own: _write_csv(path, _forecast(own).flows),
    }


def _reserve_raster(pick: Callable[[Potential], np.ndarray]) -> Writer:
    def write(path: Path, results: Results) -> None:
        assert results.reserve
        write_raster(path, pick(results.reserve), results.reserve.units.grid, np.nan)

    return write


def _write_report(path: Path, results: Results) -> None:
    inputs, project = results.inputs, results.inputs.project
    page = render(
        name=project.name,
        language=project.language,
        area_unit=project.area_unit,
        seed=project.seed,
        land=inputs.land,
        class_areas=inputs.class_areas,
        zones=inputs.zones,
        notes=inputs.notes,
        change=results.change,
        reserve=results.reserve,
        balance=results.balance,
    )
    path.write_text(page, "utf-8")
