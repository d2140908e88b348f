"""Folds for spatial cross-validation. Neighbouring cells are alike, so random folds would leak."""

import numpy as np
from numpy.typing import NDArray

BLOCKS = 150


def block_folds(
    inside: NDArray[np.bool_], folds: int, seed: int, min_side: int = 1
) -> NDArray[np.uint8]:
    """A fold for each cell: about 150 blocks over `inside`, assigned at random and evenly."""
    height, width = inside.shape
    side = max(min_side, round((np.count_nonzero(inside) / BLOCKS) ** 0.5))
    used = np.logical_or.reduceat(inside, np.arange(0, height, side), axis=0)
    used = np.logical_or.reduceat(used, np.arange(0, width, side), axis=1)
    blocks = np.zeros(used.shape, np.uint8)
    blocks[used] = np.random.default_rng(seed).permutation(used.sum()) % folds
    return blocks[np.arange(height) // side][:, np.arange(width) // side]


def group_folds(groups: NDArray[np.int64], folds: int, seed: int) -> NDArray[np.int64]:
    """A fold for each member of the groups 0, 1, 2..., which are assigned at random and evenly."""
    return (np.random.default_rng(seed).permutation(groups.max() + 1) % folds)[groups]


def point_blocks(x: NDArray[np.float64], y: NDArray[np.float64], cuts: int) -> NDArray[np.int64]:
    """Blocks of about as many points each: each is halved across its length, `cuts` times."""
    blocks = np.zeros(len(x), np.int64)
    for _ in range(cuts):
        for inside in [blocks == block for block in np.unique(blocks)]:
            along = max(x[inside], y[inside], key=np.ptp)
            middle = np.median(along)
            beyond = along > middle if middle < along.max() else along >= middle
            blocks[inside] = 2 * blocks[inside] + beyond
    return np.unique(blocks, return_inverse=True)[1]
