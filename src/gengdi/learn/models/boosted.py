"""Gradient-boosted trees, by LightGBM."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.learn.classifier import Matrix
from gengdi.learn.models.trees import Quantizer, Trees
from gengdi.runtime import threads
from gengdi.runtime.state import stateful


def train_trees(
    features: Matrix, labels: NDArray[Any], offset: Any, rounds: int, seed: int, **settings: Any
) -> Trees:
    """Small, strongly regularised trees that come out the same on any number of threads.

    `offset` holds the logits that boosting starts from.
    """
    # On macOS, LightGBM and PyTorch each load an OpenMP runtime, and threads of the one that was
    # loaded second crash the process (https://github.com/pytorch/pytorch/issues/191933).
    if is_macos := sys.platform == "darwin":
        import torch  # noqa: F401
    import lightgbm

    settings = {
        "num_leaves": 15,
        "min_data_in_leaf": int(np.clip(len(labels) // 50, 2, 100)),
        "feature_fraction": 0.4,
        "lambda_l2": 20,
        "max_bin": 63,
        "bin_construct_sample_cnt": 30_000,
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "seed": seed % 2**31,
        "verbosity": -1,
        "num_threads": 1 if is_macos else threads.count(),
    } | settings
    quantizer = Quantizer.fit(features)
    rows = lightgbm.Dataset(quantizer.of(features).T.astype(np.float32), labels, init_score=offset)
    return Trees.of(lightgbm.train(settings, rows, rounds), quantizer)


@stateful("boosted", trees="_trees")
class Boosted:
    def __init__(self, seed: int, rounds: int, max_cells: int = 10**9, **settings: Any) -> None:
        self._max_cells = max_cells
        self._seed, self._rounds, self._settings = seed, rounds, settings

    def fit(self, features: Matrix, labels: NDArray[Any], log_prior: Matrix) -> None:
        if len(labels) > self._max_cells:
            rows = np.linspace(0, len(labels) - 1, self._max_cells).astype(np.intp)
            features, labels, log_prior = features.take(rows, 1), labels[rows], log_prior[:, rows]
        offset, settings = log_prior.T, {"objective": "multiclass", "num_class": len(log_prior)}
        if len(log_prior) == 2:
            offset, settings = log_prior[1] - log_prior[0], {"objective": "binary"}
        settings |= self._settings
        self._trees = train_trees(features, labels, offset, self._rounds, self._seed, **settings)

    def decision_function(self, features: Matrix, log_prior: Matrix) -> Matrix:
        scores = self._trees.scores(features)
        return np.vstack([np.zeros_like(scores), scores]) if len(scores) == 1 else scores
