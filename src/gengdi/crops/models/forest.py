"""A random forest on each pixel's own channels, as in the paper, kept as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.crops.imagery.channels import Bands
from gengdi.crops.models.pixels import fit_twice, pick
from gengdi.crops.training.data import Examples, Fitted, Reach
from gengdi.learn.model_file import Arrays
from gengdi.learn.models.forest import Forest
from gengdi.runtime.tiles import map_jobs

TREES, MAX_LEAVES, MAX_PIXELS = 48, 1024, 60_000


@dataclass(frozen=True)
class ForestPixels:
    forest: Forest
    reach = Reach(0)

    def chances(self, channels: Bands) -> NDArray[np.float32]:
        votes = self.forest.predict_proba(channels.reshape(len(channels), -1).T)
        return votes.T.reshape(-1, *channels.shape[1:])

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        return {}, self.forest._asdict()


def grow(examples: Examples, classes: NDArray[np.uint8]) -> ForestPixels:
    from sklearn.tree import DecisionTreeClassifier

    positions = pick(classes, examples.classes, MAX_PIXELS, examples.seed)
    features = np.ascontiguousarray(examples.channels.of(examples.mosaic.bands_at(positions)).T)

    def tree(seed: int) -> Any:
        draws = np.random.default_rng(seed).integers(len(positions), size=len(positions))
        own = DecisionTreeClassifier(
            max_features=max(2, int(features.shape[1] ** 0.5)),
            max_leaf_nodes=MAX_LEAVES,
            max_depth=20,
            random_state=seed,
        )
        return own.fit(features, classes.take(positions), np.bincount(draws, minlength=len(draws)))

    seeds = np.random.default_rng(examples.seed).integers(2**31, size=TREES).tolist()
    return ForestPixels(Forest.of(map_jobs(tree, seeds, "Growing the forest"), examples.classes))


def fit(examples: Examples, *_: Any) -> Fitted:
    return fit_twice(examples, lambda classes: grow(examples, classes))


def load(_: dict[str, Any], arrays: Arrays) -> ForestPixels:
    return ForestPixels(Forest(**arrays))
