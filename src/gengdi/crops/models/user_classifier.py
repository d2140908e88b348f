"""A user's scikit-learn classifier, on the features of `boosted`. It is not saved."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.crops.imagery.channels import Bands
from gengdi.crops.models.pixels import HALO, fit_twice, pick, window_features, windows_at
from gengdi.crops.training.data import Examples, Fitted, Reach
from gengdi.learn.classifier import seeded_copy, set_everywhere
from gengdi.learn.model_file import Arrays

MAX_PIXELS = 50_000


class Estimator:
    reach = Reach(HALO)

    def __init__(self, estimator: Any, examples: Examples, classes: NDArray[np.uint8]) -> None:
        positions = pick(classes, examples.classes, MAX_PIXELS, examples.seed)
        self._fitted, self._classes = seeded_copy(estimator, examples.seed), examples.classes
        self._fitted.fit(windows_at(examples, positions).T, classes.take(positions))
        set_everywhere(self._fitted, "n_jobs", 1)  # prediction is spread over tiles already

    def chances(self, channels: Bands) -> NDArray[np.float32]:
        features = window_features(channels).reshape(-1, channels[0].size)
        out = np.zeros((self._classes, features.shape[1]), np.float32)
        out[self._fitted.classes_] = self._fitted.predict_proba(features.T).T
        return out.reshape(-1, *channels.shape[1:])

    def saved(self) -> tuple[dict[str, Any], Arrays]:
        raise TypeError("a scikit-learn estimator cannot be saved without a pickle")


def fit(examples: Examples, estimator: Any, *_: Any) -> Fitted:
    return fit_twice(examples, lambda classes: Estimator(estimator, examples, classes))
