"""The calibrated chance that a unit gains cropland, and the area that it gains if it does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from gengdi.geo.land import Land
from gengdi.learn.calibration import platt_slope, shift_to_total
from gengdi.learn.choice import ModelChoice
from gengdi.learn.classifier import Classifier, Matrix
from gengdi.learn.encoding import Encoder
from gengdi.reserve.area import AreaModel
from gengdi.reserve.indicators import PARTICULAR, PATTERN, Indicators
from gengdi.reserve.prior import Prior, both_classes
from gengdi.reserve.sample import Sample

# Cropland that was lately lost tends to come back. From three maps the model learns this. With
# two it cannot, and the odds are multiplied by (1 + PIXELS x the share lately lost) ^ RETURN.
RETURN = 0.7
PIXELS = 25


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


def _log_odds(
    model: Classifier | None, features: Matrix, prior: NDArray[np.float32]
) -> NDArray[np.float32]:
    if model is None or not len(prior):
        return prior
    evidence = model.evidence(features, both_classes(prior))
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
        features, groups = self._features(sample.indicators)
        self._prior = Prior(sample)
        prior = self._prior.log_odds(sample.indicators, sample.period)

        def fit(rows: NDArray[np.bool_]) -> Classifier | None:
            if gained[rows].all() or not gained[rows].any():
                return None
            model = choice.build(seed, groups)
            model.fit(features[:, rows], gained[rows].astype(np.uint8), both_classes(prior[rows]))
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

    def _features(self, of: Indicators) -> tuple[Matrix, list[str]]:
        """The features, and the group of each. Roots spread out the many small shares."""
        pattern = np.vstack([of.pattern, of.recent_change] if self._sees_earlier else [of.pattern])
        shares = np.sqrt(np.vstack([pattern, of.class_shares, of.class_surroundings]))
        drivers = np.empty((sum(self._encoder.widths), shares.shape[1]), np.float32)
        self._encoder.write(list(of.of_drivers), drivers)
        features = np.vstack([shares, drivers])
        return features, [PATTERN] * len(pattern) + [PARTICULAR] * (len(features) - len(pattern))

    def score(self, indicators: Indicators) -> Scores:
        features, _ = self._features(indicators)
        log_odds = _log_odds(self._model, features, self._prior.log_odds(indicators))
        return Scores(
            (self._slope * log_odds + self._shift).astype(np.float32),
            (0 if self._sees_earlier else RETURN) * np.log1p(PIXELS * indicators.lately_lost),
            (self._area.parts(features) * indicators.open_ha).astype(np.float32),
        )
