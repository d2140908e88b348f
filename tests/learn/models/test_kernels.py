import lightgbm
import numpy as np
import pytest

from gengdi.learn.models.dense import forward
from gengdi.learn.models.trees import Quantizer, Trees

RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((3, 20_000), np.float32)
DRAWS = RNG.random(20_000)


def test_dense_layers_match_numpy_wherever_a_cell_lies():
    weights, inputs = (
        RNG.standard_normal((5, 19), np.float32),
        RNG.standard_normal((19, 700), np.float32),
    )
    last = RNG.standard_normal((11, 5), np.float32)
    layers = [(weights, weights[:, :1]), (last, last[:, :1])]
    outputs, hidden = forward(layers, inputs), np.maximum(weights @ inputs + weights[:, :1], 0)
    assert np.allclose(outputs, last @ hidden + last[:, :1], atol=1e-4)
    assert np.array_equal(forward(layers, inputs[:, 37:600]), outputs[:, 37:600])
    with pytest.raises(ValueError, match="do not fit"):
        forward(layers[:1] * 2, inputs)


@pytest.mark.parametrize("classes", [1, 4], ids=["stumps without a split", "four classes"])
def test_the_tree_kernel_matches_lightgbm(classes):
    features = np.round(FEATURES, 1)
    labels = (abs(features[0] * features[1]) * 3 + DRAWS).astype(int) % classes
    settings = {"objective": "multiclass", "num_class": 4, "verbosity": -1}
    quantizer = Quantizer.fit(features)
    booster = lightgbm.train(settings, lightgbm.Dataset(1.0 * quantizer.of(features).T, labels), 10)
    for cells in (features, 3 * FEATURES[:, :777]):
        assert np.allclose(
            Trees.of(booster, quantizer).scores(cells).T,
            booster.predict(quantizer.of(cells).T, raw_score=True),
            atol=1e-4,
        )
