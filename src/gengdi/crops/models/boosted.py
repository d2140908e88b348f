"""Gradient-boosted trees on each pixel's channels and those of the windows around it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gengdi.core import Message, progress
from gengdi.core.arrays import Bands
from gengdi.crops.models.pixels import PixelModel, window_features, windows_at
from gengdi.crops.training.data import TrainingData, sample_pixels
from gengdi.learn.classifier import log_softmax
from gengdi.learn.models.boosted import train_trees
from gengdi.learn.models.trees import Quantizer, Trees
from gengdi.runtime.state import State

ROUNDS, MAX_PIXELS = 100, 200_000
SETTINGS = {"objective": "multiclass", "num_leaves": 31, "max_bin": 127, "lambda_l2": 5}
TREE_KEYS = "leaf", "feature", "threshold", "value"  # in a model file, in the order of `Trees`


@dataclass(frozen=True)
class BoostedModel(PixelModel):
    trees: Trees

    @classmethod
    def fit_pixels(cls, data: TrainingData, classes: NDArray[np.uint8], options: Any) -> Self:
        positions = sample_pixels(classes, MAX_PIXELS, data.seed)
        features, labels = windows_at(data, positions), classes.take(positions)
        settings = SETTINGS | {"num_class": data.class_count}
        with progress.task(Message("crops.models.boosting")):
            return cls(train_trees(features, labels, None, ROUNDS, data.seed, **settings))

    def predict_proba(self, channels: Bands) -> NDArray[np.float32]:
        features = window_features(channels)
        logits = self.trees.scores(features.reshape(len(features), -1))
        return np.exp(log_softmax(logits)).reshape(-1, *channels.shape[1:])

    def to_state(self) -> State:
        (lowest, per_unit), *splits, outputs = self.trees
        arrays = dict(zip(TREE_KEYS, splits, strict=True))
        return {"lowest": lowest, "per_unit": per_unit, **arrays, "outputs": outputs}

    @classmethod
    def from_state(cls, state: State) -> Self:
        quantizer = Quantizer(state["lowest"], state["per_unit"])
        return cls(Trees._make([quantizer, *(state[key] for key in TREE_KEYS), state["outputs"]]))
