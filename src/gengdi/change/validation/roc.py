"""ROC curves of each class's growth, on the cells that could change."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

POINTS = 101


@dataclass(frozen=True)
class Roc:
    gained_cells: int
    area: float
    hit_rates: NDArray[np.float64]
    """At false alarm rates of 0, 0.01, ... 1."""


@njit(cache=True, nogil=True)
def _histograms(
    costs: NDArray[np.uint16], source: NDArray[np.uint8], target: NDArray[np.uint8]
) -> NDArray[np.int64]:
    """Per class, the cells of each cost that did not and did become it."""
    classes = costs.shape[1]
    happened = np.zeros((classes, classes), np.bool_)
    for cell in range(len(source)):
        if source[cell] != target[cell] and max(source[cell], target[cell]) < classes:
            happened[source[cell], target[cell]] = True
    counts = np.zeros((classes, 2, 2**16), np.int64)
    for cell in range(len(source)):
        if max(source[cell], target[cell]) < classes:
            for own in range(classes):
                if happened[source[cell], own]:
                    counts[own, int(target[cell] == own), costs[cell, own]] += 1
    return counts


def growth_curves(
    costs: NDArray[np.uint16], start: NDArray[np.uint8], end: NDArray[np.uint8]
) -> dict[int, Roc]:
    """For each class that grew. A cell could become it if any cell of its own class did."""
    flat = np.ascontiguousarray(costs).reshape(-1, costs.shape[-1])
    curves = {}
    for own, counts in enumerate(_histograms(flat, start.ravel(), end.ravel())):
        if counts.any(axis=1).all():
            alarms, hits = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)]) / counts.sum(1)[:, None]
            rates = np.interp(np.linspace(0, 1, POINTS), alarms, hits)
            curves[own] = Roc(int(counts[1].sum()), float(np.trapezoid(hits, alarms)), rates)
    return curves


def mean_area(curves: dict[int, Roc]) -> float:
    """Weighted by the cells that each class gained; NaN if none grew."""
    gained = sum(own.gained_cells for own in curves.values())
    return (
        sum(own.area * own.gained_cells for own in curves.values()) / gained if gained else np.nan
    )
