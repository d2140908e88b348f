import numpy as np
import pytest

from gengdi.change.models.paired import ClassBlindNetwork
from gengdi.learn.classifier import log_softmax

RNG = np.random.default_rng(0)
CELLS = 6000
SOURCE = RNG.integers(4, size=CELLS)
NEARBY = RNG.random((2, 4, CELLS), np.float32)
FEATURES = np.vstack([np.arange(4)[:, None] == SOURCE, *NEARBY], dtype=np.float32)
EVEN = np.full((4, CELLS), np.log(0.25), np.float32)
COMMONEST = NEARBY[0].argmax(axis=0)


def test_a_rule_carries_over_to_a_pair_of_classes_that_it_never_saw():
    model, training = ClassBlindNetwork(2, seed=0), SOURCE != 3
    model.fit(FEATURES[:, training], COMMONEST[training], EVEN[:, training])
    predicted = model.decision_function(FEATURES, EVEN).argmax(axis=0)
    assert (predicted == COMMONEST)[~training].mean() > 0.85


def test_the_kernel_predicts_what_was_trained_wherever_a_cell_lies():
    model = ClassBlindNetwork(2, seed=0)
    model.fit(FEATURES, COMMONEST, EVEN)
    logits = model.decision_function(FEATURES, EVEN)
    assert np.allclose(logits, model._forward(*model._split(FEATURES, 4))[2], atol=1e-4)
    assert np.array_equal(
        model.decision_function(FEATURES[:, 37:600], EVEN[:, 37:600]), logits[:, 37:600]
    )
    with pytest.raises(ValueError, match="do not fit"):
        model.decision_function(FEATURES[:-1], EVEN)


def test_gradients_match_finite_differences():
    model = ClassBlindNetwork(2, seed=0)
    model.fit(FEATURES, SOURCE, EVEN)
    model._parameters = [RNG.standard_normal(weights.shape) for weights in model._parameters]
    features, labels, prior = FEATURES[:, :40].astype(float), COMMONEST[:40], EVEN[:, :40]

    def loss():
        scores = model._forward(*model._split(features, 4))[2]
        return -log_softmax(scores + prior)[labels, np.arange(40)].mean()

    for values, gradient in zip(
        model._parameters, model.gradients(features, labels, prior), strict=True
    ):
        for at in np.ndindex(values.shape):
            before = loss()
            values[at] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[at], abs=1e-4)
            values[at] -= 1e-7
