"""Scores of predicted probabilities."""

from typing import Any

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
