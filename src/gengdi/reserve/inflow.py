"""The calibrated chance that a unit gains cropland, and the area that it gains if it does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit

from gengdi.geo.land import Land
from gengdi.learn.calibration import platt_slope, shift_to_total
from gengdi.learn.choice import ModelChoice
from gengdi.learn.classifier import Classifier, Matrix
from gengdi.learn.encoding import Encoder
from gengdi.reserve.area import AreaModel
from gengdi.reserve.indicators import Indicators
from gengdi.reserve.sample import Sample

# Cropland that was lately lost tends to come back. From three maps the model learns this. With
# two it cannot, and the odds are multiplied by (1 + PIXELS x the share lately lost) ^ RETURN.
RETURN = 0.7
PIXELS = 25
# Any one earlier map has its own errors, so the model is also asked with the one before that.
OLDER_WEIGHT = 0.4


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


def _both_classes(log_odds: NDArray[np.float32]) -> Matrix:
    """ln of the chances of no inflow, and of inflow."""
    return log_expit(np.stack([-log_odds, log_odds]))


def _log_odds(
    model: Classifier | None, features: Matrix, prior: NDArray[np.float32]
) -> NDArray[np.float32]:
    if model is None or not len(prior):
        return prior
    evidence = model.evidence(features, _both_classes(prior))
    return prior + evidence[1] - evidence[0]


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
        possible = sample.indicators.open_ha > 0
        sample, for_calibration = sample.take(possible), for_calibration[possible]
        gained, is_last = sample.gained, sample.period == sample.period.max(initial=0)
        is_code = [d.categorical for d in land.drivers for _ in range(1 if d.categorical else 2)]
        self._encoder = Encoder(list(sample.indicators.of_drivers), is_code)
        features = self._features(sample.indicators, sample.indicators.since_previous)
        # Each period's own share of units with inflow is the prior, so periods can be pooled.
        rates = (np.bincount(sample.period, gained, 1) + 0.5) / (
            np.bincount(sample.period, None, 1) + 1
        )
        prior, self._last_prior = logit(rates[sample.period]).astype(np.float32), logit(rates[-1])

        def fit(rows: NDArray[np.bool_]) -> Classifier | None:
            if gained[rows].all() or not gained[rows].any():
                return None
            model = choice.build(seed, range(len(features)))
            model.fit(features[:, rows], gained[rows].astype(np.uint8), _both_classes(prior[rows]))
            return model

        unseen = for_calibration & is_last
        trial = _log_odds(fit(~for_calibration), features[:, unseen], prior[unseen])
        self._slope = platt_slope(trial, gained[unseen])
        self._model = fit(np.ones(len(gained), bool))
        log_odds = self._slope * _log_odds(self._model, features[:, is_last], prior[is_last])
        self._shift = shift_to_total(log_odds, gained[is_last].sum())

        open_ha, inflow_ha = sample.indicators.open_ha, sample.inflow_ha
        self._area = AreaModel(features[:, gained], inflow_ha[gained] / open_ha[gained], seed)
        likely_ha = expit(log_odds + self._shift) * open_ha[is_last]
        self._area.match_total(features[:, is_last], likely_ha, inflow_ha[is_last].sum())

    def _features(self, of: Indicators, changes: Matrix) -> Matrix:
        """Roots spread out the many small shares."""
        shares = np.sqrt(np.vstack([of.of_map, changes]) if self._sees_earlier else of.of_map)
        drivers = np.empty((sum(self._encoder.widths), shares.shape[1]), np.float32)
        self._encoder.write(list(of.of_drivers), drivers)
        return np.vstack([shares, drivers])

    def score(self, indicators: Indicators) -> Scores:
        features = self._features(indicators, indicators.since_previous)
        prior = np.full(features.shape[1], self._last_prior, np.float32)
        log_odds = _log_odds(self._model, features, prior)
        if self._sees_earlier:
            older = _log_odds(
                self._model, self._features(indicators, indicators.since_older), prior
            )
            log_odds = log_odds + OLDER_WEIGHT * (older - log_odds)
        return Scores(
            (self._slope * log_odds + self._shift).astype(np.float32),
            (0 if self._sees_earlier else RETURN) * np.log1p(PIXELS * indicators.lately_lost),
            (self._area.parts(features) * indicators.open_ha).astype(np.float32),
        )
