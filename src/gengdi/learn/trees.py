"""LightGBM's trees as arrays, and a kernel that sends a block of cells through them at once.

Walking a tree cell by cell stalls at every branch. Replaying each split for all cells does more
comparisons, but with vector instructions and no branches, and is many times faster.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gengdi.learn.classifier import Matrix

BLOCK = 512


class Trees(NamedTuple):
    """A tree's split `s` moves the cells of `leaf[s]` above `threshold[s]` to leaf `s + 1`."""

    leaf: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    value: NDArray[np.float32]
    outputs: int
    """The trees add to the outputs in turn."""

    @classmethod
    def of(cls, booster: Any) -> "Trees":
        model = booster.dump_model()
        shape = len(model["tree_info"]), max(tree["num_leaves"] for tree in model["tree_info"])
        leaf, feature = np.full(shape, -1, np.int32), np.zeros(shape, np.int32)
        exact, value = np.zeros(shape), np.zeros(shape, np.float32)

        def read(tree: int, node: dict[str, Any], own: int) -> None:
            if "leaf_value" in node:
                value[tree, own] = node["leaf_value"]
                return
            at = tree, node["split_index"]
            leaf[at], feature[at], exact[at] = own, node["split_feature"], node["threshold"]
            read(tree, node["left_child"], own)
            read(tree, node["right_child"], node["split_index"] + 1)

        for number, tree in enumerate(model["tree_info"]):
            read(number, tree["tree_structure"], 0)
        threshold = exact.astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        return cls(leaf, feature, threshold, value, model["num_tree_per_iteration"])

    def scores(self, features: Matrix) -> Matrix:
        """The summed leaf values. The features hold no NaN."""
        return _scores(self, np.ascontiguousarray(features))


@njit(cache=True, nogil=True)
def _scores(trees: Trees, features: Matrix) -> Matrix:
    out = np.zeros((trees.outputs, features.shape[1]), np.float32)
    block, leaves = np.zeros((len(features), BLOCK), np.float32), np.empty(BLOCK, np.int32)
    for first in range(0, features.shape[1], BLOCK):
        size = min(BLOCK, features.shape[1] - first)
        for row in range(len(features)):
            source, target = features[row, first:], block[row]
            for i in range(size):
                target[i] = source[i]
        for tree in range(len(trees.leaf)):
            leaves[:] = 0
            for split in range(trees.leaf.shape[1] - 1):
                leaf, row = trees.leaf[tree, split], trees.feature[tree, split]
                threshold, step = trees.threshold[tree, split], np.int32(split + 1 - leaf)
                for i in range(BLOCK):
                    leaves[i] += step * ((leaves[i] == leaf) & (block[row, i] > threshold))
            values, sums = trees.value[tree], out[tree % trees.outputs, first:]
            for i in range(size):
                sums[i] += values[np.uint32(leaves[i])]
    return out
