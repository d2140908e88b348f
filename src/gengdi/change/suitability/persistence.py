"""Two habits of land change that the maps at hand are too few to teach a model.

A cell tends to return to a class that it once had, and a class keeps growing where it has just
grown. Learning either takes one map more than there is, so both enter as fixed log-odds.
"""

import numpy as np

from gengdi.change.suitability.features import Positions
from gengdi.geo.kernels import summed_areas, window_counts
from gengdi.geo.legend import NO_CLASS
from gengdi.land.maps import Land
from gengdi.learn.classifier import Matrix
from gengdi.runtime.tiles import Tile

RETURN = 0.7
MOMENTUM = 0.4
MOMENTUM_RADIUS = 4


class Memory:
    """For a tile of the last map."""

    def __init__(self, land: Land, tile: Tile, transitions: np.ndarray, sees_earlier: bool) -> None:
        *older, previous, now = land.maps.values()
        unseen = older if sees_earlier else [*older, previous]
        self._unseen = [each[tile.window] for each in unseen[-2:]]
        self._classes = np.arange(len(land.legend), dtype=np.uint8)[:, None]
        self._now = now[tile.window]
        # A model that sees the earlier map has learned part of this already.
        self._momentum = MOMENTUM / 2 if sees_earlier else MOMENTUM

        before, after = (tile.read(each, MOMENTUM_RADIUS, NO_CLASS) for each in (previous, now))
        gains = np.where((before == after) | (before == NO_CLASS), np.uint8(NO_CLASS), after)
        self._gain_tables = summed_areas(gains, len(land.legend))[:-1]
        gained = transitions.sum(axis=0) - np.diag(transitions)
        usual = np.maximum(gained, 1) / transitions.sum() * (2 * MOMENTUM_RADIUS + 1) ** 2
        self._usual_gains = usual.astype(np.float32)[:, None]

    def decision_function(self, rows: Positions, columns: Positions) -> Matrix:
        r = MOMENTUM_RADIUS
        gains = window_counts(self._gain_tables, rows + r, columns + r, r)
        evidence = self._momentum * np.log(1 + gains / self._usual_gains)
        for earlier in self._unseen:
            evidence += np.float32(RETURN / len(self._unseen)) * (
                earlier[rows, columns] == self._classes
            )
        evidence *= self._now[rows, columns] != self._classes
        return evidence
