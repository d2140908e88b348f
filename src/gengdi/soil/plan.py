"""From the settings and the samples to a model's training data, refusing what cannot work."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.arrays import Floats
from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.geo.align import TileReader
from gengdi.geo.grid import to_map
from gengdi.learn.choice import estimator_name
from gengdi.soil.kriging.ordinary import site_ids
from gengdi.soil.kriging.quadtree import Indices
from gengdi.soil.kriging.variogram import Variogram
from gengdi.soil.maps.grades import Grades, unit_in
from gengdi.soil.maps.mapping import Area
from gengdi.soil.models import AUTO, MODELS, fit_estimator
from gengdi.soil.models.training import Locations, TrainingSet
from gengdi.soil.predictor import Method, beyond_three_sigma
from gengdi.soil.settings import Depth, SoilSettings, depth_label

FEWEST, MIN_WITH_VARIOGRAM = 10, 3
MAX_NEARBY, MAX_GLOBAL = 400, 6000
MAX_FOLDS = 200
MAX_PROBES = 10_000


def choose_method(settings: SoilSettings) -> Method:
    model, dropping = settings.model, settings.outliers == "drop"
    if isinstance(model, str):
        return Method(AUTO if model == "auto" else model, MODELS[model], dropping)
    name = estimator_name(model)
    return Method(name, partial(fit_estimator, regressor=model), dropping, model)


def _fewest(settings: SoilSettings) -> int:
    return MIN_WITH_VARIOGRAM if settings.model == "kriging" and settings.variogram else FEWEST


def check_samples(x: Floats, y: Floats, values: Floats, settings: SoilSettings) -> None:
    sites = site_ids(x, y).max() + 1
    if sites < _fewest(settings):
        raise InputError(
            f"has usable samples at {sites} places for {settings.target}. "
            f'A model needs {FEWEST}, and model = "kriging" with a fixed `variogram` '
            f"needs {MIN_WITH_VARIOGRAM}"
        )
    if np.ptp(values) == 0 and _fewest(settings) == FEWEST:
        raise InputError(
            f"{settings.target} is {values[0]:g} in every row: there is nothing to map"
        )
    wanted = sites if settings.neighbours == "all" else int(settings.neighbours or 0)
    if wanted > MAX_NEARBY and (wanted < sites or sites > MAX_GLOBAL):
        raise InputError(
            f"has samples at {sites:,} places. `neighbours` can be up to {MAX_NEARBY}, or all "
            f"of up to {MAX_GLOBAL:,}"
        )


def check_folds(folds: Indices, training: TrainingSet, settings: SoilSettings) -> None:
    if not 2 <= folds.max() + 1 <= MAX_FOLDS:
        raise InputError(
            f"{settings.folds} gives {folds.max() + 1} folds; 2 to {MAX_FOLDS} are needed"
        )
    left = min(len(set(training.sites[folds != fold])) for fold in range(folds.max() + 1))
    if left < 0.6 * _fewest(settings):
        raise InputError(f"a fold of {settings.folds} leaves only {left} places to learn from")


def make_training(
    locations: Locations, values: Floats, categorical: list[bool], settings: SoilSettings, seed: int
) -> TrainingSet:
    fixed, neighbours = None, settings.neighbours
    if given := settings.variogram:
        fixed = Variogram(given.model, given.nugget, given.partial_sill, given.range)
    count = len(values) if neighbours == "all" else neighbours
    return TrainingSet(locations, values, tuple(categorical), count, fixed, seed)


def without_swings(
    training: TrainingSet, method: Method, area: Area, at: Locations | None, notes: Notes
) -> TrainingSet:
    """Tries a fixed variogram on cells all over the map and at `at`, and steadies it if need be."""
    if (given := training.fixed_variogram) is None:
        return training
    step = max(int((area.mapped.sum() / MAX_PROBES) ** 0.5), 1)
    rows, columns = np.array(np.nonzero(area.mapped[::step, ::step])) * step + 0.5
    cells = np.multiply(to_map(area.grid, rows, columns, area.plane.crs), area.plane.unit_m)
    others = [training.locations[:1], *([at[:: len(at) // MAX_PROBES + 1]] if at else [])]
    x, y = np.hstack([cells, *([each.x, each.y] for each in others)])
    learned = training[~beyond_three_sigma(training.values)] if method.drops_outliers else training
    steady = learned.steadied(given, learned.values, x, y)
    if steady != given:
        notes.add(
            f"With a nugget of {given.nugget:g}, the Gaussian variogram makes kriging swing far "
            f"beyond the samples, so its nugget is raised to {steady.nugget:g}.",
            f"块金值为 {given.nugget:g} 时，高斯模型的克里金结果剧烈振荡，"
            f"已将块金值提高到 {steady.nugget:g}。",
        )
    return replace(training, fixed_variogram=steady)


@dataclass(frozen=True)
class Sites:
    """The rows of a table, and the places of those that take part."""

    table: pd.DataFrame
    used: NDArray[np.bool_]
    locations: Locations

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
    training: TrainingSet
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
