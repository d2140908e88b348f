"""Turning log-odds into probabilities that mean what they say."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit


def shift_to_total(log_odds: NDArray[Any], total: float) -> float:
    """What to add to log-odds so that the probabilities add up to `total`."""
    if not len(log_odds):
        return 0.0
    total = min(max(total, 1e-3), len(log_odds) - 1e-3)
    reach = float(abs(log_odds).max()) + 40
    return brentq(
        lambda shift: expit(log_odds + shift).sum(dtype=np.float64) - total, -reach, reach
    )


def platt_slope(log_odds: NDArray[Any], labels: NDArray[np.bool_]) -> float:
    """The slope of Platt's scaling on held-out cells: under 1 for an overconfident model."""
    if min(labels.sum(), (~labels).sum()) < 20:
        return 1.0

    def loss(slope: float) -> float:
        scaled = slope * log_odds.astype(np.float64)
        scaled += shift_to_total(scaled, labels.sum())
        return float(np.mean(np.logaddexp(0, scaled) - labels * scaled))

    return float(minimize_scalar(loss, bounds=(0.05, 2), options={"xatol": 0.005}).x)
