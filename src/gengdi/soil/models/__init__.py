"""The soil models. To add one, write a `Model` and list it in MODELS."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gengdi.soil.models.training import Model, TrainingSet

# The settings import this list, so each model imports its libraries when it is fitted.


def fit_kriging(training: TrainingSet) -> Model:
    from gengdi.soil.models.ordinary import Ordinary

    return Ordinary(training)


def fit_forest(training: TrainingSet) -> Model:
    from gengdi.soil.models.forest import Forest
    from gengdi.soil.models.residual import ResidualKriging

    return ResidualKriging(training, Forest)


def fit_process(training: TrainingSet) -> Model:
    from gengdi.soil.models.gaussian_process import GaussianProcess

    return GaussianProcess(training)


def fit_network(training: TrainingSet, neighbours: bool = True, evolved: bool = False) -> Model:
    from gengdi.soil.models.bpnn import Network
    from gengdi.soil.models.residual import ResidualKriging

    return ResidualKriging(training, partial(Network, neighbours=neighbours, evolved=evolved))


def fit_estimator(training: TrainingSet, regressor: Any) -> Model:
    from gengdi.soil.models.residual import Regressor, ResidualKriging

    return ResidualKriging(training, partial(Regressor, regressor=regressor))


def fit_stack(training: TrainingSet) -> Model:
    from gengdi.soil.models.ordinary import Ordinary
    from gengdi.soil.models.stack import Stack

    members = {
        "kriging": (0.15, Ordinary(training, exact=False)),
        "forest": (0.35, fit_forest(training)),
        "process": (0.5, fit_process(training)),
    }
    return Stack(training, members)


MODELS: dict[str, Callable[[TrainingSet], Model]] = {
    "auto": fit_stack,
    "kriging": fit_kriging,
    "forest": fit_forest,
    "process": fit_process,
    "bpnn-g": partial(fit_network, neighbours=False),
    "bpnn-f": fit_network,
    "mea-bpnn-f": partial(fit_network, evolved=True),
}
AUTO = "auto (kriging + forest + process)"
WITHOUT_COVARIATES = ("kriging", "bpnn-g")
