"""Fitting the SVMs: a grid search, LIBSVM for each pair of classes, and Platt's sigmoid."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.svm import SVC

from gengdi.change.models.msvm.svm import Floats, OneVsOneSVM, rbf
from gengdi.core import Message
from gengdi.runtime.tiles import map_jobs

FOLDS = 3
MAX_SEARCH_CELLS = 3000
MAX_THREADS = 4  # Each thread holds a kernel matrix.


class Sigmoid(NamedTuple):
    slope: float
    intercept: float
    loss: float


def fit_sigmoid(distances: Floats, is_first: NDArray[np.bool_]) -> Sigmoid:
    """Uses Platt's (1999) smoothed labels, so that a separable pair gives no certainty."""
    soft = np.where(is_first, 1 - 1 / (is_first.sum() + 2), 1 / ((~is_first).sum() + 2))

    def loss(line: Floats) -> tuple[float, Floats]:
        scores = line[0] * distances + line[1]
        errors = expit(scores) - soft
        total = (np.logaddexp(0, scores) - soft * scores).sum()
        return total, np.array([errors @ distances, errors.sum()])

    best = minimize(loss, [0, 0], jac=True, method="L-BFGS-B", bounds=[(0, None), (None, None)])
    return Sigmoid(best.x[0], best.x[1], best.fun)


def _fit_binary(kernel: Floats, is_first: NDArray[np.bool_], c: float) -> tuple[Floats, float]:
    """The dual coefficient of each cell, and the intercept."""
    weights = np.zeros(len(is_first))
    if is_first.all() or not is_first.any():
        return weights, 1 if is_first.any() else -1
    fitted = SVC(C=c, kernel="precomputed").fit(kernel, is_first)
    weights[fitted.support_] = fitted.dual_coef_[0]
    return weights, fitted.intercept_[0]


def _held_out_sigmoid(kernel: Floats, is_first: NDArray[np.bool_], c: float) -> Sigmoid:
    folds = np.argsort(np.argsort(is_first, kind="stable")) % FOLDS
    distances = np.empty(len(is_first))
    for test in (folds == fold for fold in range(FOLDS)):
        weights, intercept = _fit_binary(kernel[np.ix_(~test, ~test)], is_first[~test], c)
        distances[test] = kernel[np.ix_(test, ~test)] @ weights + intercept
    return fit_sigmoid(distances, is_first)


def _of_pair(
    points: Floats, labels: NDArray[np.intp], pair: tuple[int, int], gamma: float
) -> tuple[NDArray[np.intp], Floats, NDArray[np.bool_]]:
    cells = np.flatnonzero(np.isin(labels, pair))
    return cells, rbf(points[:, cells], points[:, cells], gamma), labels[cells] == pair[0]


def grid_search(
    points: Floats, labels: NDArray[np.intp], cs: Sequence[float], gammas: Sequence[float]
) -> tuple[float, float]:
    """The C and gamma whose SVMs have the least cross-validated log-loss."""
    grid = list(product(cs, gammas))
    if len(grid) == 1:
        return grid[0]
    points, labels = points[:, :MAX_SEARCH_CELLS], labels[:MAX_SEARCH_CELLS]
    pairs = list(combinations(np.unique(labels), 2))

    def loss(setting: tuple[float, float]) -> float:
        c, gamma = setting
        kernels = (_of_pair(points, labels, pair, gamma) for pair in pairs)
        return sum(_held_out_sigmoid(kernel, is_first, c).loss for _, kernel, is_first in kernels)

    label = Message("change.models.msvm.searching")
    return grid[np.argmin(map_jobs(loss, grid, label, MAX_THREADS))]


def fit_svm(points: Floats, labels: NDArray[np.intp], c: float, gamma: float) -> OneVsOneSVM:
    """`points` has one row per feature. The labels are 0, 1, ..., and each occurs."""

    def fit(pair: tuple[int, int]) -> tuple[Floats, float]:
        cells, kernel, is_first = _of_pair(points, labels, pair, gamma)
        duals, intercept = _fit_binary(kernel, is_first, c)
        sigmoid = _held_out_sigmoid(kernel, is_first, c)
        weights = np.zeros(len(labels))
        weights[cells] = sigmoid.slope * duals
        return weights, sigmoid.slope * intercept + sigmoid.intercept

    classes = int(labels.max()) + 1
    pairs = list(combinations(range(classes), 2))
    fitted = map_jobs(fit, pairs, Message("change.models.msvm.fitting"), MAX_THREADS)
    weights, intercepts = map(np.array, zip(*fitted, strict=True))
    used = weights.any(axis=0)
    return OneVsOneSVM(classes, gamma, points.T[used], weights[:, used], intercepts)
