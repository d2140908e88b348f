"""summary.json: held-out scores, baselines and settings, and what it takes to repeat a run."""

import json
import math
import platform
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gengdi.balance.result import Account
from gengdi.balance.settings import BalanceSettings
from gengdi.change.result import Forecast, TrainedModel
from gengdi.change.validation import Validation as ChangeValidation
from gengdi.crops.census import Census
from gengdi.geo.grid import crs_name
from gengdi.geo.layers import SIDECARS
from gengdi.geo.legend import Legend
from gengdi.learn.confusion import Confusion
from gengdi.reserve.potential import Potential
from gengdi.settings import Settings
from gengdi.soil.survey import Survey
from gengdi.soil.validation import Validation
from gengdi.soil.variogram import Variogram
from gengdi.version import LIBRARIES
from gengdi.workflow.folder import file_hash
from gengdi.workflow.steps import Results

FORMAT_VERSION = 1


def to_json(values: Any) -> str:
    """With null for a score that is undefined, as JSON has no NaN."""

    def defined(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: defined(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [defined(each) for each in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(defined(values), indent=2, ensure_ascii=False)


def write_summary(path: Path, results: Results) -> None:
    inputs, project = results.inputs, results.inputs.project
    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "name": project.name,
        "seed": project.seed,
        "versions": {"python": platform.python_version()}
        | {n: version(n) for n in ("gengdi", *LIBRARIES)},
        "inputs": {str(file): file_hash(file) for each in inputs.files for file in _parts(each)},
        "notes": [note.en for note in inputs.notes],
    }
    if (land := inputs.land) and project.land:
        summary["land"] = {
            "settings": _dump(project.land),
            "zones": project.zones and _dump(project.zones),
            "shape": land.shape,
            "crs": crs_name(land.grid),
            "cell_size_m": land.ground.cell_size_m if land.ground.has_scale else None,
            "class_ha" if land.ground.has_scale else "class_cells": {
                year: dict(zip(land.legend.labels, areas.tolist(), strict=True))
                for year, areas in inputs.class_areas.items()
            },
        }
    if results.crops and project.crops:
        summary["crops"] = _crops(results.crops) | {"settings": _dump(project.crops)}
    if project.soil:
        soils = {name: _soil(soil) for name, soil in results.soils.items()}
        found = {"targets": soils} if len(soils) > 1 else soils.popitem()[1]
        summary["soil"] = found | {"settings": _dump(project.soil)}
    if results.change and project.change:
        summary["change"] = _change(results.change) | {"settings": _dump(project.change)}
    if results.reserve and project.reserve:
        summary["reserve"] = _reserve(results.reserve) | {"settings": _dump(project.reserve)}
    if results.balance:
        settings = project.balance or BalanceSettings()
        summary["balance"] = _balance(results.balance) | {"settings": _dump(settings)}
    path.write_text(to_json(summary) + "\n", "utf-8")


def _dump(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", by_alias=True, exclude_none=True)


def _parts(path: Path) -> Iterator[Path]:
    """The files that make up an input: a shapefile has several, and a geodatabase is a folder."""
    if path.is_dir():
        yield from sorted(
            each for each in path.iterdir() if each.is_file() and each.suffix != ".lock"
        )
        return
    yield path
    for each in sorted(path.parent.iterdir()):
        if each.stem == path.stem and each.suffix.lower() in SIDECARS - {".lock"}:
            yield each


def _change_test(validation: ChangeValidation, legend: Legend, is_free: bool) -> dict[str, Any]:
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


def _model(model: TrainedModel, legend: Legend) -> dict[str, Any]:
    return {
        "model": model.name,
        "validation": model.validation
        and _change_test(model.validation, legend, bool(model.calibration)),
        "calibration": model.calibration and asdict(model.calibration),
        "importance": [factor._asdict() | {"share": s} for factor, s in model.importance.items()],
    }


def _change(change: Forecast) -> dict[str, Any]:
    demand: dict[str, dict[int, dict[int, int]]] = {}
    totals = change.flows.groupby(["scenario", "to_year", "to_code"], sort=False)["cells"].sum()
    for (scenario, year, code), cells in totals.items():
        demand.setdefault(scenario, {}).setdefault(int(year), {})[int(code)] = int(cells)
    first, *others = (_model(own, change.land.legend) for own in change.models)
    return first | {
        "other_models": others,
        "demand_cells": demand,
        "ensembles": {
            name: {"runs": own.runs, "spread": own.spread} for name, own in change.ensembles.items()
        },
        "comparison": change.comparison.to_dict("records") if change.compared else [],
    }


def _reserve(reserve: Potential) -> dict[str, Any]:
    unstored = "seconds", "next_period_chances"
    tests = {
        name: {key: value for key, value in asdict(own).items() if key not in unstored}
        for name, own in reserve.tests.items()
    }
    return {
        "model": reserve.model,
        "units": reserve.units.kind,
        "expected_inflow_ha": reserve.total_expected_ha,
        "expected_inflow_years": reserve.level.years,
        "score_periods": reserve.level.score_periods,
        "suitable_units": int(reserve.suitable.sum()),
        "histogram": reserve.histogram,
        "importance": [own._asdict() | {"share": s} for own, s in reserve.importance.items()],
        "validation": tests.pop(reserve.model) | {"buffer": reserve.buffer} if tests else None,
        "other_models": tests,
    }


def _confusion(own: Confusion) -> dict[str, Any]:
    whole = {name: getattr(own, name) for name in ("overall_accuracy", "kappa", "mean_f1")}
    return whole | {
        name: getattr(own, name).tolist() for name in ("precision", "recall", "f1", "matrix")
    }


def _crops(crops: Census) -> dict[str, Any]:
    mapper, test, curve, areas = crops.mapper, crops.test, crops.curve, crops.areas
    return {
        "model": mapper.name,
        "channels": mapper.channels.names,
        "classes": dict(zip(mapper.legend.codes, mapper.legend.names, strict=True)),
        "validation": test
        and {
            "held_out": test.held_out,
            "scores": _confusion(test.scores),
            "baselines": {name: _confusion(own) for name, own in test.baselines.items()},
            "beats_baselines": test.beats_baselines,
        },
        "training": curve and asdict(curve) | {"points": [own._asdict() for own in curve.points]},
        "reference": areas.checked
        and {"points": areas.points, "probability_sample": areas.adjusted}
        | _confusion(areas.checked),
        "areas": areas.by_class.to_dict("records"),
        "unmapped": {"area_ha": areas.unmapped.area_ha} | asdict(areas.unmapped),
    }


def _variogram(variogram: Variogram) -> dict[str, Any]:
    return asdict(variogram) | {"nugget_ratio": variogram.nugget_ratio}


def _soil_test(test: Validation) -> dict[str, Any]:
    return {
        "folds": test.folds,
        "samples": test.samples,
        "scores": test.scores._asdict(),
        "coverage": test.coverage,
        "baselines": {name: own._asdict() for name, own in test.baselines.items()},
        "parts": {name: own._asdict() for name, own in test.parts.items()},
    }


def _soil(soil: Survey) -> dict[str, Any]:
    plan, rows = soil.plan, soil.plan.samples.table
    remarks = rows[rows["remarks"] != ""].assign(remarks=lambda own: own["remarks"].str.split("; "))
    return {
        "model": plan.method.name,
        "weights": soil.weights,
        "target": plan.target,
        "unit": plan.unit,
        "covariates": plan.covariate_names,
        "crs": crs_name(plan.area.grid),
        "statistics": asdict(soil.exploration.statistics),
        "rows": {
            k: own.tolist() for k, own in remarks.explode("remarks").groupby("remarks")["row"]
        },
        "variogram": _variogram(soil.variogram),
        "fitted_variograms": [_variogram(each) for each in soil.exploration.fits],
        "residual_variogram": soil.residuals and _variogram(soil.residuals.fits[0]),
        "grade_thresholds": plan.grades and plan.grades.thresholds,
        "validation": {"folds": _soil_test(soil.folds), "blocks": _soil_test(soil.blocks)},
    }


def _balance(account: Account) -> dict[str, Any]:
    return {
        "totals": account.totals.reset_index().to_dict("records"),
        "past": account.past_totals.reset_index().to_dict("records"),
        "backtest": account.backtest and account.backtest.summary(),
        "not_backtested": account.not_backtested,
        "left_out": account.left_out,
        "rules": account.screen.rules,
        "cropland_outside_zones_ha": account.cropland_outside_zones_ha,
    }
