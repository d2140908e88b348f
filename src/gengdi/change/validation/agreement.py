"""How well a simulated map agrees with the observed one, given the map that both started from."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.legend import NO_CLASS
from gengdi.learn.confusion import Confusion


class Outcome(IntEnum):
    """What happened in a cell (Pontius et al., 2008)."""

    STAYED = 0
    HIT = 1
    MISS = 2
    WRONG_HIT = 3
    FALSE_ALARM = 4


OUTCOME_COLOURS = ("#e8e8e8", "#0072b2", "#e69f00", "#000000", "#cc79a7")


def outcomes(start: NDArray[Any], observed: NDArray[Any], simulated: NDArray[Any]) -> NDArray[Any]:
    changed, predicted = observed != start, simulated != start
    cases = {
        NO_CLASS: (start == NO_CLASS) | (observed == NO_CLASS) | (simulated == NO_CLASS),
        Outcome.HIT: changed & (simulated == observed),
        Outcome.WRONG_HIT: changed & predicted,
        Outcome.MISS: changed,
        Outcome.FALSE_ALARM: predicted,
    }
    return np.select(list(cases.values()), list(map(np.uint8, cases)), np.uint8(Outcome.STAYED))


@dataclass(frozen=True)
class Agreement:
    figure_of_merit: float
    """hits / (hits + misses + wrong hits + false alarms)"""
    hit_cells: float
    miss_cells: float
    wrong_hit_cells: float
    false_alarm_cells: float
    quantity_disagreement: float
    allocation_disagreement: float
    """With the above, 1 - overall accuracy (Pontius and Millones, 2011)."""
    kappa: float
    overall_accuracy: float
    cells: int

    @classmethod
    def of(cls, counts: NDArray[Any]) -> "Agreement":
        """From the cells per start, observed and simulated class."""
        kinds = np.bincount(
            outcomes(*np.indices(counts.shape)).ravel(), counts.ravel(), len(Outcome)
        )
        confusion = Confusion(counts.sum(axis=0) / counts.sum())
        observed, simulated = confusion.matrix.sum(axis=1), confusion.matrix.sum(axis=0)
        quantity = float(abs(observed - simulated).sum() / 2)
        in_play = kinds[Outcome.HIT :].sum()
        return cls(
            figure_of_merit=float(kinds[Outcome.HIT] / in_play) if in_play else float("nan"),
            hit_cells=float(kinds[Outcome.HIT]),
            miss_cells=float(kinds[Outcome.MISS]),
            wrong_hit_cells=float(kinds[Outcome.WRONG_HIT]),
            false_alarm_cells=float(kinds[Outcome.FALSE_ALARM]),
            quantity_disagreement=quantity,
            allocation_disagreement=max(1 - confusion.overall_accuracy - quantity, 0),
            kappa=confusion.kappa,
            overall_accuracy=confusion.overall_accuracy,
            cells=round(counts.sum()),
        )
