import numpy as np
import pytest
from sklearn.metrics import f1_score

from gengdi.learn import scores


def test_scores_by_hand_and_by_search():
    rng = np.random.default_rng(0)
    probabilities = rng.random(300).round(1)
    labels = rng.random(300) < probabilities**2
    best = max(f1_score(labels, probabilities >= cut) for cut in np.unique(probabilities))
    assert scores.f1_score(
        labels, probabilities >= scores.best_f1_threshold(labels, probabilities)
    ) == pytest.approx(best)
    assert scores.top_precision(np.arange(100) % 2 == 1, np.arange(100), 0.05) == 3 / 5
    bins = scores.reliability(np.array([True, False, True]), np.array([0.12, 0.14, 1]))
    assert np.allclose(bins, [(0.13, 0.5, 2), (1, 1, 1)])
