"""Units laid out on their grid, from which the network's crops are cut."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gengdi.learn.classifier import Matrix
from gengdi.reserve.indicators import OWN_CLASSES
from gengdi.reserve.learner import Factor, Field
from gengdi.runtime.state import stateful

Indices = NDArray[np.intp]


@stateful(
    "reserve.safe_columns",
    numeric="numbers",
    categorical="classes",
    categories="categories",
    mean="mean",
    std="spread",
)
@dataclass(frozen=True)
class Columns:
    """From features to the network's rows: a 1, standardised numbers, then one-hot categories.

    The first category is the unit's commonest land class.
    """

    numbers: Indices
    classes: Indices
    categories: list[Indices]
    mean: Matrix
    spread: Matrix

    @classmethod
    def fit(cls, features: Matrix, factors: Sequence[Factor]) -> "Columns":
        def rows_of(factor: Factor) -> Indices:
            return np.flatnonzero([own == factor for own in factors])

        numbers = np.flatnonzero([not own.categorical for own in factors])
        some = features[numbers]
        # A share that hardly varies must not be blown up.
        mean, spread = some.mean(axis=1), np.maximum(some.std(axis=1), 0.1)
        categories = [rows_of(own) for own in dict.fromkeys(factors) if own.categorical]
        return cls(numbers, rows_of(OWN_CLASSES), categories, mean, spread)

    @property
    def sizes(self) -> tuple[int, list[int]]:
        return 1 + len(self.numbers), [len(own) for own in (self.classes, *self.categories)]

    def rows(self, features: Matrix) -> Matrix:
        """With a last row of zeros, for places that hold no unit."""
        numbers, categories = self.sizes
        rows = np.zeros((features.shape[1] + 1, numbers + sum(categories)), np.float32)
        rows[:-1, 0] = 1
        rows[:-1, 1:numbers] = (features[self.numbers].T - self.mean) / self.spread
        rows[np.arange(len(rows) - 1), numbers + features[self.classes].argmax(axis=0)] = 1
        if self.categories:
            rows[:-1, numbers + len(self.classes) :] = features[np.hstack(self.categories)].T
        return rows


class Layout:
    def __init__(self, field: Field, columns: Columns) -> None:
        self.places, self._rows = field.places, torch.from_numpy(columns.rows(field.features))
        self._origin = field.places.min(axis=1, keepdims=True) - 1
        self._index = np.full(np.ptp(field.places, axis=1) + 3, field.places.shape[1], np.int32)
        self._index[*(field.places - self._origin)] = np.arange(field.places.shape[1])

    def units(self, corners: Indices, side: int, reach: int) -> NDArray[np.int32]:
        """The units of the squares at these periods, rows and columns, and `reach` around them."""
        periods, *starts = corners - self._origin
        rows, columns = (
            np.clip(own[:, None] + np.arange(-reach, side + reach), 0, size - 1)
            for own, size in zip(starts, self._index.shape[1:], strict=True)
        )
        return self._index[periods[:, None, None], rows[:, :, None], columns[:, None]]

    def crops(self, units: NDArray[np.int32], device: torch.device) -> Tensor:
        flat = torch.from_numpy(units.flatten())
        return self._rows.index_select(0, flat).view(*units.shape, -1).to(device)


def inner(units: NDArray[np.int32], reach: int) -> NDArray[np.int32]:
    return units[:, reach : units.shape[1] - reach, reach : units.shape[2] - reach]
