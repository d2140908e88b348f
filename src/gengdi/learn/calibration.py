"""Calibration of logits, so that the probabilities match the observed frequencies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit


def shift_to_total(logits: NDArray[Any], total: float) -> float:
    """The intercept to add to the logits so that the probabilities add up to `total`."""
    if not len(logits):
        return 0.0
    total = min(max(total, 1e-3), len(logits) - 1e-3)
    bound = float(abs(logits).max()) + 40
    return brentq(lambda shift: expit(logits + shift).sum(dtype=np.float64) - total, -bound, bound)


def platt_slope(logits: NDArray[Any], labels: NDArray[np.bool_]) -> float:
    """The slope of Platt scaling on held-out cells. It is under 1 for an overconfident model."""
    if min(labels.sum(), (~labels).sum()) < 20:
        return 1.0

    def loss(slope: float) -> float:
        scaled = slope * logits.astype(np.float64)
        scaled += shift_to_total(scaled, labels.sum())
        return float(np.mean(np.logaddexp(0, scaled) - labels * scaled))

    return float(minimize_scalar(loss, bounds=(0.05, 2), options={"xatol": 0.005}).x)
