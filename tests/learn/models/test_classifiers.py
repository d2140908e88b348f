import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from gengdi.learn.classifier import SklearnClassifier, log_softmax
from gengdi.learn.models.boosted import Boosted
from gengdi.learn.models.perceptron import Perceptron

RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((3, 20_000), np.float32)
DRAWS = RNG.random(20_000)
EVEN = np.full((2, 20_000), np.log(0.5), np.float32)


def logits_of(model):
    logits = model.decision_function(FEATURES, EVEN)
    return logits[1] - logits[0]


def test_logistic_matches_scikit_learn():
    labels = (expit(2 * FEATURES[0] - FEATURES[1] + 0.5) > DRAWS).astype(int)
    model = Perceptron((), seed=0, decay=0)
    model.fit(FEATURES, labels, EVEN)
    peer = LogisticRegression(C=1e6).fit(FEATURES.T, labels).predict_proba(FEATURES.T)[:, 1]
    assert abs(expit(logits_of(model)) - peer).max() < 0.04


@pytest.mark.parametrize(
    "model",
    [
        Perceptron((16, 8), 0),
        Boosted(0, 60, feature_fraction=1),
        SklearnClassifier(DecisionTreeClassifier(), 0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_interaction_is_learned(model):
    labels = ((FEATURES[0] > 0.2) ^ (FEATURES[1] > 0)).astype(int)
    model.fit(FEATURES[:, :15_000], labels[:15_000], EVEN[:, :15_000])
    assert ((logits_of(model) > 0) == labels)[15_000:].mean() > 0.95


@pytest.mark.parametrize(
    "model", [Perceptron((), 0, decay=0), Boosted(0, 40)], ids=["linear", "trees"]
)
def test_what_the_prior_explains_adds_no_logits(model):
    rates = np.where(FEATURES[0] > 0, 0.8, 0.1)
    model.fit(FEATURES, (rates > DRAWS).astype(int), np.log([1 - rates, rates], dtype=np.float32))
    assert abs(logits_of(model)).mean() < 0.2  # without the prior: 1.8


def test_gradients_match_finite_differences():
    features, labels, prior = (
        FEATURES[:, :50].astype(float),
        (DRAWS[:50] < 0.4).astype(int),
        EVEN[:, :50],
    )
    model = Perceptron((5, 4), seed=0, steps=3)
    model.fit(FEATURES[:, :50], labels, prior)

    def loss():
        return -log_softmax(model._activations(features)[-1] + prior)[labels, np.arange(50)].mean()

    parameters = [parameter for layer in model._layers for parameter in layer]
    for values, gradient in zip(parameters, model.gradients(features, labels, prior), strict=True):
        before = loss()
        values[1, 0] += 1e-4
        assert (loss() - before) / 1e-4 == pytest.approx(gradient[1, 0], abs=1e-4)
        values[1, 0] -= 1e-4


def test_an_estimator_that_is_sealed_once_fitted_can_be_used():
    class Sealed(GaussianNB):
        def set_params(self, **keys):
            assert not hasattr(self, "classes_")
            return super().set_params(**keys)

    model = SklearnClassifier(Sealed(), 0)
    model.fit(FEATURES, (FEATURES[1] > 0).astype(int), EVEN)
    assert (
        np.mean((model.decision_function(FEATURES, EVEN).argmax(axis=0) == 1) == (FEATURES[1] > 0))
        > 0.95
    )
