"""The soil step: explore the samples, test a model on them, and map the property."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.geo.align import TileReader
from gengdi.geo.grid import identity_of
from gengdi.geo.tiles import map_jobs
from gengdi.geo.write import to_data_array
from gengdi.learn.kept import Kept, contents
from gengdi.soil.exploration import Exploration, explore
from gengdi.soil.grades import NO_GRADE, Grades, unit_in
from gengdi.soil.mapping import UNMAPPED, Area, Maps, make_maps, support_of, zone_table
from gengdi.soil.models.residual import ResidualKriging
from gengdi.soil.models.stack import Stack
from gengdi.soil.predictor import Method, Predictor
from gengdi.soil.quadtree import Indices
from gengdi.soil.settings import Depth, depth_label
from gengdi.soil.training import Places, Training
from gengdi.soil.validation import Validation, on_blocks, on_folds
from gengdi.soil.variogram import Variogram

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Sites:
    """The rows of a table, and the places of those that take part."""

    table: pd.DataFrame
    used: NDArray[np.bool_]
    places: Places

    def with_columns(self, columns: dict[str, NDArray[Any]]) -> pd.DataFrame:
        """Blank in the other rows. A column of the user's that has such a name is renamed."""
        added = pd.DataFrame(columns, np.flatnonzero(self.used))
        added = added.astype(dict.fromkeys(added.select_dtypes("integer"), "Int8"))
        table = self.table.rename(columns={name: f"{name}_given" for name in columns})
        return pd.concat([table, added.reindex(table.index)], axis=1)


@dataclass(frozen=True)
class SoilPlan:
    target: str
    unit: str | None
    method: Method
    training: Training
    samples: Sites
    folds: Indices | None
    covariate_names: list[str]
    area: Area
    covariates: list[TileReader] | None
    """None if some are known at points only, so that there is no map."""
    at: Sites | None
    grades: Grades | None
    depth: Depth | None = None

    @property
    def title(self) -> str:
        """The property with its layer, for a reader."""
        return f"{self.target} ({depth_label(self.depth)})" if self.depth else self.target

    @property
    def unit_suffix(self) -> str:
        """What follows the title or a figure, unless the header holds the unit already."""
        return "" if unit_in(self.target) == self.unit else f" ({self.unit})"


@dataclass(frozen=True)
class Survey:
    plan: SoilPlan
    exploration: Exploration
    variogram: Variogram
    """Of the target, as plain kriging uses it."""
    residuals: Exploration | None
    """Of a trend, before they are kriged."""
    weights: dict[str, float]
    """Of a stack's members."""
    folds: Validation
    blocks: Validation
    maps: Maps | None
    zones: pd.DataFrame | None
    at: pd.DataFrame | None

    @property
    def samples(self) -> pd.DataFrame:
        """Every row of the samples, with what became of it and its held-out prediction."""
        held_out = self.folds.held_out._asdict()
        return self.plan.samples.with_columns({f"held_out_{k}": own for k, own in held_out.items()})

    @property
    def scores(self) -> pd.DataFrame:
        rows = [
            {"test": test, "model": name, "samples": own.samples} | errors._asdict()
            for test, own in (("folds", self.folds), ("blocks", self.blocks))
            for name, errors in (
                own.baselines | own.parts | {self.plan.method.name: own.scores}
            ).items()
        ]
        return pd.DataFrame(rows)

    def map(self, layer: str = "prediction") -> "xr.DataArray":
        """prediction, std, lower, upper, grade or extrapolation."""
        values, nodata = self.cells(layer)
        return to_data_array(values, self.plan.area.grid, nodata, layer)

    def cells(self, layer: str) -> tuple[NDArray[Any], float]:
        """A map's values, and its nodata."""
        if self.maps is None:
            raise ValueError("there is no map, as some covariates are only columns of the samples")
        found: dict[str, tuple[Any, float]] = {
            k: (own, np.nan) for k, own in self.maps.layers.items()
        }
        found["extrapolation"] = self.maps.support, UNMAPPED
        if self.maps.grades is not None:
            found["grade"] = self.maps.grades, NO_GRADE
        if layer not in found:
            raise ValueError(f"there is no map {layer!r}, only {', '.join(found)}")
        return found[layer]


def _predict(plan: SoilPlan) -> dict[str, Any]:
    """The fields of a `Survey` that take the fitted model. `at` is still without its table."""
    # As a job, for its one BLAS thread: on several, sums are taken in another order.
    (predictor,) = map_jobs(
        lambda own: Predictor(plan.method, own), [plan.training], "Fitting the soil"
    )
    model, training = predictor.model, predictor.training
    maps = at = residuals = None
    if plan.covariates is not None:
        maps = make_maps(predictor, plan.area, plan.covariates, plan.grades)
    if plan.at:
        at = map_jobs(predictor.predict, [plan.at.places])[0]._asdict()
        if plan.covariate_names:
            at["extrapolation"] = support_of(plan.at.places, training)
    if isinstance(model, ResidualKriging):
        residuals = explore(training.places, model.residuals)
    return {
        "exploration": explore(plan.training.places, plan.training.values),
        "variogram": training.variogram,
        "residuals": residuals,
        "weights": model.weights if isinstance(model, Stack) else {},
        "maps": maps,
        "at": at,
    }


def survey(plan: SoilPlan, kept: Kept) -> Survey:
    method, training, area = plan.method, plan.training, plan.area
    model = method.name, method.drops_outliers, method.estimator, training

    def wanted() -> tuple[Any, ...]:
        layers = [contents(own, area.mapped.shape) for own in plan.covariates or ()]
        plane = area.plane.crs and area.plane.crs.to_wkt()
        where = identity_of(area.grid), plane, area.mapped, plan.at and plan.at.places
        return model, plan.covariates is None, layers, where, plan.grades

    folds, blocks = kept.result(
        "soil",
        "soil tests",
        lambda: (model, plan.folds),
        lambda: (on_folds(method, training, plan.folds), on_blocks(method, training)),
    )
    found = kept.result("soil", "soil map", wanted, lambda: _predict(plan))
    found["at"] = plan.at and plan.at.with_columns(found["at"])
    zones = found["maps"] and zone_table(found["maps"], area, plan.grades)
    return Survey(plan=plan, folds=folds, blocks=blocks, zones=zones, **found)
