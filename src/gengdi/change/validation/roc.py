"""ROC curves of each class's growth, on the cells that could change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.change.suitability.costs import Costs
from gengdi.core.arrays import Floats
from gengdi.land.maps import ClassMap
from gengdi.runtime.jit import njit

ROC_POINTS = 101


@dataclass(frozen=True)
class Roc:
    gained_cells: int
    auc: float
    hit_rates: Floats
    """The hit rates at false alarm rates of 0, 0.01, ... 1."""


@njit(cache=True, nogil=True)
def _histograms(costs: Costs, source: ClassMap, target: ClassMap) -> NDArray[np.int64]:
    """Per class, the cells of each cost that did not and did become it."""
    classes = costs.shape[1]
    happened = np.zeros((classes, classes), np.bool_)
    for cell in range(len(source)):
        if source[cell] != target[cell] and max(source[cell], target[cell]) < classes:
            happened[source[cell], target[cell]] = True
    counts = np.zeros((classes, 2, 2**16), np.int64)
    for cell in range(len(source)):
        if max(source[cell], target[cell]) < classes:
            for position in range(classes):
                if happened[source[cell], position]:
                    counts[position, int(target[cell] == position), costs[cell, position]] += 1
    return counts


def growth_curves(costs: Costs, start: ClassMap, end: ClassMap) -> dict[int, Roc]:
    """A curve for each class that grew. A cell could become it if any cell of its own class did."""
    flat = np.ascontiguousarray(costs).reshape(-1, costs.shape[-1])
    curves = {}
    for position, counts in enumerate(_histograms(flat, start.ravel(), end.ravel())):
        if counts.any(axis=1).all():
            alarms, hits = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)]) / counts.sum(1)[:, None]
            rates = np.interp(np.linspace(0, 1, ROC_POINTS), alarms, hits)
            curves[position] = Roc(int(counts[1].sum()), float(np.trapezoid(hits, alarms)), rates)
    return curves


def mean_auc(curves: dict[int, Roc]) -> float:
    """The mean AUC, weighted by the cells that each class gained; NaN if none grew."""
    gained = sum(roc.gained_cells for roc in curves.values())
    return sum(roc.auc * roc.gained_cells for roc in curves.values()) / gained if gained else np.nan
