"""The soil step: explore the samples, test a model on them, and map the property."""

from typing import Any

from gengdi.geo.grid import identity_of
from gengdi.runtime.cache import ResultCache, contents
from gengdi.runtime.tiles import map_jobs
from gengdi.soil.exploration import explore
from gengdi.soil.maps.mapping import make_maps, support_of, zone_table
from gengdi.soil.models.residual import ResidualKriging
from gengdi.soil.models.stack import Stack
from gengdi.soil.plan import SoilPlan
from gengdi.soil.predictor import Predictor
from gengdi.soil.result import SoilResult
from gengdi.soil.validation import on_blocks, on_folds


def _predict(plan: SoilPlan) -> dict[str, Any]:
    """The fields of a `SoilResult` that take the fitted model. `at` is still without its table."""
    # As a job, for its one BLAS thread: on several, sums are taken in another order.
    (predictor,) = map_jobs(
        lambda own: Predictor(plan.method, own), [plan.training], "Fitting the soil"
    )
    model, training = predictor.model, predictor.training
    maps = at = residuals = None
    if plan.covariates is not None:
        maps = make_maps(predictor, plan.area, plan.covariates, plan.grades)
    if plan.at:
        at = map_jobs(predictor.predict, [plan.at.locations])[0]._asdict()
        if plan.covariate_names:
            at["extrapolation"] = support_of(plan.at.locations, training)
    if isinstance(model, ResidualKriging):
        residuals = explore(training.locations, model.residuals)
    return {
        "exploration": explore(plan.training.locations, plan.training.values),
        "variogram": training.variogram,
        "residuals": residuals,
        "weights": model.weights if isinstance(model, Stack) else {},
        "maps": maps,
        "at": at,
    }


def map_soil(plan: SoilPlan, cache: ResultCache) -> SoilResult:
    method, training, area = plan.method, plan.training, plan.area
    model = method.name, method.drops_outliers, method.estimator, training

    def wanted() -> tuple[Any, ...]:
        layers = [contents(own, area.mapped.shape) for own in plan.covariates or ()]
        plane = area.plane.crs and area.plane.crs.to_wkt()
        where = identity_of(area.grid), plane, area.mapped, plan.at and plan.at.locations
        return model, plan.covariates is None, layers, where, plan.grades

    folds, blocks = cache.result(
        "soil",
        "soil tests",
        lambda: (model, plan.folds),
        lambda: (on_folds(method, training, plan.folds), on_blocks(method, training)),
    )
    found = cache.result("soil", "soil map", wanted, lambda: _predict(plan))
    found["at"] = plan.at and plan.at.with_columns(found["at"])
    zones = found["maps"] and zone_table(found["maps"], area, plan.grades)
    return SoilResult(plan=plan, folds=folds, blocks=blocks, zones=zones, **found)
