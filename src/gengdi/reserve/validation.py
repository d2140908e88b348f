"""Testing the reserve model on places, and on a period, that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi.learn.scores import average_precision, calibration_error
from gengdi.reserve.inflow import InflowModel
from gengdi.reserve.sample import Sample

FOLDS = 3
Trainer = Callable[[Sample], InflowModel]


@dataclass(frozen=True)
class InflowScores:
    """For the last observed period, over all units."""

    average_precision: float
    random_average_precision: float
    """The share of units with inflow."""
    edge_average_precision: float
    """Ranking by how much open land lies beside cropland."""
    calibration_error: float
    expected_ha: float
    observed_ha: float
    whole_unit_ha: float
    """The naive estimate: the chance x all the unit's open land."""
    units: int

    @property
    def beats_baselines(self) -> bool:
        naive = max(self.random_average_precision, self.edge_average_precision)
        return self.average_precision > naive


def _score(test: Sample, chances: NDArray[np.float64], areas: NDArray[np.float32]) -> InflowScores:
    return InflowScores(
        average_precision=average_precision(test.gained, chances),
        random_average_precision=float(test.gained.mean()),
        edge_average_precision=average_precision(test.gained, test.indicators.edge),
        calibration_error=calibration_error(test.gained, chances),
        expected_ha=float((chances * areas).sum() / test.share),
        observed_ha=float(test.inflow_ha.sum() / test.share),
        whole_unit_ha=float((chances * test.indicators.open_ha).sum() / test.share),
        units=len(chances),
    )


def on_blocks(sample: Sample, folds: NDArray[np.uint8], train: Trainer) -> InflowScores:
    """Each fold of blocks is predicted by a model that saw no period of it."""
    last = int(sample.period.max())
    test = sample.take(sample.period == last)
    chances, areas = np.zeros(len(test.unit)), np.zeros(len(test.unit), np.float32)
    for fold in range(FOLDS):
        held_out = folds.ravel()[test.unit] == fold
        model = train(sample.take(folds.ravel()[sample.unit] != fold))
        scores = model.score(test.indicators.take(held_out))
        chances[held_out], areas[held_out] = scores.chances(), scores.area_given_inflow_ha
    return _score(test, chances, areas)


def on_next_period(sample: Sample, train: Trainer) -> InflowScores:
    """The last period is predicted by a model that saw only the periods before it."""
    last = int(sample.period.max())
    test = sample.take(sample.period == last)
    scores = train(sample.take(sample.period < last)).score(test.indicators)
    return _score(test, scores.chances(), scores.area_given_inflow_ha)
