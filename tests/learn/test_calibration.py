import numpy as np
import pytest
from scipy.special import expit

from gengdi.learn.calibration import platt_slope, shift_to_total
from gengdi.learn.scores import calibration_error

RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((3, 20_000), np.float32)
DRAWS = RNG.random(20_000)


def test_calibration_undoes_overconfidence():
    truth = 1.5 * FEATURES[0] - 2
    labels = expit(truth) > DRAWS
    stated = 2 * truth + 1
    slope = platt_slope(stated, labels)
    probabilities = expit(slope * stated + shift_to_total(slope * stated, labels.sum()))
    assert slope == pytest.approx(0.5, abs=0.02)
    assert (
        calibration_error(labels, probabilities) < 0.01 < calibration_error(labels, expit(stated))
    )
