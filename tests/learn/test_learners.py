import lightgbm
import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from gengdi.change.suitability.contributions import Contributions
from gengdi.learn.calibration import platt_slope, shift_to_total
from gengdi.learn.classifier import SklearnClassifier, log_softmax
from gengdi.learn.encoding import Encoder
from gengdi.learn.importance import shuffled_scores
from gengdi.learn.models.boosted import Boosted
from gengdi.learn.models.dense import forward
from gengdi.learn.models.perceptron import Perceptron
from gengdi.learn.models.trees import Quantizer, Trees
from gengdi.learn.scores import calibration_error
from gengdi.learn.splits import block_folds
from gengdi.runtime.rng import make_key, random_bits, uniforms

RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((3, 20_000), np.float32)
DRAWS = RNG.random(20_000)
EVEN = np.full((2, 20_000), np.log(0.5), np.float32)


def log_odds(model):
    evidence = model.decision_function(FEATURES, EVEN)
    return evidence[1] - evidence[0]


def test_logistic_matches_scikit_learn():
    labels = (expit(2 * FEATURES[0] - FEATURES[1] + 0.5) > DRAWS).astype(int)
    model = Perceptron((), seed=0, decay=0)
    model.fit(FEATURES, labels, EVEN)
    peer = LogisticRegression(C=1e6).fit(FEATURES.T, labels).predict_proba(FEATURES.T)[:, 1]
    assert abs(expit(log_odds(model)) - peer).max() < 0.04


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
    assert ((log_odds(model) > 0) == labels)[15_000:].mean() > 0.95


@pytest.mark.parametrize(
    "model", [Perceptron((), 0, decay=0), Boosted(0, 40)], ids=["linear", "trees"]
)
def test_what_the_prior_explains_is_no_evidence(model):
    rates = np.where(FEATURES[0] > 0, 0.8, 0.1)
    model.fit(FEATURES, (rates > DRAWS).astype(int), np.log([1 - rates, rates], dtype=np.float32))
    assert abs(log_odds(model)).mean() < 0.2  # without the prior: 1.8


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

    parameters = [each for layer in model._layers for each in layer]
    for values, slopes in zip(parameters, model.gradients(features, labels, prior), strict=True):
        before = loss()
        values[1, 0] += 1e-4
        assert (loss() - before) / 1e-4 == pytest.approx(slopes[1, 0], abs=1e-4)
        values[1, 0] -= 1e-4


def test_dense_layers_match_numpy_wherever_a_cell_lies():
    weights, inputs = (
        RNG.standard_normal((5, 19), np.float32),
        RNG.standard_normal((19, 700), np.float32),
    )
    last = RNG.standard_normal((11, 5), np.float32)
    layers = [(weights, weights[:, :1]), (last, last[:, :1])]
    found, hidden = forward(layers, inputs), np.maximum(weights @ inputs + weights[:, :1], 0)
    assert np.allclose(found, last @ hidden + last[:, :1], atol=1e-4)
    assert np.array_equal(forward(layers, inputs[:, 37:600]), found[:, 37:600])
    with pytest.raises(ValueError, match="do not fit"):
        forward(layers[:1] * 2, inputs)


@pytest.mark.parametrize("classes", [1, 4], ids=["stumps without a split", "four classes"])
def test_the_tree_kernel_matches_lightgbm(classes):
    features = np.round(FEATURES, 1)
    labels = (abs(features[0] * features[1]) * 3 + DRAWS).astype(int) % classes
    settings = {"objective": "multiclass", "num_class": 4, "verbosity": -1}
    levels = Quantizer.fit(features)
    booster = lightgbm.train(settings, lightgbm.Dataset(1.0 * levels.of(features).T, labels), 10)
    for cells in (features, 3 * FEATURES[:, :777]):
        assert np.allclose(
            Trees.of(booster, levels).scores(cells).T,
            booster.predict(levels.of(cells).T, raw_score=True),
            atol=1e-4,
        )


def test_importance_finds_the_feature_that_matters():
    labels = (expit(3 * FEATURES[1]) > DRAWS).astype(int)
    model = Perceptron((), 0)
    model.fit(FEATURES, labels, EVEN)
    scores = shuffled_scores(model, FEATURES, EVEN, list("abc"), np.zeros(20_000), 0)
    shares = Contributions.of(*scores, np.zeros(20_000), labels).overall
    assert next(iter(shares)) == "b"
    assert shares["b"] > 0.99


def test_calibration_undoes_overconfidence():
    truth = 1.5 * FEATURES[0] - 2
    labels = expit(truth) > DRAWS
    stated = 2 * truth + 1
    slope = platt_slope(stated, labels)
    chances = expit(slope * stated + shift_to_total(slope * stated, labels.sum()))
    assert slope == pytest.approx(0.5, abs=0.02)
    assert calibration_error(labels, chances) < 0.01 < calibration_error(labels, expit(stated))


def test_encoding_fills_gaps_and_spreads_categories():
    columns = [np.array([1.0, 2, 3, np.nan]), np.array([7.0, 9, 9, np.nan]), np.full(4, 5.0)]
    out = np.empty((4, 2), np.float32)
    new = [np.array([np.nan, 2.8]), np.array([7.0, 8]), np.array([5.0, 99])]
    Encoder(columns, [False, True, False]).write(new, out)
    assert np.allclose(out, [[0, np.arcsinh(1)], [0, 0], [1, 0], [0, 0]])


def test_keyed_numbers_are_splitmix64():
    assert random_bits(np.uint64(1234567), 1) == 6457827717110365317  # its published first output
    draws = uniforms(make_key(0, 1), np.arange(100_000))
    assert abs(np.histogram(draws, 10, (0, 1))[0] - 10_000).max() < 400


def test_folds_are_whole_blocks_of_even_size():
    folds = block_folds(np.ones((200, 300), bool), 3, seed=0)
    blocks = folds.reshape(10, 20, 15, 20)
    assert (blocks == blocks[:, :1, :, :1]).all()
    assert np.bincount(folds.ravel()).tolist() == [20_000] * 3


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
