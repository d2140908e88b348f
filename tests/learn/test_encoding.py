import numpy as np

from gengdi.learn.encoding import Encoder


def test_encoding_fills_gaps_and_makes_categories_one_hot():
    columns = [np.array([1.0, 2, 3, np.nan]), np.array([7.0, 9, 9, np.nan]), np.full(4, 5.0)]
    out = np.empty((4, 2), np.float32)
    new = [np.array([np.nan, 2.8]), np.array([7.0, 8]), np.array([5.0, 99])]
    Encoder(columns, [False, True, False]).write(new, out)
    assert np.allclose(out, [[0, np.arcsinh(1)], [0, 0], [1, 0], [0, 0]])
