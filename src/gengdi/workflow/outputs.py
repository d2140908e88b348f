"""The files of a run, each with the function that writes it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from gengdi.balance.settings import BalanceSettings
from gengdi.crops.census import CropPlan, Learning
from gengdi.crops.holdout import Role
from gengdi.crops.models import MODELS
from gengdi.geo.colours import class_colours
from gengdi.geo.legend import Legend
from gengdi.report.page import render
from gengdi.workflow.balance_outputs import balance_outputs
from gengdi.workflow.change_outputs import change_outputs
from gengdi.workflow.crop_outputs import write_confidence, write_fields, write_map
from gengdi.workflow.inputs import Inputs
from gengdi.workflow.reserve_outputs import SCREEN_FILES, reserve_outputs
from gengdi.workflow.soil_outputs import soil_outputs
from gengdi.workflow.steps import Results
from gengdi.workflow.summary import write_summary
from gengdi.workflow.writer import Writer, write_csv


def outputs(inputs: Inputs) -> dict[str, Writer]:
    """Known before any training, so that the folder can be checked first."""
    files: dict[str, Writer] = {}
    if land := inputs.land:
        files["legend.csv"] = lambda path, _: _write_legend(path, land.legend)
    if land and inputs.scenarios:
        files |= change_outputs(land, inputs.scenarios)
    if inputs.crops:
        files |= _crop_outputs(inputs.crops)
    files |= soil_outputs(inputs.soils)
    if inputs.reserve:
        files |= reserve_outputs(inputs.reserve.settings)
    if inputs.screening:
        files |= SCREEN_FILES
    if inputs.terms:
        files |= balance_outputs(inputs)
    return files | {"report.html": _write_report, "summary.json": write_summary}


def _write_legend(path: Path, legend: Legend) -> None:
    columns = {"code": legend.codes, "label": legend.labels, "name": legend.names}
    write_csv(path, pd.DataFrame(columns).assign(colour=class_colours(legend)))


def _crop_outputs(plan: CropPlan) -> dict[str, Writer]:
    def of(write: Callable[[Path, Any], None]) -> Writer:
        return lambda path, own: write(path, own.crops)

    files = {
        "crops/map.tif": of(write_map),
        "crops/confidence.tif": of(write_confidence),
        "crops/areas.csv": of(lambda path, own: write_csv(path, own.areas.by_class)),
        "crops/zones.csv": of(lambda path, own: write_csv(path, own.areas.by_zone)),
    }
    learning = plan.model if isinstance(plan.model, Learning) else None
    if plan.test or (learning and learning.examples.has(Role.TEST)):
        files["crops/scores.csv"] = of(lambda path, own: write_csv(path, own.scores))
    if learning and learning.module in MODELS:
        files["crops/model.npz"] = of(lambda path, own: own.mapper.save(path))
    return files | ({"crops/fields.gpkg": of(write_fields)} if plan.outlined else {})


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
        screen=results.screen,
        min_probability=(project.balance or BalanceSettings()).min_probability,
        soils=list(results.soils.values()),
        crops=results.crops,
    )
    path.write_text(page, "utf-8")
