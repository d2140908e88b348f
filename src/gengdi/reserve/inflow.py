"""The calibrated chance that a unit gains cropland, and the area that it gains if it does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from gengdi.core.arrays import Mask
from gengdi.learn.calibration import platt_slope, shift_to_total
from gengdi.learn.classifier import Matrix
from gengdi.learn.encoding import Encoder
from gengdi.learn.scores import best_f1_threshold
from gengdi.reserve.area import AreaModel
from gengdi.reserve.data.dataset import Subject
from gengdi.reserve.data.indicators import EARLIER, Indicators, given_factors, map_factors
from gengdi.reserve.data.sample import Sample
from gengdi.reserve.models.base import (
    Budget,
    Factor,
    Learner,
    Logits,
    Predictor,
    TrainingSet,
    UnitFeatures,
)
from gengdi.runtime.state import stateful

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


def _log_odds(scorer: Predictor | None, field: UnitFeatures, wanted: Mask, prior: Logits) -> Logits:
    return (
        prior + scorer.decision_function(field, wanted, prior) if scorer and len(prior) else prior
    )


@stateful(
    "reserve.inflow",
    grid_width="width",
    uses_earlier_map="_sees_earlier",
    needs_neighbours="_needs_neighbours",
    encoder="_encoder",
    factors="_factors",
    typical_features="_typical",
    prior_log_odds="_last_prior",
    scorer="_scorer",
    platt_slope="_slope",
    platt_shift="_shift",
    threshold="threshold",
    area_model="_area",
)
class InflowModel:
    """Learns from the `taught` rows of a sample, and predicts at the level of their last period."""

    def __init__(
        self,
        subject: Subject,
        sample: Sample,
        taught: Mask,
        for_calibration: Mask,
        model: Learner,
        seed: int,
        budget: Budget,
    ) -> None:
        """`for_calibration` marks the units of whole blocks, on which a trial fit is calibrated."""
        self.width, last = subject.units.shape[1], sample.period[taught].max(initial=0)
        self._sees_earlier, self._needs_neighbours = bool(last), bool(model.halo)
        taught = taught & (sample.indicators.open_ha > 0)
        kept = sample.period <= last if model.halo else taught
        sample, taught = sample.take(kept), taught[kept]
        gained, is_last = sample.gained & taught, (sample.period == last) & taught
        given = given_factors(subject)
        self._encoder = Encoder(
            list(sample.indicators.of_drivers[:, taught]), [own.categorical for own in given]
        )
        changes = sample.indicators.since_previous
        self._factors = map_factors(subject.land) + [EARLIER] * len(changes) * self._sees_earlier
        self._factors += self._encoder.per_feature(given)
        field = self._field(sample.indicators, changes, sample.unit, sample.period)
        self._typical = field.features.sum(axis=1, where=taught) / np.float32(max(taught.sum(), 1))
        # Each period's own share of units with inflow is the prior, so periods can be pooled.
        positives, rows = (np.bincount(sample.period, own, last + 1) for own in (gained, taught))
        rates = (positives + 0.5) / (rows + 1)
        prior, self._last_prior = logit(rates[sample.period]).astype(np.float32), logit(rates[-1])

        watched = taught & for_calibration.take(sample.unit)
        task = TrainingSet(field, self._factors, gained, prior, taught, watched, seed, budget)
        trial, self._scorer = model.train(task)
        unseen = watched & is_last
        log_odds = _log_odds(trial, field, unseen, prior[unseen])
        self._slope = platt_slope(log_odds, gained[unseen])
        log_odds = self._slope * log_odds
        chances = expit(log_odds + shift_to_total(log_odds, gained[unseen].sum()))
        self.threshold = best_f1_threshold(gained[unseen], chances)
        """Of the best F1 among the training units."""
        log_odds = self._slope * _log_odds(self._scorer, field, is_last, prior[is_last])
        self._shift = shift_to_total(log_odds, gained[is_last].sum())

        features, open_ha, inflow_ha = field.features, sample.indicators.open_ha, sample.inflow_ha
        self._area = AreaModel(
            features.compress(gained, 1), inflow_ha[gained] / open_ha[gained], seed
        )
        likely_ha = expit(log_odds + self._shift) * open_ha[is_last]
        self._area.match_total(features.compress(is_last, 1), likely_ha, inflow_ha[is_last].sum())

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys([EARLIER, *self._factors]))

    def _field(
        self, of: Indicators, changes: Matrix, units: NDArray[Any], periods: Any = 0
    ) -> UnitFeatures:
        """Roots spread out the many small shares."""
        shares = np.sqrt(np.vstack([of.of_map, changes]) if self._sees_earlier else of.of_map)
        drivers = self._encoder.encode(of.of_drivers, shares.shape[1])
        places = np.array(np.broadcast_arrays(periods, *np.divmod(units, self.width)))
        return UnitFeatures(np.vstack([shares, drivers]), places)

    def _fields(
        self, of: Indicators, units: NDArray[Any], wanted: Mask
    ) -> tuple[list[UnitFeatures], Mask]:
        """Looking back to each of the earlier maps, and which of their units are wanted."""
        if not self._needs_neighbours:
            of, units, wanted = of.take(wanted), units[wanted], wanted[wanted]
        differ = self._sees_earlier and not np.array_equal(of.since_previous, of.since_older)
        return [
            self._field(of, own, units) for own in [of.since_previous, *[of.since_older] * differ]
        ], wanted

    def _calibrated(self, fields: list[UnitFeatures], wanted: Mask) -> Logits:
        prior = np.full(wanted.sum(), self._last_prior, np.float32)
        found = [_log_odds(self._scorer, own, wanted, prior) for own in fields]
        log_odds = found[0] + OLDER_WEIGHT * (found[-1] - found[0])
        return (self._slope * log_odds + self._shift).astype(np.float32)

    def _return_log_odds(self, of: Indicators, wanted: Mask) -> Logits:
        return np.float32(0 if self._sees_earlier else RETURN) * np.log1p(
            PIXELS * of.lately_lost[wanted]
        )

    def score(self, of: Indicators, units: NDArray[Any], wanted: Mask) -> Scores:
        """Some of one period's units. The others are their neighbours."""
        fields, among = self._fields(of, units, wanted)
        areas = self._area.parts(fields[0].features.compress(among, 1)) * of.open_ha[wanted]
        return Scores(
            self._calibrated(fields, among),
            self._return_log_odds(of, wanted),
            areas.astype(np.float32),
        )

    def effects(self, of: Indicators, units: NDArray[Any], wanted: Mask) -> Matrix:
        """What each of `factors` adds to the log-odds, beside its typical value in its place."""
        fields, among = self._fields(of, units, wanted)
        whole, found = self._calibrated(fields, among), {}
        for factor in dict.fromkeys(self._factors):
            rows = np.array([own == factor for own in self._factors])[:, None]
            blind = [
                own._replace(features=np.where(rows, self._typical[:, None], own.features))
                for own in fields
            ]
            found[factor] = whole - self._calibrated(blind, among)
        return np.array([*({EARLIER: self._return_log_odds(of, wanted)} | found).values()])
