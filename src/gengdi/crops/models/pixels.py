"""Features of single pixels, for the models that are no networks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from gengdi.crops.imagery.channels import Bands
from gengdi.crops.training.data import Examples, Fitted, Model
from gengdi.crops.training.holdout import Role
from gengdi.crops.training.mosaic import BITS, SIDE, Positions
from gengdi.learn.classifier import Matrix
from gengdi.runtime.tiles import map_jobs

WINDOWS = (3, 7, 15)
HALO = max(WINDOWS) // 2
SQUARES_AT_ONCE = 64


def window_features(channels: Bands) -> Bands:
    """The channels, their means in three windows, and their spread in the middle one."""

    def mean(values: Bands, size: int) -> Bands:
        return uniform_filter(values, size, mode="constant", axes=(-2, -1))

    means = [mean(channels, size) for size in WINDOWS]
    spread = np.sqrt(np.maximum(mean(channels**2, WINDOWS[1]) - means[1] ** 2, 0))
    return np.concatenate([channels, *means, spread])


def pick(classes: NDArray[np.uint8], count: int, most: int, seed: int) -> Positions:
    """Labelled pixels at random, in their order."""
    labelled = np.flatnonzero(classes < count)
    if len(labelled) <= most:
        return labelled
    # A rare class keeps some pixels, however many the others have.
    own = classes.take(labelled)
    chances = np.maximum(most / len(labelled), most / 100 / np.bincount(own)[own])
    return labelled[np.random.default_rng(seed).random(len(labelled)) < chances]


def windows_at(examples: Examples, positions: Positions) -> Matrix:
    mosaic, steps = examples.mosaic, np.arange(-HALO, SIDE + HALO)
    squares, among = np.unique(positions >> 2 * BITS, return_inverse=True)

    def features(first: int) -> Matrix:
        top, left = mosaic.corners[squares[first : first + SQUARES_AT_ONCE]].T[..., None, None]
        bands = mosaic.bands_at(mosaic.find(top + steps[:, None], left + steps))
        own = slice(*np.searchsorted(among, [first, first + SQUARES_AT_ONCE]))
        rows, columns = np.divmod(positions[own] % SIDE**2, SIDE)
        found = window_features(examples.channels.of(bands))
        return found[:, among[own] - first, rows + HALO, columns + HALO]

    return np.hstack(map_jobs(features, range(0, len(squares), SQUARES_AT_ONCE)))


def fit_twice(examples: Examples, fit: Callable[[Any], Model]) -> Fitted:
    """On all labels, and without the test blocks."""
    final = fit(examples.mosaic.classes)
    return Fitted(final, fit(examples.untested) if examples.has(Role.TEST) else final)
