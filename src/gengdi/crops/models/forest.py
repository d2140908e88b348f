"""A random forest on each pixel's own channels, as in the paper, kept as plain arrays."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gengdi.crops.channels import Bands
from gengdi.crops.examples import Examples, Fitted, Reach
from gengdi.crops.models.pixels import fit_twice, pick
from gengdi.geo.tiles import map_jobs
from gengdi.learn.classifier import Matrix
from gengdi.learn.model_file import Arrays

TREES, MOST_LEAVES, MOST_PIXELS = 48, 1024, 60_000
BLOCK = 256


class Forest(NamedTuple):
    """A row per tree and a column per node. A leaf is its own child."""

    feature: NDArray[np.uint16]
    threshold: NDArray[np.float32]
    children: NDArray[np.uint16]
    shares: NDArray[np.float32]
    depth: NDArray[np.int64]

    @classmethod
    def of(cls, estimators: list[Any], classes: int) -> "Forest":
        shape = len(estimators), max(each.tree_.node_count for each in estimators)
        own = cls(
            np.zeros(shape, np.uint16),
            np.zeros(shape, np.float32),
            np.zeros((*shape, 2), np.uint16),
            np.zeros((*shape, classes), np.float32),
            np.array([each.tree_.max_depth for each in estimators]),
        )
        for number, each in enumerate(estimators):
            tree, nodes = each.tree_, np.arange(each.tree_.node_count)
            own.feature[number, nodes] = np.maximum(tree.feature, 0)
            own.threshold[number, nodes] = tree.threshold
            children = [tree.children_left, tree.children_right]
            own.children[number, nodes] = np.where(tree.feature < 0, nodes, children).T
            own.shares[number, nodes[:, None], each.classes_.astype(int)] = tree.value[:, 0]
        return own

    @property
    def reach(self) -> Reach:
        return Reach(0)

    def chances(self, channels: Bands) -> NDArray[np.float32]:
        votes = _vote(self, np.ascontiguousarray(channels.reshape(len(channels), -1)))
        return votes.T.reshape(-1, *channels.shape[1:])

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        return {}, self._asdict()


@njit(cache=True, nogil=True)
def _vote(forest: Forest, features: Matrix) -> Matrix:
    """A block of pixels takes each step together, so that none waits for its own last one."""
    trees, _, classes = forest.shares.shape
    out, nodes = np.zeros((features.shape[1], classes), np.float32), np.empty(BLOCK, np.uint16)
    for tree in range(trees):
        feature, threshold = forest.feature[tree], forest.threshold[tree]
        children, shares = forest.children[tree], forest.shares[tree]
        for first in range(0, len(out), BLOCK):
            size, start = np.uint64(min(BLOCK, len(out) - first)), np.uint64(first)
            nodes[:] = 0
            for _ in range(forest.depth[tree]):
                for i in range(size):
                    above = features[feature[nodes[i]], start + i] > threshold[nodes[i]]
                    nodes[i] = children[nodes[i], np.uint8(above)]
            for i in range(size):
                for own in range(np.uint64(classes)):
                    out[start + i, own] += shares[nodes[i], own]
    return out / np.float32(trees)


def grow(examples: Examples, classes: NDArray[np.uint8]) -> Forest:
    from sklearn.tree import DecisionTreeClassifier

    positions = pick(classes, examples.classes, MOST_PIXELS, examples.seed)
    features = np.ascontiguousarray(examples.channels.of(examples.mosaic.bands_at(positions)).T)

    def tree(seed: int) -> Any:
        draws = np.random.default_rng(seed).integers(len(positions), size=len(positions))
        own = DecisionTreeClassifier(
            max_features=max(2, int(features.shape[1] ** 0.5)),
            max_leaf_nodes=MOST_LEAVES,
            max_depth=20,
            random_state=seed,
        )
        return own.fit(features, classes.take(positions), np.bincount(draws, minlength=len(draws)))

    seeds = np.random.default_rng(examples.seed).integers(2**31, size=TREES).tolist()
    return Forest.of(map_jobs(tree, seeds, "Growing the forest"), examples.classes)


def fit(examples: Examples, *_: Any) -> Fitted:
    return fit_twice(examples, lambda classes: grow(examples, classes))


def load(_: dict[str, Any], arrays: Arrays) -> Forest:
    return Forest(**arrays)
