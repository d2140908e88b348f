"""Fitting the machines: a grid search, LIBSVM for each pair, and Platt's sigmoid."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.svm import SVC

from gengdi.change.models.msvm.svm import Floats, Machines, rbf
from gengdi.runtime.tiles import map_jobs

FOLDS = 3
SEARCHED = 3000  # cells
MAX_THREADS = 4  # each holds a kernel matrix


class Sigmoid(NamedTuple):
    slope: float
    offset: float
    loss: float


def fit_sigmoid(distances: Floats, first: NDArray[np.bool_]) -> Sigmoid:
    """With Platt's (1999) softened labels, which keep a pair that separates from certainty."""
    soft = np.where(first, 1 - 1 / (first.sum() + 2), 1 / ((~first).sum() + 2))

    def loss(line: Floats) -> tuple[float, Floats]:
        scores = line[0] * distances + line[1]
        errors = expit(scores) - soft
        total = (np.logaddexp(0, scores) - soft * scores).sum()
        return total, np.array([errors @ distances, errors.sum()])

    best = minimize(loss, [0, 0], jac=True, method="L-BFGS-B", bounds=[(0, None), (None, None)])
    return Sigmoid(best.x[0], best.x[1], best.fun)


def _machine(kernel: Floats, first: NDArray[np.bool_], c: float) -> tuple[Floats, float]:
    """A weight for each cell, and the offset."""
    weights = np.zeros(len(first))
    if first.all() or not first.any():
        return weights, 1 if first.any() else -1
    fitted = SVC(C=c, kernel="precomputed").fit(kernel, first)
    weights[fitted.support_] = fitted.dual_coef_[0]
    return weights, fitted.intercept_[0]


def _held_out_sigmoid(kernel: Floats, first: NDArray[np.bool_], c: float) -> Sigmoid:
    folds = np.argsort(np.argsort(first, kind="stable")) % FOLDS
    distances = np.empty(len(first))
    for held in (folds == fold for fold in range(FOLDS)):
        weights, offset = _machine(kernel[np.ix_(~held, ~held)], first[~held], c)
        distances[held] = kernel[np.ix_(held, ~held)] @ weights + offset
    return fit_sigmoid(distances, first)


def _of_pair(
    points: Floats, labels: NDArray[np.intp], pair: tuple[int, int], gamma: float
) -> tuple[NDArray[np.intp], Floats, NDArray[np.bool_]]:
    cells = np.flatnonzero(np.isin(labels, pair))
    return cells, rbf(points[:, cells], points[:, cells], gamma), labels[cells] == pair[0]


def search(
    points: Floats, labels: NDArray[np.intp], cs: Sequence[float], gammas: Sequence[float]
) -> tuple[float, float]:
    """The C and gamma whose machines have the least cross-validated log-loss."""
    grid = list(product(cs, gammas))
    if len(grid) == 1:
        return grid[0]
    points, labels = points[:, :SEARCHED], labels[:SEARCHED]

    def loss(setting: tuple[float, float]) -> float:
        return sum(
            _held_out_sigmoid(*_of_pair(points, labels, pair, setting[1])[1:], setting[0]).loss
            for pair in combinations(np.unique(labels), 2)
        )

    return grid[np.argmin(map_jobs(loss, grid, "Searching C and gamma", MAX_THREADS))]


def fit_machines(points: Floats, labels: NDArray[np.intp], c: float, gamma: float) -> Machines:
    """`points` has one row per feature. The labels are 0, 1, ..., and each occurs."""

    def fit(pair: tuple[int, int]) -> tuple[Floats, float]:
        cells, kernel, first = _of_pair(points, labels, pair, gamma)
        (own, offset), sigmoid = _machine(kernel, first, c), _held_out_sigmoid(kernel, first, c)
        weights = np.zeros(len(labels))
        weights[cells] = sigmoid.slope * own
        return weights, sigmoid.slope * offset + sigmoid.offset

    classes = int(labels.max()) + 1
    fitted = map_jobs(fit, list(combinations(range(classes), 2)), "Fitting machines", MAX_THREADS)
    weights, offsets = map(np.array, zip(*fitted, strict=True))
    used = weights.any(axis=0)
    return Machines(classes, gamma, points.T[used], weights[:, used], offsets)
