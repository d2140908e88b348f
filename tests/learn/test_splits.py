import numpy as np

from gengdi.learn.splits import block_folds


def test_folds_are_whole_blocks_of_even_size():
    folds = block_folds(np.ones((200, 300), bool), 3, seed=0)
    blocks = folds.reshape(10, 20, 15, 20)
    assert (blocks == blocks[:, :1, :, :1]).all()
    assert np.bincount(folds.ravel()).tolist() == [20_000] * 3
