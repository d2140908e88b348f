"""The work for one property: explore the samples, cross-validate the model, and map with it."""

from functools import partial
from typing import TYPE_CHECKING, Any

from gengdi.core import Message, progress
from gengdi.geo.grid import identity_of
from gengdi.runtime.cache import ResultCache, tile_hashes
from gengdi.soil.exploration import explore
from gengdi.soil.maps.mapping import extrapolation_of, make_maps, zone_table
from gengdi.soil.models.training import TrainingSet
from gengdi.soil.plan import SoilPlan
from gengdi.soil.result import SoilResult
from gengdi.soil.validation import on_blocks, on_folds

if TYPE_CHECKING:
    from gengdi.soil.estimators import SoilRegressor


def fit_estimator(model: Any, outliers: str, training: TrainingSet) -> "SoilRegressor":
    # scikit-learn is slow to import, and a run whose results are cached does without it.
    from gengdi.soil.estimators import OrdinaryKriging, SoilRegressor

    estimator: SoilRegressor = OrdinaryKriging(outliers=outliers)
    if model != "kriging":
        columns = [column for column, is_code in enumerate(training.categorical, 2) if is_code]
        estimator = SoilRegressor(model, categorical=columns, outliers=outliers, seed=training.seed)
    estimator.set_params(variogram=training.fixed_variogram, neighbours=training.neighbours)
    return estimator.fit(training.locations.as_matrix(), training.values)


def _predict(plan: SoilPlan) -> dict[str, Any]:
    """The fields of a `SoilResult` that need the fitted model. `at` holds only its new columns."""
    with progress.task(Message("soil.fitting")):
        estimator = fit_estimator(plan.settings.model, plan.settings.outliers, plan.training)
    training, maps, at = estimator.training_, None, None
    if plan.covariates is not None:
        maps = make_maps(estimator, plan.area, plan.covariates, plan.grades)
    if plan.at:
        at = estimator.predict_with_interval(plan.at.locations)._asdict()
        if plan.covariate_names:
            at["extrapolation"] = extrapolation_of(plan.at.locations, training)
    residuals = getattr(estimator.model_, "residuals", None)
    return {
        "exploration": explore(plan.training.locations, plan.training.values),
        "variogram": estimator.variogram_,
        "residuals": None if residuals is None else explore(training.locations, residuals),
        "weights": getattr(estimator.model_, "weights", {}),
        "maps": maps,
        "at": at,
    }


def map_soil(plan: SoilPlan, cache: ResultCache) -> SoilResult:
    settings, training, area = plan.settings, plan.training, plan.area
    fit = partial(fit_estimator, settings.model, settings.outliers)
    model_key = settings.model, settings.outliers, training

    def map_key() -> tuple[Any, ...]:
        layers = [tile_hashes(read, area.mapped.shape) for read in plan.covariates or ()]
        plane = area.plane.crs and area.plane.crs.to_wkt()
        targets = identity_of(area.grid), plane, area.mapped, plan.at and plan.at.locations
        return model_key, plan.covariates is None, layers, targets, plan.grades

    folds, blocks = cache.result(
        "soil",
        Message("soil.cached_tests"),
        lambda: (model_key, plan.folds),
        lambda: (on_folds(fit, training, plan.folds), on_blocks(fit, training)),
    )
    fields = cache.result("soil", Message("soil.cached_map"), map_key, lambda: _predict(plan))
    fields["at"] = plan.at and plan.at.with_columns(fields["at"])
    zones = fields["maps"] and zone_table(fields["maps"], area, plan.grades)
    return SoilResult(plan=plan, folds=folds, blocks=blocks, zones=zones, **fields)
