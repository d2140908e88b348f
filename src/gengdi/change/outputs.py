"""The files of the change step."""

import re
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gengdi.change.models.saved import save_evidence
from gengdi.change.result import ChangeResult, TrainedModel
from gengdi.change.scenarios.scenario import OWN_AUTOMATON, Scenario
from gengdi.change.validation.agreement import OUTCOME_COLOURS, Outcome
from gengdi.change.validation.held_out import Validation
from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.io.write import write_ascii_grid, write_classes, write_projection, write_raster
from gengdi.geo.legend import NO_CLASS, Legend
from gengdi.land.maps import Land
from gengdi.step import Writer


def _simulated(
    write: Callable[..., None], name: str, year: int, path: Path, own: ChangeResult
) -> None:
    write(path, own.simulated[name][year], own.land.grid, own.land.legend)


def _chance(name: str, year: int, path: Path, own: ChangeResult) -> None:
    write_raster(path, own.ensembles[name].chances(year, own.land), own.land.grid, np.nan)


def _growth(position: int, path: Path, own: ChangeResult) -> None:
    write_raster(path, own.growth.of(position), own.land.grid, np.nan)


def _influence(driver: str, path: Path, own: ChangeResult) -> None:
    write_raster(path, own.influence[driver], own.land.grid, np.nan)


def _outcomes(path: Path, own: ChangeResult) -> None:
    assert own.validation
    names = {int(each): each.name.lower() for each in Outcome}
    colours = dict(enumerate(OUTCOME_COLOURS))
    write_raster(path, own.validation.outcomes, own.land.grid, NO_CLASS, colours, names)


def _hindcast(path: Path, forecast: ChangeResult) -> None:
    assert forecast.validation
    write_classes(path, forecast.validation.simulated, forecast.land.grid, forecast.land.legend)


def _model(path: Path, own: ChangeResult) -> None:
    model = own.models[0]
    assert model.evidence
    save_evidence(path, model.name.removesuffix(OWN_AUTOMATON), model.evidence, own.land)


def _table(name: str, path: Path, own: ChangeResult) -> None:
    write_csv(path, getattr(own, name))


def change_outputs(land: Land, scenarios: list[Scenario]) -> dict[str, Writer[ChangeResult]]:
    settings = scenarios[0].settings
    files: dict[str, Writer[ChangeResult]] = {}
    for name, own in ((scenario.name, scenario.settings) for scenario in scenarios):
        for year in own.years:
            files[f"{name}/{year}.tif"] = partial(_simulated, write_classes, name, year)
            if settings.ascii:
                files[f"{name}/{year}.asc"] = partial(_simulated, write_ascii_grid, name, year)
            if settings.ascii and land.grid.crs:
                files[f"{name}/{year}.prj"] = lambda path, _: write_projection(path, land.grid)
            if own.runs > 1:
                files[f"{name}/chance_{year}.tif"] = partial(_chance, name, year)
    tables = ["transitions", "flows", "landscape"]
    if not settings.probabilities:
        if not settings.trained:
            files["validation.tif"] = _outcomes
            files["hindcast.tif"] = _hindcast
        if not settings.trained and isinstance(settings.model, str):
            files["model.npz"] = _model
        tables.append("contributions")
        for position, code in enumerate(land.legend.codes):
            files[f"probability_{code}.tif"] = partial(_growth, position)
    for number, driver in enumerate(land.drivers if settings.wants_influence else (), 1):
        plain = re.sub(r"\W+", "_", driver.name)[:40]
        files[f"influence_{number}_{plain}.tif"] = partial(_influence, driver.name)
    tables += ["losses"] * any(scenario.settings.runs > 1 for scenario in scenarios)
    tables += ["comparison", "roc"] * bool(settings.compare)
    files |= {f"{name}.csv": partial(_table, name) for name in tables}
    return files


def _change_test(validation: Validation, legend: Legend, is_free: bool) -> dict[str, Any]:
    """Unless the test `is_free` of the true totals, it meets them by construction."""
    scores = asdict(validation.scores)
    accuracy = dict(zip(legend.codes, validation.quantity_accuracy, strict=True))
    return {
        "method": validation.method,
        "start_year": validation.start_year,
        "end_year": validation.end_year,
        "scores": scores.pop("simulated"),
        "figure_of_merit_by_window": scores.pop("by_window"),
        "baselines": scores,
        "beats_baselines": validation.scores.beats_baselines,
        "markov_quantity_disagreement": validation.markov_quantity_disagreement,
        "auc": validation.auc,
        "auc_by_class": {legend.codes[own]: roc.area for own, roc in validation.curves.items()},
        "quantity_accuracy": accuracy if is_free else None,
        "given_true_totals": not is_free,
        "landscape": validation.landscape.to_dict("records"),
    }


def _model_summary(model: TrainedModel, legend: Legend) -> dict[str, Any]:
    return {
        "model": model.name,
        "validation": model.validation
        and _change_test(model.validation, legend, bool(model.calibration)),
        "calibration": model.calibration and asdict(model.calibration),
        "importance": [factor._asdict() | {"share": s} for factor, s in model.importance.items()],
    }


def summary(change: ChangeResult) -> dict[str, Any]:
    demand: dict[str, dict[int, dict[int, int]]] = {}
    totals = change.flows.groupby(["scenario", "to_year", "to_code"], sort=False)["cells"].sum()
    for (scenario, year, code), cells in totals.items():
        demand.setdefault(scenario, {}).setdefault(int(year), {})[int(code)] = int(cells)
    first, *others = (_model_summary(own, change.land.legend) for own in change.models)
    return first | {
        "other_models": others,
        "demand_cells": demand,
        "ensembles": {
            name: {"runs": own.runs, "spread": own.spread} for name, own in change.ensembles.items()
        },
        "comparison": change.comparison.to_dict("records") if change.compared else [],
    }
