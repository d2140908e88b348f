import numpy as np

from gengdi.runtime.rng import make_key, random_bits, uniforms


def test_keyed_numbers_are_splitmix64():
    assert random_bits(np.uint64(1234567), 1) == 6457827717110365317  # its published first output
    draws = uniforms(make_key(0, 1), np.arange(100_000))
    assert abs(np.histogram(draws, 10, (0, 1))[0] - 10_000).max() < 400
