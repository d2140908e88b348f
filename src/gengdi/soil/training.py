"""What a soil model is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.arrays import Floats
from gengdi.learn.encoding import Encoder
from gengdi.learn.splits import group_folds
from gengdi.soil.kriging import Estimate, Kriging, sites_of
from gengdi.soil.quadtree import Indices
from gengdi.soil.variogram import Variogram, sample_variogram

INNER_FOLDS = 5
WILD = 1.5  # times the error of predicting the mean


@dataclass(frozen=True)
class Places:
    """Positions on a plane, in metres, with one row of values per covariate."""

    x: Floats
    y: Floats
    covariates: Floats

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: NDArray[Any] | slice) -> "Places":
        return Places(self.x[which], self.y[which], self.covariates[:, which])


@dataclass(frozen=True)
class Training:
    """All that a model may learn from."""

    places: Places
    values: Floats
    categorical: tuple[bool, ...] = ()
    neighbours: int | None = None
    fixed_variogram: Variogram | None = None
    seed: int = 0

    def __getitem__(self, which: NDArray[Any]) -> "Training":
        return replace(self, places=self.places[which], values=self.values[which])

    @cached_property
    def sites(self) -> Indices:
        return sites_of(self.places.x, self.places.y)

    @cached_property
    def variogram(self) -> Variogram:
        if self.fixed_variogram is None:
            return self.variogram_of(self.values)
        return self._steadied(self.fixed_variogram)

    def _steadied(self, given: Variogram) -> Variogram:
        """A Gaussian model with next to no nugget gets the least that tames it, if it is wild."""
        if given.model != "gaussian" or given.nugget_ratio >= 0.01 or self.sites.max() < 3:
            return given

        def error(variogram: Variogram) -> float:
            left_out = self.kriging(self.values, variogram).left_out().mean
            return float(np.sqrt(np.mean((left_out - self.values) ** 2)))

        if error(given) <= WILD * self.values.std() + 1e-9:
            return given
        nuggets = given.sill * 10.0 ** np.arange(-6, 0)
        raised = [replace(given, nugget=max(float(each), given.nugget)) for each in nuggets]
        errors = np.array([error(each) for each in raised])
        return raised[np.argmax(errors <= 1.1 * errors.min())]

    def variogram_of(self, values: Floats) -> Variogram:
        return sample_variogram(self.places.x, self.places.y, values).fits()[0]

    def kriging(
        self, values: Floats, variogram: Variogram | None = None, exact: bool = False
    ) -> Kriging:
        """Of any values at the samples' places."""
        variogram = variogram or self.variogram_of(values)
        return Kriging(self.places.x, self.places.y, values, variogram, self.neighbours, exact)

    @cached_property
    def spread_m(self) -> float:
        return float(np.sqrt((self.places.x.var() + self.places.y.var()) / 2))

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(list(self.places.covariates), self.categorical)

    def features(self, places: Places) -> Floats:
        """The covariates on one scale, and then x and y about the samples' centre."""
        encoded = self._encoder.encode(places.covariates, len(places))
        x, y = places.x - self.places.x.mean(), places.y - self.places.y.mean()
        return np.vstack([encoded, x / self.spread_m, y / self.spread_m])

    def cross_predict(self, predict: Callable[["Training", Places], Any]) -> Floats:
        """What `predict` says of each sample, on the last axis, having learned without its fold."""
        folds = group_folds(self.sites, INNER_FOLDS, self.seed)
        parts = [predict(self[folds != k], self.places[folds == k]) for k in np.unique(folds)]
        positions = np.argsort(np.argsort(folds, kind="stable"))
        return np.concatenate(parts, axis=-1)[..., positions]


class Model(Protocol):
    """A fitted model. Its class is called with a `Training`, whose covariates have no gaps."""

    def predict(self, places: Places) -> Estimate: ...

    def left_out(self) -> Estimate:
        """Each sample's prediction without it, from which blends and limits are learned."""
        ...

    def parts(self, places: Places) -> dict[str, Floats]:
        """The predictions of what it is made of, which are scored beside it."""
        ...
