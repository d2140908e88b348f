"""A random forest on the channels of single pixels, as in the paper, kept as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gengdi.core import Message
from gengdi.core.arrays import Bands
from gengdi.crops.models.pixels import PixelModel
from gengdi.crops.models.protocol import Tiling
from gengdi.crops.training.data import TrainingData, sample_pixels
from gengdi.learn.models.forest import Forest
from gengdi.runtime.state import State
from gengdi.runtime.tiles import map_jobs

TREES, MAX_LEAVES, MAX_PIXELS = 48, 1024, 60_000
# These are the keys in a model file, in the order of the fields of `Forest`.
STATE_KEYS = "feature", "threshold", "children", "shares", "depth"


@dataclass(frozen=True)
class ForestModel(PixelModel):
    forest: Forest
    tiling = Tiling(halo=0)

    @classmethod
    def fit_pixels(cls, data: TrainingData, classes: NDArray[np.uint8], options: Any) -> Self:
        from sklearn.tree import DecisionTreeClassifier

        positions = sample_pixels(classes, MAX_PIXELS, data.seed)
        features = np.ascontiguousarray(data.channels.transform(data.mosaic.bands_at(positions)).T)

        def grow(seed: int) -> Any:
            bootstrap = np.random.default_rng(seed).integers(len(positions), size=len(positions))
            weights = np.bincount(bootstrap, minlength=len(positions))
            return DecisionTreeClassifier(
                max_features=max(2, int(features.shape[1] ** 0.5)),
                max_leaf_nodes=MAX_LEAVES,
                max_depth=20,
                random_state=seed,
            ).fit(features, classes.take(positions), weights)

        seeds = np.random.default_rng(data.seed).integers(2**31, size=TREES).tolist()
        trees = map_jobs(grow, seeds, Message("crops.models.growing"))
        return cls(Forest.of(trees, data.class_count))

    def predict_proba(self, channels: Bands) -> NDArray[np.float32]:
        votes = self.forest.predict_proba(channels.reshape(len(channels), -1).T)
        return votes.T.reshape(-1, *channels.shape[1:])

    def to_state(self) -> State:
        return dict(zip(STATE_KEYS, self.forest, strict=True))

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Forest._make(state[key] for key in STATE_KEYS))
