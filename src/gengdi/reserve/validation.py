"""Testing an inflow model on places, and on a period, that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, stats

from gengdi.core.arrays import Mask
from gengdi.learn import scores
from gengdi.learn.splits import block_folds
from gengdi.reserve.data.sample import Sample
from gengdi.reserve.inflow import InflowModel

FOLDS = 3
BUFFERS_PER_BLOCK = 6
MIN_SHARE, DEALS = 0.25, 8  # of the units, to learn from and to test; else the buffer narrows
TESTED = 0.2
Trainer = Callable[[Mask], InflowModel]
"""From the rows of the sample that may be learned from."""


@dataclass(frozen=True)
class InflowScores:
    """For the last observed period, over all units."""

    average_precision: float
    random_average_precision: float
    """The share of units with inflow."""
    edge_average_precision: float
    """Ranking by how much open land lies beside cropland."""
    precision_top_1: float
    precision_top_5: float
    """Among the highest 1% and 5% of the probabilities."""
    f1: float
    """At the threshold that was best among the training units."""
    calibration_error: float
    reliability: list[tuple[float, float, int]]
    expected_ha: float
    observed_ha: float
    whole_unit_ha: float
    """The naive estimate: the chance x all the unit's open land."""
    units: int

    @property
    def naive_precision(self) -> float:
        return max(self.random_average_precision, self.edge_average_precision)

    @property
    def beats_baselines(self) -> bool:
        return self.average_precision > self.naive_precision


def _predict(model: InflowModel, test: Sample, wanted: Mask) -> NDArray[np.float64]:
    """Three rows: the chance, the area given inflow, and whether the unit is called positive."""
    found = model.score(test.indicators, test.unit, wanted)
    chances = found.chances()
    return np.array([chances, found.area_given_inflow_ha, chances >= model.threshold])


def _score(test: Sample, predicted: NDArray[np.float64]) -> InflowScores:
    (chances, areas, called), gained = predicted, test.gained
    return InflowScores(
        average_precision=scores.average_precision(gained, chances),
        random_average_precision=float(gained.mean()),
        edge_average_precision=scores.average_precision(gained, test.indicators.edge),
        precision_top_1=scores.top_precision(gained, chances, 0.01),
        precision_top_5=scores.top_precision(gained, chances, 0.05),
        f1=scores.f1_score(gained, called > 0),
        calibration_error=scores.calibration_error(gained, chances),
        reliability=scores.reliability(gained, chances),
        expected_ha=float((chances * areas).sum() / test.share),
        observed_ha=float(test.inflow_ha.sum() / test.share),
        whole_unit_ha=float((chances * test.indicators.open_ha).sum() / test.share),
        units=len(chances),
    )


class Blocks(NamedTuple):
    folds: NDArray[np.uint8]
    taught: list[Mask]
    """Per fold, the units that lie more than `buffer` from it."""
    buffer: int

    @classmethod
    def of(cls, mapped: Mask, buffer: int, seed: int) -> "Blocks":
        for deal in range(DEALS):
            folds = block_folds(mapped, FOLDS, seed + 1000 * deal, BUFFERS_PER_BLOCK * buffer or 1)
            tested = [mapped & (folds == fold) for fold in range(FOLDS)]
            taught = [~ndimage.maximum_filter(own, 2 * buffer + 1) for own in tested]
            if not buffer or min(own[mapped].mean() for own in taught + tested) >= MIN_SHARE:
                return cls(folds, taught, buffer)
        return cls.of(mapped, int(buffer * 0.9), seed)


def _last_period(sample: Sample) -> Sample:
    return sample.take(sample.period == sample.period.max())


def on_blocks(sample: Sample, blocks: Blocks, train: Trainer) -> InflowScores:
    """Each fold of blocks is predicted by a model that saw no outcome in it or near it."""
    test = _last_period(sample)
    predicted = np.zeros((3, len(test.unit)))
    for fold, taught in enumerate(blocks.taught):
        held_out = blocks.folds.take(test.unit) == fold
        predicted[:, held_out] = _predict(train(taught.take(sample.unit)), test, held_out)
    return _score(test, predicted)


def known_before(sample: Sample, persistent: bool) -> Mask:
    """The rows whose outcome was known when the last period began."""
    return sample.period < sample.period.max() - persistent


def on_next_period(
    sample: Sample, known: Mask, train: Trainer, shape: tuple[int, int]
) -> tuple[InflowScores, NDArray[np.float32]]:
    """The scores, and each unit's chance."""
    test, chances = _last_period(sample), np.full(shape, np.nan, np.float32)
    predicted = _predict(train(known), test, np.ones(len(test.unit), bool))
    chances.put(test.unit, predicted[0])
    return _score(test, predicted), chances


@dataclass(frozen=True)
class Repeated:
    """F1 over several random splits, with the 95% interval of its mean."""

    mean: float
    lower: float
    upper: float
    all_positive: float
    """Of calling every unit positive."""

    @classmethod
    def of(cls, runs: list[tuple[float, float]]) -> "Repeated":
        own, naive = np.transpose(runs)
        half = stats.t.ppf(0.975, len(own) - 1) * stats.sem(own) if len(own) > 1 else np.nan
        return cls(*map(float, (own.mean(), own.mean() - half, own.mean() + half, naive.mean())))


def on_random_splits(
    sample: Sample, repeats: int, train: Trainer, seed: int
) -> dict[str, Repeated]:
    """As in the SAFE paper. Neighbours fall on both sides, so this flatters."""
    test, is_last = _last_period(sample), sample.period == sample.period.max()
    runs: dict[str, list[tuple[float, float]]] = {"true": [], "balanced": []}
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        held_out = (rng.random(sample.unit.max() + 1) < TESTED)[sample.unit]
        every, even = np.ones(len(held_out), bool), _balanced(sample, held_out, rng)
        for name, rows in (("true", every), ("balanced", even)):
            wanted = (rows & held_out)[is_last]
            gained, called = test.gained[wanted], _predict(train(rows & ~held_out), test, wanted)[2]
            runs[name].append(
                (scores.f1_score(gained, called > 0), scores.f1_score(gained, called >= 0))
            )
    return {name: Repeated.of(own) for name, own in runs.items()} if repeats else {}


def _balanced(sample: Sample, held_out: Mask, rng: np.random.Generator) -> Mask:
    """As many rows with inflow as without, in each period and on each side."""
    kept, groups = np.zeros(len(held_out), bool), 2 * sample.period + held_out
    for group in np.unique(groups):
        sides = [
            np.flatnonzero((groups == group) & (sample.gained == own)) for own in (False, True)
        ]
        for rows in sides:
            kept[rng.choice(rows, min(map(len, sides)), replace=False)] = True
    return kept
