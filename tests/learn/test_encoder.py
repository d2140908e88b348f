"""The encoding of drivers as features."""

import numpy as np
from numpy.testing import assert_array_equal

from gengdi.learn.encoding import Encoder


def test_a_gap_is_the_median_and_the_16_commonest_categories_are_told_apart():
    codes = np.repeat(np.arange(20.0), np.arange(1, 21))
    encoder = Encoder([np.float32([1, 2, 9]), codes], [False, True])
    out = np.empty((17, 4), np.float32)
    encoder.write([np.float32([np.nan, 2, 2, 2]), np.float32([0, 3, 4, 19])], out)
    assert encoder.widths == [1, 16]
    assert_array_equal(out[:, 0], out[:, 1])
    assert out[1:].sum(axis=0).tolist() == [0, 0, 1, 1]
