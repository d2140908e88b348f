import numpy as np
from scipy.special import expit

from gengdi.change.suitability.contributions import Contributions
from gengdi.learn.importance import permuted_log_probabilities
from gengdi.learn.models.perceptron import Perceptron

RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((3, 20_000), np.float32)
DRAWS = RNG.random(20_000)
EVEN = np.full((2, 20_000), np.log(0.5), np.float32)


def test_importance_finds_the_feature_that_matters():
    labels = (expit(3 * FEATURES[1]) > DRAWS).astype(int)
    model = Perceptron((), 0)
    model.fit(FEATURES, labels, EVEN)
    scores = permuted_log_probabilities(model, FEATURES, EVEN, list("abc"), np.zeros(20_000), 0)
    shares = Contributions.of(*scores, np.zeros(20_000), labels).overall
    assert next(iter(shares)) == "b"
    assert shares["b"] > 0.99
