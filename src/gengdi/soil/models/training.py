"""What a soil model is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gengdi.core.arrays import Floats
from gengdi.learn.encoding import Encoder
from gengdi.learn.splits import group_folds
from gengdi.soil.kriging.ordinary import Estimate, Kriging, site_ids
from gengdi.soil.kriging.quadtree import Indices
from gengdi.soil.kriging.variogram import Variogram, sample_variogram

INNER_FOLDS = 5
GAP_NEIGHBOURS = 4
# In standard deviations: how far a map may leave the samples' range, and the left-out error.
MAX_OVERSHOOT, MAX_ERROR = 1.0, 1.5
NUGGET_SHARES = np.array([1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3])
PROBES_ACROSS = 32


@dataclass(frozen=True)
class Locations:
    """Positions on a plane, in metres, with one row of values per covariate."""

    x: Floats
    y: Floats
    covariates: Floats

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: NDArray[Any] | slice) -> "Locations":
        return Locations(self.x[which], self.y[which], self.covariates[:, which])


@dataclass(frozen=True)
class TrainingSet:
    """All that a model may learn from."""

    locations: Locations
    values: Floats
    categorical: tuple[bool, ...] = ()
    neighbours: int | None = None
    fixed_variogram: Variogram | None = None
    seed: int = 0

    def __getitem__(self, which: NDArray[Any]) -> "TrainingSet":
        return replace(self, locations=self.locations[which], values=self.values[which])

    @cached_property
    def sites(self) -> Indices:
        return site_ids(self.locations.x, self.locations.y)

    @cached_property
    def variogram(self) -> Variogram:
        return self.fixed_variogram or self.variogram_of(self.values)

    def variogram_of(self, values: Floats) -> Variogram:
        """The best fit, with a larger nugget if kriging would swing around the samples."""
        x, y = self.locations.x, self.locations.y
        fitted = sample_variogram(x, y, values).fits()[0]
        margin = min(fitted.range_m, max(np.ptp(x), np.ptp(y)) / 4)
        axes = (np.linspace(v.min() - margin, v.max() + margin, PROBES_ACROSS) for v in (x, y))
        probe_x, probe_y = np.reshape(np.meshgrid(*axes), (2, -1))
        return self.steadied(fitted, values, probe_x, probe_y)

    def steadied(self, given: Variogram, values: Floats, x: Floats, y: Floats) -> Variogram:
        """A Gaussian model that swings at these places gets the least nugget that stops it.

        The other models' weights are too nearly positive to swing.
        """
        if given.model != "gaussian" or not values.std():
            return given

        def overshoot(variogram: Variogram) -> float:
            mean = self.kriging(values, variogram).predict(x, y).mean
            return max(values.min() - mean.min(), mean.max() - values.max()) / values.std()

        def error(variogram: Variogram) -> float:
            left_out = self.kriging(values, variogram).left_out().mean
            return float(np.sqrt(np.mean((left_out - values) ** 2)) / values.std())

        # With next to no nugget, the swings between close samples can be too narrow for probes.
        is_bare = given.nugget_ratio < 0.009 and self.sites.max() >= 3
        if overshoot(given) <= MAX_OVERSHOOT and not (is_bare and error(given) > MAX_ERROR):
            return given
        nuggets = given.sill * NUGGET_SHARES
        raised = [replace(given, nugget=float(each)) for each in nuggets if each > given.nugget]
        if is_bare:
            errors = np.array([error(each) for each in raised])
            raised = raised[np.argmax(errors <= 1.1 * errors.min()) :]
        return next((each for each in raised if overshoot(each) <= MAX_OVERSHOOT / 2), raised[-1])

    def kriging(
        self, values: Floats, variogram: Variogram | None = None, exact: bool = False
    ) -> Kriging:
        """Of any values at the samples' places."""
        variogram = variogram or self.variogram_of(values)
        return Kriging(
            self.locations.x, self.locations.y, values, variogram, self.neighbours, exact
        )

    @cached_property
    def spread_m(self) -> float:
        return float(np.sqrt((self.locations.x.var() + self.locations.y.var()) / 2))

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(list(self.locations.covariates), self.categorical)

    def features(self, locations: Locations) -> Floats:
        """The covariates on one scale, and then x and y about the samples' centre."""
        encoded = self._encoder.encode(locations.covariates, len(locations))
        x, y = locations.x - self.locations.x.mean(), locations.y - self.locations.y.mean()
        return np.vstack([encoded, x / self.spread_m, y / self.spread_m])

    def fill_gaps(self, locations: Locations) -> Locations:
        """Imputes missing covariates from the nearest samples that have a value, or else as 0.

        Quantities are weighted by inverse distance, and categories come from the nearest sample.
        """
        gaps = np.isnan(locations.covariates)
        if not gaps.any():
            return locations
        covariates = np.nan_to_num(locations.covariates)
        for row in np.flatnonzero(gaps.any(1)):
            known = self.locations[~np.isnan(self.locations.covariates[row])]
            if len(known):
                count = 1 if self.categorical[row] else min(GAP_NEIGHBOURS, len(known))
                targets = np.column_stack([locations.x, locations.y])[gaps[row]]
                tree = KDTree(np.column_stack([known.x, known.y]))
                distances, nearest = tree.query(targets, range(1, count + 1))
                weights = 1 / (distances + 1e-9)
                weights /= weights.sum(1, keepdims=True)
                covariates[row, gaps[row]] = (weights * known.covariates[row, nearest]).sum(1)
        return replace(locations, covariates=covariates)

    def cross_predict(self, predict: Callable[["TrainingSet", Locations], Any]) -> Floats:
        """What `predict` says of each sample, on the last axis, having learned without its fold."""
        folds = group_folds(self.sites, INNER_FOLDS, self.seed)
        parts = [predict(self[folds != k], self.locations[folds == k]) for k in np.unique(folds)]
        positions = np.argsort(np.argsort(folds, kind="stable"))
        return np.concatenate(parts, axis=-1)[..., positions]


class Model(Protocol):
    """A fitted model. Its class is called with a `TrainingSet`, whose covariates have no gaps."""

    def predict(self, locations: Locations) -> Estimate: ...

    def left_out(self) -> Estimate:
        """Each sample's prediction without it, from which blends and limits are learned."""
        ...

    def parts(self, locations: Locations) -> dict[str, Floats]:
        """The predictions of what it is made of, which are scored beside it."""
        ...
