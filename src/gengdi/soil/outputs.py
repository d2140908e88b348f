"""The soil step's files, and the check that they do not replace another property's."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.text import fold, without_unit
from gengdi.geo.grid import crs_name
from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.io.write import Band, write_raster
from gengdi.soil.kriging.variogram import Variogram
from gengdi.soil.maps.mapping import SUPPORT_COLOURS, Support
from gengdi.soil.plan import SoilPlan
from gengdi.soil.predictor import Prediction
from gengdi.soil.result import SoilResult
from gengdi.soil.settings import SoilSettings, depth_label
from gengdi.soil.validation import Validation
from gengdi.step import Writer


def soil_outputs(plans: Mapping[str, SoilPlan]) -> dict[str, Writer[SoilResult]]:
    """One property goes into soil/ itself, and several each into a folder there."""
    return {
        f"{name}/{file}" if len(plans) > 1 else file: writer
        for name, plan in plans.items()
        for file, writer in _property_outputs(name, plan).items()
    }


def _property_outputs(name: str, plan: SoilPlan) -> dict[str, Writer[SoilResult]]:
    def table(part: str) -> Writer[SoilResult]:
        # Not rounded: the target's unit is the user's, and may make its values tiny.
        return lambda path, results: write_csv(path, getattr(results.properties[name], part), None)

    def raster(layer: str, key: Mapping[int, tuple[str, str]] = {}) -> Writer[SoilResult]:
        names, colours = ({code: entry[i] for code, entry in key.items()} for i in (0, 1))
        tags = {
            "PROPERTY": plan.target,
            "UNIT": plan.unit,
            "DEPTH": plan.depth and depth_label(plan.depth),
        }
        band = Band(
            f"{plan.title}{plan.unit_suffix}: {layer}",
            None if key else plan.unit,
            {tag: text for tag, text in tags.items() if text},
        )

        def write(path: Path, results: SoilResult) -> None:
            values, nodata = results.properties[name].cells(layer)
            write_raster(path, values, plan.area.grid, nodata, colours, names, band=band)

        return write

    files = {"samples.csv": table("samples"), "scores.csv": table("scores")}
    if plan.at:
        files["at.csv"] = table("at")
    if plan.covariates is None:
        return files
    files |= {f"{layer}.tif": raster(layer) for layer in Prediction._fields}
    if plan.covariates:
        key = {int(each): (each.name.lower(), SUPPORT_COLOURS[each]) for each in Support}
        files["extrapolation.tif"] = raster("extrapolation", key)
    if grades := plan.grades:
        key = dict(enumerate(zip(grades.ranges, grades.colours, strict=True), 1))
        files["grade.tif"] = raster("grade", key)
    return files | {"zones.csv": table("zones")}


def _is_same_property(header: str, earlier: str, target: str) -> bool:
    """`earlier` named the column `header` in the last run. Either name may lack the unit."""
    names = fold(header), without_unit(header), fold(earlier)
    return fold(target) in names or without_unit(target) == fold(header)


def check_same_properties(settings: SoilSettings, folder: Path) -> None:
    """Raises if this run would take the place of another property's or another layer's results."""
    try:
        soil = json.loads((folder / "summary.json").read_bytes())["soil"]
        headers = [each["target"] for each in soil.get("targets", {"": soil}).values()]
        depth, given = soil["settings"].get("depth"), soil["settings"]["target"]
        earlier = [given] if isinstance(given, str) else [each["column"] for each in given]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return
    if not any((folder / "soil").rglob("scores.csv")):
        return
    targets = [target.column for target in settings.targets]
    lost = [
        name
        for header, name in zip(headers, earlier, strict=False)
        if not any(_is_same_property(header, name, target) for target in targets)
    ]
    replace = f"To replace them, add --out {folder.name}"
    if fold(depth) != fold(settings.depth):
        layer = f"the layer {depth_label(depth)}" if depth else "a run without `depth`"
        raise InputError(
            f"{folder}: holds the results of {listing(earlier)} for {layer}, which this run would "
            f"replace. Give each depth its own folder with --out. {replace}"
        )
    if lost:
        both = " ".join(name if name.isalnum() else f'"{name}"' for name in lost + targets)
        raise InputError(
            f"{folder}: holds the results of {listing(lost)}, which this run would replace. "
            f"Choose another folder with --out, or map the properties in one run: "
            f"--target {both}. {replace}"
        )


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


def _property(soil: SoilResult) -> dict[str, Any]:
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


def summary(result: SoilResult) -> dict[str, Any]:
    found = {name: _property(each) for name, each in result.properties.items()}
    return {"targets": found} if len(found) > 1 else _property(result)
