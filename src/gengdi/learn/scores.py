"""Scores of predicted probabilities and quantities."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


def average_precision(labels: NDArray[np.bool_], scores: NDArray[Any]) -> float:
    """Precision averaged over the positives' ranks. NaN without a positive."""
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(labels, scores)) if labels.any() else float("nan")


def calibration_error(labels: NDArray[np.bool_], chances: NDArray[Any]) -> float:
    """The mean gap between predicted and observed frequency, over ten equal intervals."""
    intervals = np.minimum(chances * 10, 9).astype(np.intp)
    return float(abs(np.bincount(intervals, chances - labels)).sum() / len(labels))


class Errors(NamedTuple):
    rmse: float
    mae: float
    mre: float
    """The mean of |error| / |observed|, over the observations that are not 0."""
    r2: float
    """1 - squared errors / squared deviations from the observed mean."""


def regression_errors(observed: NDArray[Any], predicted: NDArray[Any]) -> Errors:
    errors, nonzero = abs(predicted - observed), observed != 0
    square = float(np.mean(errors**2))
    return Errors(
        rmse=square**0.5,
        mae=float(errors.mean()),
        mre=float(np.mean(errors[nonzero] / abs(observed[nonzero]))) if nonzero.any() else np.nan,
        r2=1 - square / float(observed.var()) if np.ptp(observed) else np.nan,
    )
