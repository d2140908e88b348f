"""The chance that a unit gains cropland, and the area that it gains if it does.

Only part of such a unit becomes cropland, so chance x unit area would overstate the inflow
several times. The expected area is the calibrated chance x the modelled area, given inflow.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from gengdi.geo.land import Land
from gengdi.learn.boosted import train_trees
from gengdi.learn.calibration import platt_slope, shift_to_total
from gengdi.learn.choice import ModelChoice
from gengdi.learn.classifier import Classifier, Matrix
from gengdi.learn.encoding import Encoder
from gengdi.reserve.indicators import HISTORY_INDICATORS, Indicators
from gengdi.reserve.sample import Sample

# Cropland that was lately lost tends to come back. From three maps the model learns this. With
# two it cannot, and the odds are multiplied by (1 + PIXELS x the share lately lost) ^ RETURN.
RETURN = 0.7
PIXELS = 25
CHUNK = 4096
FEWEST_FOR_AREA_MODEL = 100


@dataclass(frozen=True)
class Scores:
    """A model's output for some units, which `chances` turns into probabilities."""

    log_odds: NDArray[np.float32]
    return_log_odds: NDArray[np.floating]
    area_given_inflow_ha: NDArray[np.float32]
    """0 where all is cropland already."""

    def chances(self) -> NDArray[np.float64]:
        """Former cropland moves up the ranking, but the expected number of units stays."""
        possible = self.area_given_inflow_ha > 0
        log_odds = self.log_odds[possible].astype(np.float64)
        total = expit(log_odds).sum()
        log_odds += self.return_log_odds[possible]
        chances = np.zeros(len(possible))
        chances[possible] = expit(log_odds + shift_to_total(log_odds, total))
        return chances


def _log_prior(rates: NDArray[np.float64]) -> Matrix:
    return np.log([1 - rates, rates]).astype(np.float32)


class InflowModel:
    """Learns from all periods of a sample, and predicts at the level of its last one."""

    def __init__(
        self,
        land: Land,
        sample: Sample,
        for_calibration: NDArray[np.bool_],
        choice: ModelChoice,
        seed: int,
    ) -> None:
        """`for_calibration` marks whole blocks, on which a trial fit is calibrated."""
        self._sees_earlier = bool(sample.period.any())
        is_last = sample.period == sample.period.max(initial=0)
        possible = sample.indicators.open_ha > 0
        sample, for_calibration, is_last = (
            sample.take(possible),
            for_calibration[possible],
            is_last[possible],
        )
        gained = sample.gained
        kinds = [d.categorical for d in land.drivers for _ in range(1 if d.categorical else 2)]
        self._encoder = Encoder(list(sample.indicators.of_drivers), kinds)
        features = self._features(sample.indicators)
        self._rate = (gained.sum() + 0.5) / (len(gained) + 1)
        rates = (np.bincount(sample.period, gained) + 0.5) / (np.bincount(sample.period) + 1)
        log_prior = _log_prior(rates[sample.period])

        def fit(rows: NDArray[np.bool_]) -> Classifier | None:
            if gained[rows].all() or not gained[rows].any():
                return None
            model = choice.build(seed)
            model.fit(features[:, rows], gained[rows].astype(np.uint8), log_prior[:, rows])
            return model

        unseen = for_calibration & is_last
        trial = self._raw_log_odds(fit(~for_calibration), features[:, unseen])
        self._slope = platt_slope(trial, gained[unseen])
        self._model = fit(np.ones(len(gained), bool))
        log_odds = self._slope * self._raw_log_odds(self._model, features[:, is_last])
        self._shift = shift_to_total(log_odds, gained[is_last].sum())

        open_ha, inflow_ha = sample.indicators.open_ha, sample.inflow_ha
        parts = np.minimum(inflow_ha[gained] / open_ha[gained], 1)
        self._usual_part = float(logit((parts.sum() + 0.5) / (len(parts) + 1)))
        self._part_trees, self._area_scale = None, 1.0
        if len(parts) >= FEWEST_FOR_AREA_MODEL:
            start = np.full(len(parts), self._usual_part)
            self._part_trees = train_trees(
                features[:, gained],
                parts,
                start,
                50,
                seed,
                objective="cross_entropy",
                learning_rate=0.2,
            )
        areas = self._area_given_inflow(features[:, is_last], open_ha[is_last])
        expected = (expit(log_odds + self._shift) * areas).sum()
        if gained[is_last].any():
            self._area_scale = inflow_ha[is_last].sum() / expected

    def _features(self, indicators: Indicators) -> Matrix:
        of_maps = indicators.of_maps[: None if self._sees_earlier else -HISTORY_INDICATORS]
        encoded = np.empty((sum(self._encoder.widths), of_maps.shape[1]), np.float32)
        self._encoder.write(list(indicators.of_drivers), encoded)
        return np.vstack([of_maps, encoded])

    def _raw_log_odds(self, model: Classifier | None, features: Matrix) -> NDArray[np.float32]:
        log_odds = np.zeros(features.shape[1], np.float32)
        if model is None:
            return log_odds
        log_prior = _log_prior(np.full(CHUNK, self._rate))
        # Chunks of one size, so that BLAS sums alike wherever a unit falls.
        for first in range(0, len(log_odds), CHUNK):
            chunk = np.minimum(np.arange(first, first + CHUNK), len(log_odds) - 1)
            evidence = model.evidence(features.take(chunk, axis=1), log_prior)
            log_odds[chunk] = evidence[1] - evidence[0]
        return log_odds

    def _area_given_inflow(
        self, features: Matrix, open_ha: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        score = np.full(len(open_ha), self._usual_part)
        if self._part_trees is not None and len(open_ha):
            score += self._part_trees.predict(features.T, raw_score=True, num_threads=1)
        return open_ha * np.clip(expit(score) * self._area_scale, 1e-6, 1)

    def score(self, indicators: Indicators) -> Scores:
        features = self._features(indicators)
        return Scores(
            (self._slope * self._raw_log_odds(self._model, features) + self._shift).astype(
                np.float32
            ),
            (0 if self._sees_earlier else RETURN) * np.log1p(PIXELS * indicators.lately_lost),
            self._area_given_inflow(features, indicators.open_ha).astype(np.float32),
        )
