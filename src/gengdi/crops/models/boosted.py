"""Gradient-boosted trees on each pixel's channels and those of the windows around it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core import progress
from gengdi.crops.imagery.channels import Bands
from gengdi.crops.models.pixels import HALO, fit_twice, pick, window_features, windows_at
from gengdi.crops.training.data import Examples, Fitted, Reach
from gengdi.learn.classifier import log_softmax
from gengdi.learn.model_file import Arrays
from gengdi.learn.models.boosted import train_trees
from gengdi.learn.models.trees import Quantizer, Trees

ROUNDS, MAX_PIXELS = 100, 200_000
SETTINGS = {"objective": "multiclass", "num_leaves": 31, "max_bin": 127, "lambda_l2": 5}


@dataclass(frozen=True)
class BoostedPixels:
    trees: Trees
    reach = Reach(HALO)

    def chances(self, channels: Bands) -> NDArray[np.float32]:
        features = window_features(channels)
        scores = self.trees.scores(features.reshape(len(features), -1))
        return np.exp(log_softmax(scores)).reshape(-1, *channels.shape[1:])

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        arrays = self.trees._asdict()
        return {"outputs": arrays.pop("outputs")}, arrays.pop("levels")._asdict() | arrays


def fit(examples: Examples, *_: Any) -> Fitted:
    def train(classes: NDArray[np.uint8]) -> BoostedPixels:
        positions = pick(classes, examples.classes, MAX_PIXELS, examples.seed)
        features, labels = windows_at(examples, positions), classes.take(positions)
        settings = SETTINGS | {"num_class": examples.classes}
        with progress.task("Boosting the trees"):
            return BoostedPixels(
                train_trees(features, labels, None, ROUNDS, examples.seed, **settings)
            )

    return fit_twice(examples, train)


def load(description: dict[str, Any], arrays: Arrays) -> BoostedPixels:
    levels = Quantizer(*(arrays[name] for name in Quantizer._fields))
    parts = {name: arrays[name] for name in ("leaf", "feature", "threshold", "value")}
    return BoostedPixels(Trees(levels, outputs=description["outputs"], **parts))
