"""The files of the reserve step."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.io.write import write_raster
from gengdi.reserve.pipeline import ReservePlan
from gengdi.reserve.result import ReserveResult
from gengdi.reserve.saved import save_trained
from gengdi.step import Writer


def _raster(name: str, path: Path, result: ReserveResult) -> None:
    write_raster(path, getattr(result, name), result.units.grid, np.nan)


def _table(name: str, path: Path, result: ReserveResult) -> None:
    write_csv(path, getattr(result, name))


def outputs(plan: ReservePlan) -> dict[str, Writer[ReserveResult]]:
    settings = plan.settings
    tables = "cells", "zones", "suitable_land_use", "top_cells"
    files: dict[str, Writer[ReserveResult]] = {
        "probability.tif": partial(_raster, "probabilities"),
        "expected_inflow_ha.tif": partial(_raster, "expected_ha"),
        "probability_5_years.tif": partial(_raster, "score"),
        # These are rounded to significant digits, as the user's units may make them tiny.
        "indicators.csv": lambda path, result: write_csv(path, result.indicators, None, "%.10g"),
        **{f"{name}.csv": partial(_table, name) for name in tables},
    }
    if not settings.trained:
        files["scores.csv"] = partial(_table, "scores")
    if not settings.trained and isinstance(settings.model, str):
        files["model.npz"] = lambda path, result: save_trained(path, result.trained, result.dataset)
    return files


def summary(reserve: ReserveResult) -> dict[str, Any]:
    unstored = "seconds", "next_period_probabilities"
    tests = {
        name: {key: value for key, value in asdict(test).items() if key not in unstored}
        for name, test in reserve.tests.items()
    }
    return {
        "model": reserve.model,
        "units": reserve.units.kind,
        "expected_inflow_ha": reserve.total_expected_ha,
        "expected_inflow_years": reserve.scaling.years,
        "score_periods": reserve.scaling.score_periods,
        "suitable_units": int(reserve.suitable.sum()),
        "histogram": reserve.histogram,
        "importance": [
            {"name": name, "is_given": is_layer, "categorical": categorical, "share": share}
            for (name, is_layer, categorical), share in reserve.importance.items()
        ],
        "validation": tests.pop(reserve.model) | {"buffer": reserve.buffer} if tests else None,
        "other_models": tests,
    }
