"""How well a simulated map agrees with the observed one, given the map that both started from."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.geo.legend import NO_CLASS
from gengdi.land.maps import ClassMap, mask_classes
from gengdi.learn.confusion import Confusion
from gengdi.runtime.tiles import Tile, map_tiles


class Outcome(IntEnum):
    """What happened in a cell (Pontius et al., 2008)."""

    STAYED = 0
    HIT = 1
    MISS = 2
    WRONG_HIT = 3
    FALSE_ALARM = 4


OUTCOME_COLOURS = ("#e8e8e8", "#0072b2", "#e69f00", "#000000", "#cc79a7")
WINDOW_SIDES = (1, 2, 4, 8, 16, 32, 64)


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
    """A map's scores against the observed one. The disagreements are shares of the area."""

    figure_of_merit: float
    """hits / (hits + misses + wrong hits + false alarms)"""
    hit_cells: float
    miss_cells: float
    wrong_hit_cells: float
    false_alarm_cells: float
    quantity_disagreement: float
    allocation_disagreement: float
    """The two disagreements add up to 1 - overall accuracy (Pontius and Millones, 2011)."""
    kappa: float
    overall_accuracy: float
    cells: int

    @classmethod
    def of(cls, counts: NDArray[Any]) -> "Agreement":
        """`counts` has the cells per start, observed and simulated class."""
        outcome_of_count = outcomes(*np.indices(counts.shape)).ravel()
        cells = np.bincount(outcome_of_count, counts.ravel(), len(Outcome))
        confusion = Confusion(counts.sum(axis=0) / counts.sum())
        observed, simulated = confusion.matrix.sum(axis=1), confusion.matrix.sum(axis=0)
        quantity = float(abs(observed - simulated).sum() / 2)
        union = cells[Outcome.HIT :].sum()
        return cls(
            figure_of_merit=float(cells[Outcome.HIT] / union) if union else float("nan"),
            hit_cells=float(cells[Outcome.HIT]),
            miss_cells=float(cells[Outcome.MISS]),
            wrong_hit_cells=float(cells[Outcome.WRONG_HIT]),
            false_alarm_cells=float(cells[Outcome.FALSE_ALARM]),
            quantity_disagreement=quantity,
            allocation_disagreement=max(1 - confusion.overall_accuracy - quantity, 0),
            kappa=confusion.kappa,
            overall_accuracy=confusion.overall_accuracy,
            cells=round(counts.sum()),
        )


def merit_by_window(
    start: ClassMap, observed: ClassMap, simulated: ClassMap, classes: int
) -> dict[int, float]:
    """The figure of merit at coarser resolutions, where a near miss counts (Pontius et al., 2008).

    For each side of a window, it is the gains that agree within windows, over the larger change.
    """
    positions = np.arange(classes, dtype=np.uint8)[:, None, None]

    def count(tile: Tile) -> list[tuple[int, int]]:
        before, *ends = (class_map[tile.window] for class_map in (start, observed, simulated))
        scored = (before != NO_CLASS) & (ends[0] != NO_CLASS) & (ends[1] != NO_CLASS)
        margins = [(0, 0), *((0, -side % WINDOW_SIDES[-1]) for side in tile.shape)]
        changes = [mask_classes(end, scored & (end != before)) for end in ends]
        padded = np.pad(changes, margins, constant_values=NO_CLASS)
        gains: NDArray[np.unsignedinteger] = (padded[:, None] == positions).view(np.uint8)
        sums = []
        for side in WINDOW_SIDES:
            if side > 1:
                gains = np.add(gains[:, :, ::2], gains[:, :, 1::2], dtype=np.uint16)
                gains = gains[..., ::2] + gains[..., 1::2]
            changed = gains.sum(axis=1, dtype=np.uint16)
            sums.append((np.minimum(*gains).sum(), np.maximum(*changed).sum()))
        return sums

    hits, union = np.sum(map_tiles(count, start.shape, tile_shape=(256, 1024)), axis=0).T
    return dict(zip(WINDOW_SIDES, (hits / np.where(union, union, np.nan)).tolist(), strict=True))
