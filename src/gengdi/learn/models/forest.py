"""scikit-learn's decision trees as plain arrays, which can be saved, and a kernel that votes."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gengdi.learn.classifier import Estimator, Matrix
from gengdi.runtime import threads
from gengdi.runtime.state import stateful

BLOCK = 256


@stateful(
    "forest",
    feature="feature",
    threshold="threshold",
    children="children",
    probabilities="shares",
    depth="depth",
)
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
        assert shape[1] <= 2**16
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
            # Rounded down, so that no value in single precision changes sides.
            near = tree.threshold.astype(np.float32)
            below = np.nextafter(near, np.float32(-np.inf))
            own.threshold[number, nodes] = np.where(near > tree.threshold, below, near)
            children = [tree.children_left, tree.children_right]
            own.children[number, nodes] = np.where(tree.feature < 0, nodes, children).T
            own.shares[number, nodes[:, None], each.classes_.astype(int)] = tree.value[:, 0]
        return own

    def predict_proba(self, cells: Matrix) -> Matrix:
        """One row per cell, as in scikit-learn."""
        # The kernel checks no bounds, and these arrays may come from a stranger's file.
        trees, nodes = self.feature.shape
        if not (
            self.threshold.shape == self.shares.shape[:2] == (trees, nodes)
            and self.children.shape == (trees, nodes, 2)
            and self.feature.dtype == self.children.dtype == np.uint16
            and self.depth.shape == (trees,)
            and max(self.children.max(), self.depth.max()) < nodes
            and self.feature.max() < cells.shape[1]
        ):
            raise ValueError("the forest does not fit these features")
        return _vote(self, np.ascontiguousarray(cells.T))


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


@stateful("random_forest", forest="_estimator", classes="_classes")
class RandomForest(Estimator):
    def __init__(self, seed: int, trees: int, **settings: Any) -> None:
        from sklearn.ensemble import RandomForestClassifier

        super().__init__(RandomForestClassifier(trees, n_jobs=threads.count(), **settings), seed)

    def fit(self, features: Matrix, labels: NDArray[Any], log_prior: Matrix) -> None:
        super().fit(features, labels, log_prior)
        grown = getattr(self._estimator, "estimators_", None)
        self._estimator = grown and Forest.of(grown, len(self._classes))
