"""The machines as a classifier of cells."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.change.models.msvm.fitting import fit_machines, search
from gengdi.change.models.msvm.svm import Machines
from gengdi.change.models.settings import MsvmSettings
from gengdi.change.suitability.features import DISTANCES, EARLIER, RADII, SHARES
from gengdi.learn.choice import Groups
from gengdi.learn.classifier import Matrix
from gengdi.runtime.state import stateful

COUNTED_RADII = RADII[:2]  # the neighbourhoods that the automaton counts anew
LASTING_RADII = (8, 64)
MATCHED_CELLS, MATCHING_ROUNDS = 40_000, 30
FLOOR = 1e-4


@stateful(
    "change.msvm",
    feature_rows="rows",
    class_count="_class_count",
    minimum="low",
    scale="_scale",
    svm="_machines",
    transition_factors="_factors",
    classes="_classes",
)
class Msvm:
    """A kernel suffers from features that say little, so it sees a part of them, each in 0..1.

    The first rows are the cell's class and the shares in COUNTED_RADII.
    """

    def __init__(self, settings: MsvmSettings, factors: Groups, seed: int) -> None:
        self._settings, self._seed = settings, seed
        classes, of_maps = list(factors).count(DISTANCES), (None, SHARES, DISTANCES, EARLIER)
        blocks = [0, *(1 + RADII.index(own) for own in (*COUNTED_RADII, *LASTING_RADII))]
        blocks += [factors.index(own) // classes for own in (DISTANCES, EARLIER) if own in factors]
        of_drivers = [row for row, factor in enumerate(factors) if factor not in of_maps]
        self.rows = np.r_[
            np.add.outer(np.multiply(blocks, classes), range(classes)).ravel(), of_drivers
        ].astype(int)
        self._class_count, self._map_rows = classes, len(blocks) * classes
        self.low = np.zeros((len(self.rows), 1))
        self._machines: Machines | None = None
        self._factors = np.ones((classes, classes), np.float32)

    def fit(self, features: Matrix, labels: NDArray[Any], log_prior: Matrix) -> None:
        settings = self._settings
        order = np.random.default_rng(self._seed).permutation(len(labels))
        cells = order[: settings.samples]
        points = features[np.ix_(self.rows, cells)].astype(np.float64)
        self.low, spans = points.min(axis=1, keepdims=True), np.ptp(points, axis=1, keepdims=True)
        # Shares are in 0..1 as they are. Stretched, a later map would leave the range learned from.
        spans[: self._map_rows] = 1
        self._scale = np.divide(1, spans, out=np.zeros_like(spans), where=spans > 0)
        self._classes, positions = np.unique(labels[cells], return_inverse=True)
        if len(self._classes) > 1:
            points = self._scaled(points)
            c, gamma = search(points, positions, settings.c, settings.gamma)
            self._machines = fit_machines(points, positions, c, gamma)
            others = order[-MATCHED_CELLS:]
            self._match_flows(features[np.ix_(self.rows, others)], labels[others])

    def _match_flows(self, points: Matrix, labels: NDArray[Any]) -> None:
        """A factor per transition, as sigmoids leave a fair chance to some that never happen."""
        own, raw = points[: self._class_count].T, self._raw_chances(points)
        observed = (labels == np.arange(self._class_count)[:, None]) @ own
        for _ in range(MATCHING_ROUNDS):
            self._factors *= (observed + 0.5) / (self._matched(raw, points) @ own + 0.5)

    def _scaled(self, points: NDArray[Any]) -> NDArray[np.float64]:
        return (points - self.low) * self._scale

    def _raw_chances(self, points: Matrix) -> Matrix:
        assert self._machines
        chances = np.full((self._class_count, points.shape[1]), FLOOR, np.float32)
        chances[self._classes] += self._machines.chances(self._scaled(points))
        return chances

    def _matched(self, chances: Matrix, points: Matrix) -> Matrix:
        chances = chances * self._factors[:, points[: self._class_count].argmax(axis=0)]
        return chances / chances.sum(axis=0)

    def decision_function(self, features: Matrix, log_prior: Matrix) -> Matrix:
        return self.decision_of_rows(features[self.rows], log_prior)

    def decision_of_rows(self, points: Matrix, log_prior: Matrix) -> Matrix:
        if self._machines is None:
            return np.zeros_like(log_prior)
        return np.log(self._matched(self._raw_chances(points), points)) - log_prior
