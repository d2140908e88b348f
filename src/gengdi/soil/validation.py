"""Cross-validation on random folds and on spatial blocks, beside the mean and plain kriging."""

from dataclasses import dataclass

import numpy as np

from gengdi.core.arrays import Floats
from gengdi.learn.scores import Errors, regression_errors
from gengdi.learn.splits import group_folds, point_blocks
from gengdi.runtime.tiles import map_jobs
from gengdi.soil.kriging.quadtree import Indices
from gengdi.soil.models.ordinary import Ordinary
from gengdi.soil.models.training import TrainingSet
from gengdi.soil.predictor import Method, Prediction, Predictor

RANDOM_FOLDS = 10
BLOCK_CUTS, BLOCK_FOLDS = 4, 8
ENOUGH_SAMPLES, MIN_FOLDS = 3000, 2


@dataclass(frozen=True)
class Validation:
    folds: int
    held_out: Prediction
    """For each sample; NaN if its fold was not needed."""
    samples: int
    scores: Errors
    coverage: float
    """The share of held-out samples within their 90% limits."""
    baselines: dict[str, Errors]
    parts: dict[str, Errors]
    """Of a stack's members, or of a trend without its kriged residuals."""

    @property
    def beats_mean(self) -> bool:
        return self.scores.rmse < self.baselines["mean"].rmse


def _needed(folds: Indices) -> list[int]:
    """All folds, unless a few of them already hold enough samples."""
    names, sizes = np.unique_counts(folds)
    return names[: max(MIN_FOLDS, np.searchsorted(sizes.cumsum(), ENOUGH_SAMPLES) + 1)].tolist()


def cross_validate(
    method: Method, training: TrainingSet, folds: Indices, needed: list[int], label: str
) -> Validation:
    def predict(fold: int) -> tuple[Prediction, dict[str, Floats]]:
        rest, locations = training[folds != fold], training.locations[folds == fold]
        predictor = Predictor(method, rest)
        baselines = {
            "mean": np.full(len(locations), rest.values.mean()),
            "kriging": Ordinary(rest).predict(locations).mean,
        }
        return predictor.predict(locations), predictor.parts(locations) | baselines

    found = map_jobs(predict, needed, label, spread=True)
    scored = np.concatenate([np.flatnonzero(folds == fold) for fold in needed])
    observed, own = training.values[scored], Prediction(*np.hstack([each for each, _ in found]))
    held_out = np.full((len(own), len(folds)), np.nan)
    held_out[:, scored] = own
    others = {
        name: regression_errors(observed, np.concatenate([each[name] for _, each in found]))
        for name in found[0][1]
    }
    return Validation(
        folds=len(needed),
        held_out=Prediction(*held_out),
        samples=len(scored),
        scores=regression_errors(observed, own.prediction),
        coverage=float(np.mean((own.lower <= observed) & (observed <= own.upper))),
        baselines={name: others.pop(name) for name in ("mean", "kriging")},
        parts=others,
    )


def on_folds(method: Method, training: TrainingSet, given: Indices | None) -> Validation:
    """Samples at one place share a random fold. The user's folds are all scored, as given."""
    if given is not None:
        return cross_validate(
            method, training, given, np.unique(given).tolist(), "Testing on folds"
        )
    folds = group_folds(training.sites, RANDOM_FOLDS, training.seed)
    return cross_validate(method, training, folds, _needed(folds), "Testing on random folds")


def on_blocks(method: Method, training: TrainingSet) -> Validation:
    _, first = np.unique(training.sites, return_index=True)
    blocks = point_blocks(training.locations.x[first], training.locations.y[first], BLOCK_CUTS)
    folds = group_folds(blocks[training.sites], BLOCK_FOLDS, training.seed)
    return cross_validate(method, training, folds, _needed(folds), "Testing on blocks")
