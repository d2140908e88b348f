"""Folds of square blocks. Neighbouring cells are alike, so a random split would flatter."""

import numpy as np
from numpy.typing import NDArray

BLOCKS = 150


def block_folds(inside: NDArray[np.bool_], folds: int, seed: int) -> NDArray[np.uint8]:
    """A fold for each cell: about 150 blocks over `inside`, dealt out at random and evenly."""
    height, width = inside.shape
    side = max(1, round((np.count_nonzero(inside) / BLOCKS) ** 0.5))
    used = np.logical_or.reduceat(inside, np.arange(0, height, side), axis=0)
    used = np.logical_or.reduceat(used, np.arange(0, width, side), axis=1)
    blocks = np.zeros(used.shape, np.uint8)
    blocks[used] = np.random.default_rng(seed).permutation(used.sum()) % folds
    return blocks[np.arange(height) // side][:, np.arange(width) // side]
