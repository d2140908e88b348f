"""The base and the features of the models that classify one pixel at a time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from gengdi.core.arrays import Bands, Indices
from gengdi.crops.models.protocol import CropModel, FittedModels, Tiling
from gengdi.crops.training.data import TrainingData, sample_pixels
from gengdi.crops.training.holdout import Split
from gengdi.crops.training.mosaic import BITS, SIDE
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.classifier import Matrix, seeded_clone, set_nested_parameter
from gengdi.runtime.tiles import map_jobs

WINDOWS = (3, 7, 15)
HALO = max(WINDOWS) // 2
SQUARES_AT_ONCE = 64
MAX_USER_PIXELS = 50_000


def window_features(channels: Bands) -> Bands:
    """The channels, their means in three windows, and their deviation in the middle one."""

    def mean(values: Bands, size: int) -> Bands:
        return uniform_filter(values, size, mode="constant", axes=(-2, -1))

    means = [mean(channels, size) for size in WINDOWS]
    std = np.sqrt(np.maximum(mean(channels**2, WINDOWS[1]) - means[1] ** 2, 0))
    return np.concatenate([channels, *means, std])


def windows_at(data: TrainingData, positions: Indices) -> Matrix:
    """The window features of these pixels, with a column for each."""
    mosaic, steps = data.mosaic, np.arange(-HALO, SIDE + HALO)
    squares, square_of = np.unique(positions >> 2 * BITS, return_inverse=True)

    def features(first: int) -> Matrix:
        top, left = mosaic.corners[squares[first : first + SQUARES_AT_ONCE]].T[..., None, None]
        bands = mosaic.bands_at(mosaic.find(top + steps[:, None], left + steps))
        batch = slice(*np.searchsorted(square_of, [first, first + SQUARES_AT_ONCE]))
        rows, columns = np.divmod(positions[batch] % SIDE**2, SIDE)
        windows = window_features(data.channels.transform(bands))
        return windows[:, square_of[batch] - first, rows + HALO, columns + HALO]

    return np.hstack(map_jobs(features, range(0, len(squares), SQUARES_AT_ONCE)))


class PixelModel(ABC):
    """A subclass supplies `fit_pixels` and `predict_proba`."""

    tiling = Tiling(HALO)

    @classmethod
    @abstractmethod
    def fit_pixels(cls, data: TrainingData, classes: NDArray[np.uint8], options: Any) -> CropModel:
        """Trains on `classes`, which holds all of the mosaic's labels or a part of them."""

    @classmethod
    def fit(cls, data: TrainingData, options: Any, checkpoints: Checkpoints) -> FittedModels:
        tested = final = cls.fit_pixels(data, data.mosaic.classes, options)
        if data.has(Split.TEST):
            tested = cls.fit_pixels(data, data.without_test, options)
        return FittedModels(final, tested)


@dataclass(frozen=True)
class UserClassifier(PixelModel):
    """A scikit-learn classifier on the window features. Saving it would need a pickle."""

    estimator: Any
    class_count: int

    @classmethod
    def fit_pixels(cls, data: TrainingData, classes: NDArray[np.uint8], options: Any) -> Self:
        positions = sample_pixels(classes, MAX_USER_PIXELS, data.seed)
        estimator = seeded_clone(options, data.seed)
        estimator.fit(windows_at(data, positions).T, classes.take(positions))
        set_nested_parameter(estimator, "n_jobs", 1)  # The tiles of a prediction fill the threads.
        return cls(estimator, data.class_count)

    def predict_proba(self, channels: Bands) -> NDArray[np.float32]:
        features = window_features(channels).reshape(-1, channels[0].size)
        probabilities = np.zeros((self.class_count, features.shape[1]), np.float32)
        probabilities[self.estimator.classes_] = self.estimator.predict_proba(features.T).T
        return probabilities.reshape(-1, *channels.shape[1:])
