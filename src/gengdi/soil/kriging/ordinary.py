"""Ordinary kriging: the linear, unbiased prediction of least variance (Cressie 1993, 3.2)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import lapack, solve_triangular

from gengdi.core.arrays import Floats, Indices
from gengdi.soil.kriging.covariance import correlations
from gengdi.soil.kriging.kernel import System, Targets, krige
from gengdi.soil.kriging.quadtree import morton_keys
from gengdi.soil.kriging.variogram import VARIOGRAM_MODELS, Variogram

MAX_SAMPLES_FOR_GLOBAL, DEFAULT_NEIGHBOURS = 200, 32
MIN_SILL_SHARE = 1e-12  # The nugget and the partial sill are at least this share of the sill.
CHUNK = 2**18  # Global kriging holds this many covariances at a time.


class Estimate(NamedTuple):
    mean: Floats
    variance: Floats


def site_ids(x: Floats, y: Floats) -> Indices:
    """Numbers the sites, which are the distinct locations, in the order of their first samples."""
    return pd.factorize(x + 1j * y)[0]


class Kriging:
    """The solver. The n samples at one site count as their mean, with 1/n of the nugget.

    By default a target uses all samples if there are at most 200, and else the nearest 32.
    With `exact`, a target at a site takes its value; otherwise it is a new observation there.

    >>> x, y = np.array([0.0, 100.0]), np.zeros(2)
    >>> kriging = Kriging(x, y, np.array([10.0, 20.0]), Variogram("spherical", 0, 4, 40))
    >>> kriging.predict(np.array([50.0]), np.array([0.0]))
    Estimate(mean=array([15.]), variance=array([6.]))
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        values: Floats,
        variogram: Variogram,
        neighbours: int | None = None,
        exact: bool = True,
    ) -> None:
        self._sites = site_ids(x, y)
        _, first, counts = np.unique(self._sites, return_index=True, return_counts=True)
        sill = variogram.sill or 1e-200
        self._unit = max(variogram.partial_sill, MIN_SILL_SHARE * sill)
        nugget = max(variogram.nugget, MIN_SILL_SHARE * sill) / self._unit
        self._sill, self._centre = 1 + nugget, values.mean()
        if neighbours is None:
            neighbours = len(first) if len(first) <= MAX_SAMPLES_FOR_GLOBAL else DEFAULT_NEIGHBOURS
        self._system = System(
            x[first],
            y[first],
            np.bincount(self._sites, values - self._centre) / counts,
            1 + nugget / counts,
            VARIOGRAM_MODELS.index(variogram.model),
            1 / variogram.range_m,
            min(neighbours, len(first)),
            exact,
        )
        self._global = _GlobalKriging(self._system) if neighbours >= len(first) else None

    def predict(self, x: Floats, y: Floats) -> Estimate:
        """The variance includes the nugget."""
        if not len(x):
            return Estimate(np.empty(0), np.empty(0))
        if self._global:
            return self._estimate(*self._global.predict(x, y))
        return self._estimate(*self._predict_local(x, y, np.empty(0, np.int64)))

    def leave_one_out(self) -> Estimate:
        """Each sample's prediction from the samples at other sites."""
        system = self._system
        if self._global:
            mean, reduction = self._global.leave_one_out()
        else:
            mean, reduction = self._predict_local(system.x, system.y, np.arange(len(system.x)))
        return self._estimate(mean[self._sites], reduction[self._sites])

    def _estimate(self, mean: Floats, reduction: Floats) -> Estimate:
        return Estimate(mean + self._centre, np.maximum(self._sill - reduction, 0) * self._unit)

    def _predict_local(self, x: Floats, y: Floats, excluded: Indices) -> Floats:
        keys = morton_keys(x, y)
        order = np.argsort(keys, kind="stable")
        targets = Targets(x[order], y[order], keys[order], excluded[order[: len(excluded)]])
        out = np.empty((2, len(x)))
        out[0, order], out[1, order] = krige(self._system, targets)
        return out


class _GlobalKriging:
    """Global kriging: one system for all targets, factorised once."""

    def __init__(self, system: System) -> None:
        self._system = system
        matrix = correlations(system.model, self._squares(system.x, system.y))
        # Rounding can leave a Gaussian model without a nugget short of positive definite.
        for jitter in (0, 1e-10, 1e-8):
            np.fill_diagonal(matrix, system.diagonal + jitter)
            self._factor, failed = lapack.dpotrf(matrix, lower=True, clean=True)
            if not failed:
                break
        self._ones = self._solve(np.ones(len(matrix)))
        values = self._solve(system.values)
        self._mean = self._ones @ values / (self._ones @ self._ones)
        self._residuals = values - self._mean * self._ones

    def _solve(self, right: Floats) -> Floats:
        return solve_triangular(self._factor, right, lower=True, check_finite=False)

    def _squares(self, x: Floats, y: Floats) -> Floats:
        system = self._system
        squares = (x[:, None] - system.x) ** 2 + (y[:, None] - system.y) ** 2
        return squares * system.inverse_range**2

    def predict(self, x: Floats, y: Floats) -> Floats:
        system, out = self._system, np.empty((2, len(x)))
        step = max(CHUNK // len(system.x), 256)
        for first in range(0, len(x), step):
            part = slice(first, first + step)
            squares = self._squares(x[part], y[part])
            covariances = correlations(system.model, squares)
            if system.exact:
                np.copyto(covariances, system.diagonal, where=squares == 0)
            solved = self._solve(covariances.T)
            shortfall = 1 - self._ones @ solved
            out[0, part] = self._mean + self._residuals @ solved
            out[1, part] = np.einsum("ij,ij->j", solved, solved)
            out[1, part] -= shortfall**2 / (self._ones @ self._ones)
        return out

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Closed-form leave-one-out, from the inverse of the system (Dubrule 1983)."""
        inverse = lapack.dtrtri(self._factor, lower=True)[0]
        precision = np.einsum("ij,ij->j", inverse, inverse)
        precision -= (self._ones @ inverse) ** 2 / (self._ones @ self._ones)
        mean = self._system.values - self._residuals @ inverse / precision
        return mean, self._system.diagonal - 1 / precision
